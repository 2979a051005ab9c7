/* Many threads that wait in one place, and finished threads that their ids keep. */
#include "analysis/leaks/kinds/kinds.h"

#include "base/sort.h"

/* A large server may well have a pool of a few thousand. */
enum { SHARE = 5, TOO_MANY_THREADS = 10000, RARE = 16 };

/* Where there are thousands of threads, all but the oldest share one group. Those that are not listed are the
 * youngest. */
static hw_error *count_members(const hw_inquiry *inquiry, const hw_thread_group *crowd, hw_pairs *members) {
    for (size_t i = 0; i < crowd->thread_count; i++) {
        uint32_t object = hw_tree_pointee(inquiry->tree, crowd->threads[i].address);
        if (object == HW_NONE)
            continue;
        uint32_t group = hw_group_of_object(inquiry, object);
        if (!members->count || members->at[members->count - 1].key != group)
            HW_TRY(HW_APPEND(members, (hw_pair){group, 0}));
        members->at[members->count - 1].value += i + 1 < crowd->thread_count ? 1 : crowd->count - i;
    }
    return NULL;
}

/* What only a few of the threads hold is no part of their piling up. */
static bool is_common(const hw_inquiry *inquiry, uint32_t child, const hw_pair *members) {
    return RARE * hw_group_at(inquiry, child)->heads >= members->value;
}

/* Each thread of a shared group is taken to hold an equal part of what is common there. */
static uint64_t weigh(const hw_inquiry *inquiry, const hw_pair *members) {
    uint64_t bytes = inquiry->of[members->key].open,
             heads = hw_group_at(inquiry, (uint32_t)members->key)->heads;
    for (uint32_t id = 1; heads > 1 && id < inquiry->group_count; id++)
        if (hw_group_at(inquiry, id)->parent == members->key && !is_common(inquiry, id, members))
            bytes -= hw_min(bytes, inquiry->of[id].open);
    return (uint64_t)((__uint128_t)bytes * members->value / hw_max(heads, members->value));
}

static void claim(hw_inquiry *inquiry, const hw_pair *members) {
    uint64_t heads = hw_group_at(inquiry, (uint32_t)members->key)->heads;
    inquiry->of[members->key].is_claimed |= heads == 1;
    for (uint32_t id = 1; heads > 1 && id < inquiry->group_count; id++)
        if (hw_group_at(inquiry, id)->parent == members->key && is_common(inquiry, id, members))
            inquiry->of[id].is_claimed = true;
}

/* Drops the single threads that hold a large part of it all, and gives the rest. */
static uint64_t weigh_alike(const hw_inquiry *inquiry, hw_pairs *members) {
    uint64_t all = 0, alike = 0;
    size_t kept = 0;
    HW_EACH(each, members) { all += weigh(inquiry, each); }
    HW_EACH(each, members) {
        uint64_t bytes = weigh(inquiry, each);
        if (each->value == 1 && bytes > all / RARE)
            continue;
        alike += bytes;
        members->at[kept++] = *each;
    }
    members->count = kept;
    return alike;
}

static hw_error *report_crowd(hw_inquiry *inquiry, const hw_thread_group *crowd) {
    HW_SCOPED_ARRAY hw_pairs members = {0};
    HW_TRY(count_members(inquiry, crowd, &members));
    uint64_t bytes = weigh_alike(inquiry, &members);
    uint32_t example = hw_tree_pointee(inquiry->tree, crowd->threads->address);
    if (example == HW_NONE ||
        (crowd->count < TOO_MANY_THREADS && bytes < inquiry->target->marks.total.bytes / 100 * SHARE))
        return NULL;
    bool is_estimate = false;
    HW_EACH(each, &members) {
        is_estimate |= each->value < hw_group_at(inquiry, (uint32_t)each->key)->heads;
        claim(inquiry, each);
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

/* A thread that is no root has finished. */
static hw_error *find_finished(hw_inquiry *inquiry) {
    HW_SCOPED_ARRAY hw_suspects suspects = {0};
    for (uint32_t id = 1; id < inquiry->group_count; id++)
        if (hw_role_of_group(inquiry, id) == HW_ROLE_THREAD)
            HW_TRY(hw_suspect(inquiry, &suspects, id));
    if (suspects.heads < HW_MANY_THREADS || !hw_matters(inquiry, suspects.bytes, 2))
        return NULL;
    hw_trail trail;
    HW_TRY(hw_trail_to_group(inquiry, suspects.largest, &trail));
    hw_claim_suspects(inquiry, &suspects);
    return hw_report(inquiry, HW_FINISHED_THREADS, suspects.bytes, &trail,
                     hw_arena_format(inquiry->arena, "%s keeps %s finished threads by their ids",
                                     trail.holder, hw_count_text(suspects.heads).text));
}

hw_error *hw_find_thread_pileups(hw_inquiry *inquiry) {
    for (size_t i = 0; i < inquiry->threads.group_count; i++)
        if (inquiry->threads.groups[i].count >= HW_MANY_THREADS)
            HW_TRY(report_crowd(inquiry, &inquiry->threads.groups[i]));
    return find_finished(inquiry);
}
