#include "runtime/native.h"

/* A stack that the program allocated itself may lie at the low end of a far larger mapping. */
#define MOST_COPIED (1024 * HW_MIB)

/* How far below its stack an overflow may leave the pointer. */
#define FARTHEST_OVERFLOW HW_MIB

/* Only a step out of a signal handler can lower the stack pointer, so this bounds a cyclic chain. */
enum { MAX_SIGNAL_FRAMES = 64 };

hw_range hw_native_stack(const hw_image *image, uint64_t sp) {
    const hw_mapping *mapping = hw_mapping_at(image, sp);
    size_t above = HW_COUNT_BELOW(&image->mappings, sp + 1);
    if ((!mapping || !mapping->readable) && above < image->mappings.count &&
        image->mappings.at[above].start - sp < FARTHEST_OVERFLOW)
        mapping = &image->mappings.at[above];
    return mapping ? (hw_range){hw_max(mapping->start, sp - hw_min(sp, HW_RED_ZONE)), mapping->end}
                   : (hw_range){0};
}

hw_error *hw_plan_stack_from(const hw_image *image, uint64_t sp, hw_plan *plan) {
    hw_range stack = hw_native_stack(image, sp);
    const hw_mapping *mapping = stack.end ? hw_mapping_at(image, stack.start) : NULL;
    if (!mapping)
        return NULL;
    bool is_all_stack = mapping->label && !strcmp(mapping->label, "[stack]");
    uint64_t size = stack.end - stack.start;
    return hw_plan_add(plan, image, stack.start, is_all_stack ? size : hw_min(size, MOST_COPIED));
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

static hw_thread describe(const hw_image *image, const hw_os_thread *thread, hw_arena *arena) {
    uint64_t sp = thread->registers.value[HW_RSP];
    hw_range stack = hw_native_stack(image, sp);
    bool waits = thread->system_call >= 0;
    return (hw_thread){.id = (uint64_t)thread->id,
                       .handle = (uint64_t)(thread - image->threads.at),
                       .label = thread->id == image->pid ? "main" : NULL,
                       .state = waits ? "waiting" : "running",
                       .doing = waits ? name_system_call(image, thread->system_call, arena) : NULL,
                       .os_thread = thread->id,
                       .stack_bytes = stack.end ? stack.end - hw_max(sp, stack.start) : 0};
}

void hw_survey_os_threads(hw_runtime *runtime) {
    runtime->thread_count = runtime->image->threads.count;
    runtime->state = "idle";
    HW_EACH(thread, &runtime->image->threads) {
        if (thread->system_call < 0)
            runtime->state = "running";
    }
}

hw_error *hw_list_os_threads(hw_runtime *runtime, hw_arena *arena, hw_thread_list *threads) {
    HW_EACH(thread, &runtime->image->threads) {
        HW_TRY(HW_APPEND(threads, describe(runtime->image, thread, arena)));
    }
    return NULL;
}

hw_error *hw_walk_os_thread(const hw_image *image, const hw_thread *thread, hw_walk *walk) {
    HW_SCOPED(hw_unwinder_release) hw_unwinder cache = {0};
    hw_native_walk native = {.cache = &cache, .registers = image->threads.at[thread->handle].registers};
    return hw_walk_native(image, &native, walk);
}

hw_moment hw_any_moment(hw_runtime *runtime) {
    (void)runtime;
    return (hw_moment){.quality = HW_MOMENT_GOOD};
}

bool hw_native_step(const hw_image *image, hw_native_steps *steps) {
    bool interrupted = steps->step == HW_UNWOUND_SIGNAL;
    steps->signals += interrupted;
    if (steps->step > HW_UNWOUND_SIGNAL || steps->signals > MAX_SIGNAL_FRAMES)
        return false;
    steps->own = steps->caller;
    steps->interrupted = interrupted;
    steps->step = hw_unwind(steps->cache, image, &steps->caller, interrupted);
    return true;
}

const char *hw_native_breakage(hw_unwound last_step) {
    if (last_step == HW_UNWOUND_OUTERMOST)
        return NULL;
    return last_step == HW_UNWOUND_NO_TABLE ? "no unwind table covers the last frame"
                                            : "the last frame's caller cannot be read";
}

hw_error *hw_walk_native(const hw_image *image, hw_native_walk *native, hw_walk *walk) {
    hw_native_steps steps = hw_native_steps_from(native->cache, &native->registers);
    for (; hw_native_step(image, &steps); native->visited++) {
        native->registers = steps.caller;
        native->ended = steps.step;
        if (walk->enough || (steps.step == HW_UNWOUND_NO_TABLE && native->ends_in_own_code))
            return NULL;
        hw_frame frame = hw_native_frame(steps.own.value[HW_PC], steps.interrupted);
        HW_TRY(walk->visit(walk, &frame));
    }
    if (steps.step != HW_UNWOUND_OUTERMOST && !native->ends_in_own_code)
        walk->broken = hw_native_breakage(steps.step);
    return NULL;
}
