#include "base/work.h"

#include "base/bytes.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

hw_work hw_work_from(const hw_options *options) {
    unsigned jobs = options->jobs;
    cpu_set_t usable;
    /* Beyond 16 threads, memory bandwidth is the limit. */
    if (!jobs)
        jobs = sched_getaffinity(0, sizeof usable, &usable) ? 1 : (unsigned)hw_min(CPU_COUNT(&usable), 16);
    return (hw_work){.jobs = (unsigned)hw_min(jobs, HW_MAX_JOBS),
                     .max_memory = options->max_memory,
                     .progress = options->progress,
                     .progress_context = options->progress_context};
}

hw_error *hw_begin_step(const hw_work *work, const char *step) {
    if (work->progress && !work->progress(work->progress_context, step))
        return hw_fail(HW_ERROR_CANCELLED, "cancelled");
    return NULL;
}

bool hw_start_thread(pthread_t *thread, void *(*run)(void *), void *argument) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = !pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

typedef struct batch {
    hw_task *task;
    void *context;
    size_t count;
    atomic_size_t next_task;
    atomic_uint next_worker;
    _Atomic(hw_error *) error;
} batch;

static void *take_tasks(void *argument) {
    batch *tasks = argument;
    unsigned worker = tasks->next_worker++;
    for (size_t index; !tasks->error && (index = tasks->next_task++) < tasks->count;) {
        hw_error *error = tasks->task(tasks->context, index, worker);
        hw_error *none = NULL;
        if (error && !atomic_compare_exchange_strong(&tasks->error, &none, error))
            hw_error_free(error);
    }
    return NULL;
}

hw_error *hw_parallel(unsigned jobs, size_t count, hw_task *task, void *context) {
    batch tasks = {.task = task, .context = context, .count = count};
    pthread_t helpers[HW_MAX_JOBS];
    size_t started = 0;
    while (started + 1 < hw_min(jobs, count) && hw_start_thread(&helpers[started], take_tasks, &tasks))
        started++;
    take_tasks(&tasks);
    while (started)
        pthread_join(helpers[--started], NULL);
    return tasks.error;
}
