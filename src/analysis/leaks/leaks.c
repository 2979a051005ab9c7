#include "analysis/leaks/leaks.h"

#include "analysis/answer.h"
#include "analysis/leaks/kinds/kinds.h"
#include "analysis/threads/threads.h"

static hw_error *gather(hw_target *target, hw_survey_scope scope, hw_arena *arena, hw_evidence *evidence) {
    *evidence = (hw_evidence){0};
    HW_TRY(hw_survey_heap(target, scope, &evidence->survey));
    HW_TRY(hw_build_memory(target, &evidence->survey, arena, &evidence->memory));
    hw_tree *tree;
    HW_TRY(hw_target_tree(target, HW_DOMINATORS, &tree));
    return hw_group_objects(target, tree, &(hw_grouping){0}, &evidence->groups);
}

hw_error *hw_group_threads(hw_target *target, bool with_deadlocks, hw_arena *arena, hw_threads *threads) {
    enum { LISTED = 4096, TOP_LINES = 4 };
    hw_threads_query query = {.members = LISTED,
                              .skip_retained = true,
                              .skip_deadlocks = !with_deadlocks,
                              .stack.max_lines = TOP_LINES};
    return hw_build_threads(target, &query, arena, threads);
}

hw_error *hw_gather_evidence(hw_target *target, hw_arena *arena, hw_evidence *evidence) {
    return gather(target, HW_ALL_PARCELS, arena, evidence);
}

void hw_evidence_release(hw_evidence *evidence) {
    hw_survey_release(&evidence->survey);
    hw_groups_release(&evidence->groups);
}

static void release_inquiry(hw_inquiry *inquiry) {
    free(inquiry->of);
    free(inquiry->purposes);
    free(inquiry->findings.at);
}

static hw_error *weigh_groups(hw_inquiry *inquiry) {
    if (!(inquiry->of = calloc(inquiry->group_count, sizeof *inquiry->of)))
        return HW_NO_MEMORY;
    for (uint32_t id = inquiry->group_count - 1; id; id--) {
        const hw_group *group = hw_group_at(inquiry, id);
        hw_standing *self = &inquiry->of[id], *parent = &inquiry->of[group->parent];
        self->open = group->retained;
        self->immutable =
            hw_is_mutable(hw_role_of_group(inquiry, id)) ? 0 : self->immutable + group->own.bytes;
        parent->retained_objects += self->retained_objects += group->own.objects;
        parent->immutable += self->immutable;
        if (!parent->heaviest || group->retained >= hw_group_at(inquiry, parent->heaviest)->retained)
            parent->heaviest = id;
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
    if (!(inquiry.purposes = calloc(target->heap.types.count + 1, sizeof *inquiry.purposes)))
        return HW_NO_MEMORY;
    if (evidence->threads)
        inquiry.threads = *evidence->threads;
    else if (target->runtime->thread_count >= HW_MANY_THREADS && target->runtime->ops->stacks)
        HW_TRY(hw_group_threads(target, false, arena, &inquiry.threads));
    HW_TRY(weigh_groups(&inquiry));
    HW_TRY(hw_run_detectors(&inquiry));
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
    /* No finding needs the ledger's rows for the inside of the heap. */
    HW_TRY(gather(target, HW_PINNED_PARCELS, arena, &evidence));
    return hw_build_leaks(&evidence, limit, arena, leaks);
}

hw_error *hw_ask_leaks(hw_target *target, size_t limit, hw_leaks **out) {
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_leaks leaks;
    HW_TRY(hw_find_leaks(target, limit, &arena, &leaks));
    return hw_finish_answer(&arena, &leaks, sizeof leaks, out);
}
