/* Walks a stack by its unwind tables, which alone cross C frames and restore the registers that roots are
 * kept in or found from. Stepping by the maps' stack sizes is a fallback, and is marked. */
#include "runtime/statepoint/statepoint.h"

/* Only a step out of a signal handler can lower the stack pointer, so this bounds a cyclic chain. */
enum { MAX_SIGNAL_FRAMES = 64 };

/* How far from the top a capture looks for a handler that runs on a stack of its own. */
enum { HANDLER_FRAMES = 32 };

typedef struct walker {
    statepoint_runtime *runtime;
    hw_registers caller; /* of `frame` */
    hw_unwound step;     /* that led there */
    unsigned signals;
    hw_frame frame;
    mapped_frame mapped;
} walker;

static walker walker_for(hw_runtime *runtime, const hw_os_thread *thread) {
    return (walker){
        .runtime = statepoint_of(runtime), .caller = thread->registers, .step = HW_UNWOUND_SIGNAL};
}

static void fall_back(walker *self) {
    bool lacks_rbp = self->step == HW_UNWOUND_MISSING && !hw_register_known(&self->caller, HW_RBP);
    if ((self->step != HW_UNWOUND_NO_TABLE && !lacks_rbp) ||
        !hw_step_by_stack_size(self->runtime, &self->mapped, &self->caller))
        return;
    self->frame.remark =
        lacks_rbp ? "rbp unknown: stepped by stack size" : "no unwind table: stepped by stack size";
    self->step = HW_UNWOUND_CALL;
}

static bool next_frame(walker *self) {
    /* Code that was interrupted is at no safepoint, even if it happens to be at a return address. */
    bool interrupted = self->step == HW_UNWOUND_SIGNAL;
    self->signals += interrupted;
    if (self->step > HW_UNWOUND_SIGNAL || self->signals > MAX_SIGNAL_FRAMES)
        return false;
    uint64_t pc = self->caller.value[HW_PC];
    self->frame = hw_native_frame(pc, interrupted);
    self->mapped.registers = self->caller;
    self->step = hw_unwind(&self->runtime->unwinder, self->runtime->base.image, &self->caller, interrupted);
    if (interrupted || !hw_statepoint_at(self->runtime, pc, &self->mapped)) {
        self->frame.flags |= HW_FRAME_UNKNOWN_SLOTS;
        return true;
    }
    self->frame =
        (hw_frame){.procedure = self->mapped.function, .place = self->frame.place, .cursor = &self->mapped};
    fall_back(self);
    return true;
}

static const char *explain_end(const walker *self, const hw_os_thread *thread) {
    if (self->step == HW_UNWOUND_OUTERMOST)
        return NULL;
    if (self->step == HW_UNWOUND_NO_TABLE && !self->frame.cursor)
        return "no unwind table covers the last frame";
    if (thread->left_asleep && !hw_register_known(&self->caller, HW_RBP))
        return "reading rbp would interrupt this thread's system call; to allow that, stop the process first";
    return "the last frame's caller cannot be read";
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
            if (self.step == HW_UNWOUND_SIGNAL)
                HW_TRY(hw_plan_stack_from(runtime->image, self.caller.value[HW_RSP], plan));
    }
    return hw_plan_native_stacks(runtime->image, plan);
}
