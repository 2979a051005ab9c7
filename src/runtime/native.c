#include "runtime/native.h"

/* A stack that the program allocated itself may lie at the low end of a far larger mapping. */
#define MAX_STACK (1024 * HW_MIB)
enum { MAX_SIGNAL_FRAMES = 64 };

static hw_range used_stack(const hw_image *image, uint64_t sp) {
    const hw_mapping *mapping = hw_mapping_at(image, sp);
    return mapping ? (hw_range){sp, sp + hw_min(mapping->end - sp, MAX_STACK)} : (hw_range){0};
}

hw_error *hw_plan_stack_from(const hw_image *image, uint64_t sp, hw_plan *plan) {
    hw_range stack = used_stack(image, sp);
    uint64_t start = hw_mapping_at(image, sp - HW_RED_ZONE) ? sp - HW_RED_ZONE : sp;
    return stack.end ? hw_plan_add(plan, image, start, stack.end - start) : NULL;
}

hw_error *hw_plan_native_stacks(const hw_image *image, hw_plan *plan) {
    HW_EACH(thread, &image->threads) {
        HW_TRY(hw_plan_stack_from(image, thread->registers.value[HW_RSP], plan));
    }
    return NULL;
}

const hw_os_thread *hw_os_thread_of(const hw_image *image, int id) {
    HW_EACH(thread, &image->threads) {
        if (thread->id == id)
            return thread;
    }
    return NULL;
}

static const char *name_system_call(const hw_image *image, int number, hw_arena *arena) {
    const char *name = hw_system_call_name(hw_cpu_of(image), number);
    if (!name)
        return hw_arena_format(arena, "in system call %d", number);
    return strcmp(name, "restart_syscall") ? hw_arena_format(arena, "in %s", name) : "in a timed wait";
}

hw_thread hw_describe_os_thread(const hw_image *image, const hw_os_thread *thread, hw_arena *arena) {
    hw_range stack = used_stack(image, thread->registers.value[HW_RSP]);
    bool waits = thread->system_call >= 0;
    return (hw_thread){.id = (uint64_t)thread->id,
                       .handle = (uint64_t)(thread - image->threads.at),
                       .label = thread->id == image->pid ? "main" : NULL,
                       .state = waits ? "waiting" : "running",
                       .doing = waits ? name_system_call(image, thread->system_call, arena) : NULL,
                       .os_thread = thread->id,
                       .stack_bytes = stack.end - stack.start};
}

hw_error *hw_list_os_threads(hw_runtime *runtime, hw_arena *arena, hw_thread_list *threads) {
    HW_EACH(thread, &runtime->image->threads) {
        HW_TRY(HW_APPEND(threads, hw_describe_os_thread(runtime->image, thread, arena)));
    }
    return NULL;
}

hw_error *hw_walk_native(const hw_image *image, hw_native_walk *native, hw_walk *walk) {
    hw_unwound step = HW_UNWOUND_SIGNAL;
    for (unsigned signals = 0; step <= HW_UNWOUND_SIGNAL && signals <= MAX_SIGNAL_FRAMES; native->visited++) {
        bool innermost = step == HW_UNWOUND_SIGNAL;
        hw_frame frame = hw_native_frame(native->registers.value[HW_PC], innermost);
        signals += innermost;
        native->ended = step = hw_unwind(native->cache, image, &native->registers, innermost);
        if (walk->enough || (step == HW_UNWOUND_NO_TABLE && native->ends_in_own_code))
            return NULL;
        HW_TRY(walk->visit(walk, &frame));
    }
    if (step != HW_UNWOUND_OUTERMOST && !native->ends_in_own_code)
        walk->broken = step == HW_UNWOUND_NO_TABLE ? "no unwind table covers the last frame"
                                                   : "the last frame's caller cannot be read";
    return NULL;
}
