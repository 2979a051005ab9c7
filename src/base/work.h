/* What long work runs with: threads, a memory allowance and a way to report progress. */
#ifndef HW_BASE_WORK_H
#define HW_BASE_WORK_H

#include "base/error.h"

#include <pthread.h>

enum { HW_MAX_JOBS = 64 };

typedef struct hw_work {
    unsigned jobs;
    uint64_t max_memory; /* 0 leaves it to hw_headroom */
    uint64_t memory_taken;
    hw_progress_fn *progress;
    void *progress_context;
} hw_work;

hw_work hw_work_from(const hw_options *options);

/* Reports that `step` begins. Fails if the caller has cancelled. */
hw_error *hw_begin_step(const hw_work *work, const char *step);

/* Starts a thread that takes no signals. */
bool hw_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

/* `worker` is below `jobs`, and no two tasks run at once with the same one. */
typedef hw_error *hw_task(void *context, size_t index, unsigned worker);

/* Runs tasks 0 to count - 1 on up to `jobs` threads, the caller's among them. Stops at the first error. */
hw_error *hw_parallel(unsigned jobs, size_t count, hw_task *task, void *context);

#endif
