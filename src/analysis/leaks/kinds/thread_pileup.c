/* Many threads that wait in one place, and finished threads that their ids keep. */
#include "analysis/leaks/kinds/kinds.h"

#include "analysis/threads.h"
#include "base/sort.h"

/* A large server may well have a pool of a few thousand. */
enum { MANY_THREADS = 500, SHARE = 5, TOO_MANY_THREADS = 10000 };

/* Where there are thousands of threads, all but the oldest share one group, and each is taken to hold an
 * equal part of it. Those that are not listed are the youngest. */
static hw_error *count_members(const hw_inquiry *inquiry, const hw_thread_group *crowd, hw_pairs *members) {
    for (size_t i = 0; i < crowd->thread_count; i++) {
        uint32_t object = hw_pointee(inquiry, crowd->threads[i].address);
        if (object == HW_NONE)
            continue;
        uint32_t group = hw_group_of_object(inquiry, object);
        if (!members->count || members->at[members->count - 1].key != group)
            HW_TRY(HW_APPEND(members, (hw_pair){group, 0}));
        members->at[members->count - 1].value += i + 1 < crowd->thread_count ? 1 : crowd->count - i;
    }
    return NULL;
}

static hw_error *report_crowd(hw_inquiry *inquiry, const hw_thread_group *crowd) {
    HW_SCOPED_ARRAY hw_pairs members = {0};
    HW_TRY(count_members(inquiry, crowd, &members));
    uint64_t bytes = 0;
    bool is_estimate = false;
    HW_EACH(each, &members) {
        uint64_t heads = hw_max(hw_group_at(inquiry, (uint32_t)each->key)->heads, each->value);
        bytes += (uint64_t)((__uint128_t)inquiry->of[each->key].open * each->value / heads);
        is_estimate |= each->value < heads;
    }
    uint32_t example = hw_pointee(inquiry, crowd->threads->address);
    if (example == HW_NONE ||
        (crowd->count < TOO_MANY_THREADS && bytes < inquiry->target->marks.total.bytes / 100 * SHARE))
        return NULL;
    HW_EACH(each, &members) {
        inquiry->of[each->key].is_claimed |=
            2 * each->value > hw_group_at(inquiry, (uint32_t)each->key)->heads;
    }
    hw_trail trail;
    HW_TRY(hw_find_trail(inquiry, example, false, &trail));
    trail.holder = trail.path.root.name;
    const hw_stack_line *place = crowd->stack.lines, *end = place + crowd->stack.line_count;
    while (place < end && !place->file)
        place++;
    const char *where = place < end ? hw_name_line(place, inquiry->arena) : "the same place";
    HW_TRY(hw_report(inquiry, HW_BLOCKED_THREADS, bytes, &trail,
                     hw_arena_format(inquiry->arena, "%s threads are %s in %s; one is %s",
                                     hw_count_text(crowd->count).text, crowd->doing, where, trail.holder)));
    hw_last_finding(inquiry)->is_estimate = is_estimate;
    return NULL;
}

static hw_error *find_crowds(hw_inquiry *inquiry) {
    const hw_runtime *runtime = inquiry->target->runtime;
    const hw_threads *threads = inquiry->evidence->threads;
    hw_threads own;
    if (runtime->thread_count < MANY_THREADS || !runtime->ops->stacks)
        return NULL;
    if (!threads) {
        HW_TRY(hw_group_threads(inquiry->target, false, inquiry->arena, &own));
        threads = &own;
    }
    for (size_t i = 0; i < threads->group_count; i++)
        if (threads->groups[i].count >= MANY_THREADS)
            HW_TRY(report_crowd(inquiry, &threads->groups[i]));
    return NULL;
}

hw_error *hw_group_threads(hw_target *target, bool with_deadlocks, hw_arena *arena, hw_threads *threads) {
    enum { LISTED = 4096, TOP_LINES = 4 };
    hw_threads_query query = {.members = LISTED,
                              .skip_retained = true,
                              .skip_deadlocks = !with_deadlocks,
                              .stack.max_lines = TOP_LINES};
    return hw_build_threads(target, &query, arena, threads);
}

/* A thread that is no root has finished. */
static hw_error *find_finished(hw_inquiry *inquiry) {
    HW_SCOPED_ARRAY hw_suspects suspects = {0};
    for (uint32_t id = 1; id < inquiry->group_count; id++)
        if (hw_role_of_group(inquiry, id) == HW_ROLE_THREAD)
            HW_TRY(hw_suspect(inquiry, &suspects, id));
    if (suspects.heads < MANY_THREADS || !hw_matters(inquiry, suspects.bytes, 2))
        return NULL;
    hw_trail trail;
    HW_TRY(hw_trail_to_group(inquiry, suspects.largest, &trail));
    hw_claim_suspects(inquiry, &suspects);
    return hw_report(inquiry, HW_FINISHED_THREADS, suspects.bytes, &trail,
                     hw_arena_format(inquiry->arena, "%s keeps %s finished threads by their ids",
                                     trail.holder, hw_count_text(suspects.heads).text));
}

hw_error *hw_find_thread_pileups(hw_inquiry *inquiry) {
    HW_TRY(find_crowds(inquiry));
    return find_finished(inquiry);
}
