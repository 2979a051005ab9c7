/* OS threads and their native frames, in the terms of runtime/stack.h. */
#ifndef HW_RUNTIME_NATIVE_H
#define HW_RUNTIME_NATIVE_H

#include "image/unwind.h"
#include "runtime/stack.h"

/* The part of a stack that is in use, with its red zone; empty if there is no stack at `sp`. */
hw_range hw_native_stack(const hw_image *image, uint64_t sp);

/* Adds a stack from `sp` up. */
hw_error *hw_plan_stack_from(const hw_image *image, uint64_t sp, hw_plan *plan);

/* Adds the used part of each OS thread's stack. */
hw_error *hw_plan_native_stacks(const hw_image *image, hw_plan *plan);

/* NULL if there is none with this id. */
const hw_os_thread *hw_os_thread_of(const hw_image *image, int id);

/* For runtimes whose threads are the OS's. The first sets `thread_count` and `state`. A listed thread's
 * handle is its index among the image's. */
void hw_survey_os_threads(hw_runtime *runtime);
hw_error *hw_list_os_threads(hw_runtime *runtime, hw_arena *arena, hw_thread_list *threads);
hw_error *hw_walk_os_thread(const hw_image *image, const hw_thread *thread, hw_walk *walk);

/* A `moment` for runtimes to which all instants are alike. */
hw_moment hw_any_moment(hw_runtime *runtime);

/* Goes outwards through native frames, and ends whatever the stack holds. */
typedef struct hw_native_steps {
    hw_unwinder *cache; /* may be NULL */
    hw_registers own;   /* of the current frame */
    bool interrupted;   /* its program counter is no return address */
    hw_unwound step;    /* from there to its caller */
    hw_registers caller;
    unsigned signals;
} hw_native_steps;

/* Stands before the innermost frame. */
static inline hw_native_steps hw_native_steps_from(hw_unwinder *cache, const hw_registers *registers) {
    return (hw_native_steps){.cache = cache, .step = HW_UNWOUND_SIGNAL, .caller = *registers};
}

/* False after the last frame. */
bool hw_native_step(const hw_image *image, hw_native_steps *steps);

/* Why the last frame was not the outermost; NULL if it was. */
const char *hw_native_breakage(hw_unwound last_step);

typedef struct hw_native_walk {
    hw_unwinder *cache;     /* may be NULL */
    hw_registers registers; /* in: the innermost frame's; out: those of the frame where the walk ended */
    bool ends_in_own_code;  /* code without unwind tables is the runtime's own: neither visited nor a fault */
    uint64_t visited;
    hw_unwound ended; /* the last step */
} hw_native_walk;

hw_error *hw_walk_native(const hw_image *image, hw_native_walk *native, hw_walk *walk);

#endif
