#include "analysis/leaks/kinds/kinds.h"

/* A cause comes before those that it may bring about: a channel's items may be thunks, and equal. */
static hw_error *(*const DETECTORS[])(hw_inquiry *) = {
    hw_find_unread_channels,
    hw_find_deep_stacks,
    hw_find_thread_pileups,
    hw_find_foreign_memory,
    hw_find_weak_pileups,
    hw_find_top_level_values,
    hw_find_chains,
    hw_find_slices,
    hw_find_lazy_holders,
    hw_find_duplicates,
    hw_find_pinned_fragmentation,
};

static const char *const KINDS[] = {
    [HW_LAZY_CELL] = "thunk-chain",
    [HW_LAZY_FIELD] = "thunk-chain",
    [HW_LAZY_ELEMENTS] = "thunk-chain",
    [HW_LAZY_SPINE] = "thunk-chain",
    [HW_LAZY_ACCUMULATOR] = "thunk-chain",
    [HW_HOLDING_THUNK] = "thunk-holder",
    [HW_HOLDING_CLOSURE] = "thunk-holder",
    [HW_GENERATIONS] = "thunk-holder",
    [HW_CLOSURE_CHAIN] = "thunk-holder",
    [HW_TOP_LEVEL_VALUE] = "caf",
    [HW_UNREAD_CHANNEL] = "unread-channel",
    [HW_BLOCKED_THREADS] = "thread-pileup",
    [HW_FINISHED_THREADS] = "thread-pileup",
    [HW_DEEP_STACK] = "deep-stack",
    [HW_FORCED_CHAIN] = "deep-stack",
    [HW_SLICES] = "slice",
    [HW_PINNED_BLOCKS] = "pinned-fragmentation",
    [HW_EQUAL_VALUES] = "duplicates",
    [HW_WEAK_POINTERS] = "weak-pileup",
    [HW_HANDLES] = "weak-pileup",
    [HW_FOREIGN_MEMORY] = "foreign-memory",
};

hw_error *hw_report(hw_inquiry *inquiry, hw_cause cause, uint64_t bytes, const hw_trail *trail,
                    const char *summary) {
    return HW_APPEND(&inquiry->findings,
                     (hw_finding){.kind = KINDS[cause],
                                  .bytes = bytes,
                                  .holder = trail->holder,
                                  .summary = summary,
                                  .remedy = inquiry->advisor->remedy(cause, trail->subject),
                                  .path = trail->path});
}

hw_error *hw_run_detectors(hw_inquiry *inquiry) {
    for (size_t i = 0; i < HW_COUNT(DETECTORS); i++)
        HW_TRY(DETECTORS[i](inquiry));
    return NULL;
}
