#include "analysis/leaks/inquiry.h"

#include "analysis/answer.h"

/* A cause comes before those that it may bring about: a channel's items may be thunks, and equal. */
static hw_error *(*const DETECTORS[])(hw_inquiry *) = {
    hw_find_unread_channels,
    hw_find_thread_pileups,
    hw_find_deep_stacks,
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

hw_error *hw_gather_evidence(hw_target *target, hw_arena *arena, hw_evidence *evidence) {
    *evidence = (hw_evidence){0};
    HW_TRY(hw_survey_heap(target, &evidence->survey));
    HW_TRY(hw_build_memory(target, &evidence->survey, arena, &evidence->memory));
    hw_tree *tree;
    HW_TRY(hw_target_tree(target, HW_DOMINATORS, &tree));
    return hw_group_objects(target, tree, &(hw_grouping){0}, &evidence->groups);
}

void hw_evidence_release(hw_evidence *evidence) {
    hw_survey_release(&evidence->survey);
    hw_groups_release(&evidence->groups);
}

static void release_inquiry(hw_inquiry *inquiry) {
    free(inquiry->of);
    free(inquiry->findings.at);
}

static hw_error *weigh_groups(hw_inquiry *inquiry) {
    if (!(inquiry->of = calloc(inquiry->group_count, sizeof *inquiry->of)))
        return HW_NO_MEMORY;
    for (uint32_t id = inquiry->group_count - 1; id; id--) {
        const hw_group *group = hw_group_at(inquiry, id);
        hw_standing *self = &inquiry->of[id], *parent = &inquiry->of[group->parent];
        self->open = self->retained += group->own.bytes;
        self->immutable =
            hw_is_mutable(hw_role_of_group(inquiry, id)) ? 0 : self->immutable + group->own.bytes;
        parent->retained += self->retained;
        parent->immutable += self->immutable;
    }
    return NULL;
}

static int compare_findings(const void *a, const void *b) {
    const hw_finding *left = a, *right = b;
    int order = hw_compare(right->bytes, left->bytes);
    return order ? order : strcmp(left->summary, right->summary);
}

bool hw_can_find_leaks(const hw_target *target) {
    return target->runtime->ops->ledger && target->runtime->ops->ledger->advisor;
}

hw_error *hw_build_leaks(const hw_evidence *evidence, size_t limit, hw_arena *arena, hw_leaks *leaks) {
    hw_target *target = evidence->groups.target;
    HW_TRY(hw_begin_step(&target->work, "looking for leaks"));
    HW_SCOPED(hw_reader_release) hw_reader reader = {.heap = &target->heap};
    HW_TRY(hw_reader_reset(&reader));
    HW_SCOPED(release_inquiry)
    hw_inquiry inquiry = {.target = target,
                          .advisor = target->runtime->ops->ledger->advisor,
                          .evidence = evidence,
                          .groups = &evidence->groups,
                          .tree = evidence->groups.tree,
                          .arena = arena,
                          .group_count = (uint32_t)evidence->groups.groups.count,
                          .reader = &reader};
    HW_TRY(weigh_groups(&inquiry));
    for (size_t i = 0; i < HW_COUNT(DETECTORS); i++)
        HW_TRY(DETECTORS[i](&inquiry));
    HW_SORT(&inquiry.findings, compare_findings);
    size_t count = limit ? hw_min(limit, inquiry.findings.count) : inquiry.findings.count;
    *leaks = (hw_leaks){.findings = hw_arena_copy(arena, inquiry.findings.at, count, sizeof(hw_finding)),
                        .finding_count = count,
                        .omitted_findings = inquiry.findings.count - count};
    hw_describe_target(target, arena, &leaks->about);
    return reader.out_of_memory ? HW_NO_MEMORY : NULL;
}

hw_error *hw_find_leaks(hw_target *target, size_t limit, hw_arena *arena, hw_leaks *leaks) {
    HW_TRY(hw_target_traced(target));
    if (!hw_can_find_leaks(target))
        return hw_fail(HW_ERROR_UNSUPPORTED,
                       "no causes of leaks are known for %s; `retained` shows what holds the memory",
                       target->runtime->ops->title);
    HW_SCOPED(hw_evidence_release) hw_evidence evidence;
    HW_TRY(hw_gather_evidence(target, arena, &evidence));
    return hw_build_leaks(&evidence, limit, arena, leaks);
}

hw_error *hw_ask_leaks(hw_target *target, size_t limit, hw_leaks **out) {
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_leaks leaks;
    HW_TRY(hw_find_leaks(target, limit, &arena, &leaks));
    return hw_finish_answer(&arena, &leaks, sizeof leaks, out);
}
