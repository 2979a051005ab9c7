/* Walks a stack by its unwind tables, which alone cross C frames and restore the registers that roots are
 * kept in or found from. Stepping by the maps' stack sizes is a fallback, and is marked. */
#include "runtime/statepoint/statepoint.h"

/* How far from the top a capture looks for a handler that runs on a stack of its own. */
enum { HANDLER_FRAMES = 32 };

typedef struct walker {
    statepoint_runtime *runtime;
    hw_native_steps steps;
    hw_frame frame;
    mapped_frame mapped;
} walker;

static walker walker_for(hw_runtime *runtime, const hw_os_thread *thread) {
    statepoint_runtime *self = statepoint_of(runtime);
    return (walker){.runtime = self, .steps = hw_native_steps_from(&self->unwinder, &thread->registers)};
}

static void fall_back(walker *self) {
    hw_native_steps *steps = &self->steps;
    bool lacks_rbp = steps->step == HW_UNWOUND_MISSING && !hw_register_known(&steps->own, HW_RBP);
    if ((steps->step != HW_UNWOUND_NO_TABLE && !lacks_rbp) ||
        !hw_step_by_stack_size(self->runtime, &self->mapped, &steps->caller))
        return;
    self->frame.remark =
        lacks_rbp ? "rbp unknown: stepped by stack size" : "no unwind table: stepped by stack size";
    steps->step = HW_UNWOUND_CALL;
}

static bool next_frame(walker *self) {
    hw_native_steps *steps = &self->steps;
    if (!hw_native_step(self->runtime->base.image, steps))
        return false;
    uint64_t pc = steps->own.value[HW_PC];
    self->frame = hw_native_frame(pc, steps->interrupted);
    /* Code that was interrupted is at no safepoint, even if it happens to be at a return address. */
    if (steps->interrupted || !hw_statepoint_at(self->runtime, pc, &self->mapped)) {
        self->frame.flags |= HW_FRAME_UNKNOWN_SLOTS;
        return true;
    }
    self->mapped.registers = &steps->own;
    self->frame =
        (hw_frame){.procedure = self->mapped.function, .place = self->frame.place, .cursor = &self->mapped};
    fall_back(self);
    return true;
}

static const char *explain_end(const walker *self, const hw_os_thread *thread) {
    /* A mapped frame needs no table, so what failed there is the fallback. */
    hw_unwound step = self->steps.step;
    if (step == HW_UNWOUND_NO_TABLE && self->frame.cursor)
        step = HW_UNWOUND_MISSING;
    if (step == HW_UNWOUND_MISSING && thread->left_asleep && !hw_register_known(&self->steps.own, HW_RBP))
        return "reading rbp would interrupt this thread's system call; to allow that, stop the process first";
    return hw_native_breakage(step);
}

hw_error *hw_statepoint_walk(hw_runtime *runtime, const hw_thread *thread, hw_stack_kind kind,
                             hw_walk *walk) {
    (void)kind;
    const hw_os_thread *os_thread = &runtime->image->threads.at[thread->handle];
    walker self = walker_for(runtime, os_thread);
    while (!walk->enough && next_frame(&self))
        HW_TRY(walk->visit(walk, &self.frame));
    if (!walk->enough)
        walk->broken = explain_end(&self, os_thread);
    return NULL;
}

hw_error *hw_statepoint_plan(hw_runtime *runtime, hw_plan *plan) {
    if (!runtime->needs.stacks)
        return NULL;
    /* Collectors stop threads with signals, often on an alternate stack; the roots are on the other. */
    HW_EACH(thread, &runtime->image->threads) {
        walker self = walker_for(runtime, thread);
        for (unsigned i = 0; i < HANDLER_FRAMES && next_frame(&self); i++)
            if (self.steps.step == HW_UNWOUND_SIGNAL)
                HW_TRY(hw_plan_stack_from(runtime->image, self.steps.caller.value[HW_RSP], plan));
    }
    return hw_plan_native_stacks(runtime->image, plan);
}
