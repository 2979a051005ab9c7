/* Stacks of a process that is running and has not been captured: every read goes to the process itself. */
#ifndef HW_RUNTIME_SAMPLE_H
#define HW_RUNTIME_SAMPLE_H

#include "heapwright/profile.h"
#include "image/unwind.h"
#include "runtime/stack.h"

typedef struct hw_sample {
    hw_walk walk; /* takes the frames */
    hw_unwinder unwinder;
    hw_arena *arena;
    bool wants_label;
    /* Takes the sample, and makes it ready for the next. */
    hw_error *(*keep)(struct hw_sample *sample);

    /* Set by the runtime. */
    hw_activity activity;
    const char *state; /* if waiting; constant */
    const char *label;
    bool needs_stop; /* nothing can be said unless the OS thread is stopped */
    bool is_lost;    /* the instant was unusable */
} hw_sample;

/* An OS thread's ids in our pid namespace and in its own. */
typedef struct hw_os_ids {
    int outer, inner;
} hw_os_ids;

typedef struct hw_sample_ops {
    /* Called first, and then now and again, to find what may have moved. */
    hw_error *(*refresh)(hw_runtime *runtime);
    /* What an OS thread is doing. `stopped` is NULL until `needs_stop` has asked for it. */
    hw_error *(*sample)(hw_runtime *runtime, hw_os_ids os_thread, const hw_os_thread *stopped,
                        hw_sample *sample);
    /* Keeps a sample of each of the program's threads that is not running the program's own code, and stops
     * none. `is_lost` says that they moved meanwhile. */
    hw_error *(*sample_waiting)(hw_runtime *runtime, hw_sample *sample);
} hw_sample_ops;

#endif
