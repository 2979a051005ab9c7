/* OS threads and their native frames, in the terms of runtime/stack.h. */
#ifndef HW_RUNTIME_NATIVE_H
#define HW_RUNTIME_NATIVE_H

#include "image/unwind.h"
#include "runtime/stack.h"

/* Adds a stack from `sp` up. */
hw_error *hw_plan_stack_from(const hw_image *image, uint64_t sp, hw_plan *plan);

/* Adds the used part of each OS thread's stack. */
hw_error *hw_plan_native_stacks(const hw_image *image, hw_plan *plan);

/* NULL if there is none with this id. */
const hw_os_thread *hw_os_thread_of(const hw_image *image, int id);

/* "running", or "waiting" in a named system call. The handle is its index among the image's threads. */
hw_thread hw_describe_os_thread(const hw_image *image, const hw_os_thread *thread, hw_arena *arena);

/* A `list_threads` for runtimes whose threads are the OS's. */
hw_error *hw_list_os_threads(hw_runtime *runtime, hw_arena *arena, hw_thread_list *threads);

typedef struct hw_native_walk {
    hw_unwinder *cache;     /* may be NULL */
    hw_registers registers; /* in: the innermost frame's; out: those of the frame where the walk ended */
    bool ends_in_own_code;  /* code without unwind tables is the runtime's own: neither visited nor a fault */
    uint64_t visited;
    hw_unwound ended; /* the last step */
} hw_native_walk;

hw_error *hw_walk_native(const hw_image *image, hw_native_walk *native, hw_walk *walk);

#endif
