/* Too many threads, and stacks that are too deep. */
#include "analysis/leaks/inquiry.h"

#include "analysis/threads.h"

#include <inttypes.h>

enum {
    MANY_THREADS = 500,
    DEEP_STACK_BYTES = 256 * 1024,
    MANY_SLOTS = 1000,
    LINES_SEARCHED = 64,
    BYTES_PER_FORCED_THUNK = 256
};

static const char *name_line(const hw_stack_line *line, hw_arena *arena) {
    if (!line->name)
        return hw_arena_format(arena, "%s and %zu more that call each other", *line->clique,
                               line->clique_count - 1);
    return line->file ? hw_arena_format(arena, "%s (%s:%u)", line->name, line->file, line->line) : line->name;
}

/* Where there are thousands of threads, all but the oldest share one group, and each is taken to hold an
 * equal part of it. Those that are not listed are the youngest. */
static hw_error *weigh_crowd(hw_inquiry *inquiry, const hw_thread_group *crowd, uint64_t *bytes,
                             bool *is_estimate) {
    HW_SCOPED_MEMORY uint64_t *members = calloc(inquiry->group_count, sizeof *members);
    if (!members)
        return HW_NO_MEMORY;
    for (size_t i = 0; i < crowd->thread_count; i++) {
        uint32_t object = hw_object_at(inquiry, crowd->threads[i].address);
        if (object != HW_NONE)
            members[hw_group_of_object(inquiry, object)] +=
                i + 1 < crowd->thread_count ? 1 : crowd->count - i;
    }
    for (uint32_t id = 1; id < inquiry->group_count; id++) {
        if (!members[id])
            continue;
        uint64_t heads = hw_max(hw_group_at(inquiry, id)->heads, members[id]);
        *bytes += (uint64_t)((__uint128_t)inquiry->of[id].open * members[id] / heads);
        *is_estimate |= members[id] < heads;
        inquiry->of[id].is_claimed |= 2 * members[id] > heads;
    }
    return NULL;
}

static hw_error *report_crowd(hw_inquiry *inquiry, const hw_thread_group *crowd) {
    uint32_t example = hw_object_at(inquiry, crowd->threads->address);
    uint64_t bytes = 0;
    bool is_estimate = false;
    if (example == HW_NONE)
        return NULL;
    HW_TRY(weigh_crowd(inquiry, crowd, &bytes, &is_estimate));
    hw_trail trail;
    HW_TRY(hw_find_trail(inquiry, example, false, &trail));
    trail.holder = trail.path.root.name;
    const hw_stack_line *place = crowd->stack.lines, *end = place + crowd->stack.line_count;
    while (place < end && !place->file)
        place++;
    const char *where = place < end ? name_line(place, inquiry->arena) : "the same place";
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

static hw_error *describe_depth(const hw_inquiry *inquiry, uint32_t group, const char **text) {
    hw_target *target = inquiry->target;
    hw_arena *arena = inquiry->arena;
    *text = "is very deep";
    if (!target->runtime->ops->stacks)
        return NULL;
    hw_threads_query query = {
        .what = hw_arena_format(arena, "%" PRIu64,
                                target->marks.roots.at[hw_group_at(inquiry, group)->root].detail),
        .members = 1,
        .skip_retained = true,
        .skip_deadlocks = true,
        .stack.max_lines = LINES_SEARCHED};
    hw_threads threads;
    HW_TRY(hw_build_threads(target, &query, arena, &threads));
    if (!threads.group_count || !threads.groups->stack.line_count)
        return NULL;
    const hw_stack *stack = &threads.groups->stack;
    const hw_stack_line *longest = stack->lines;
    for (size_t i = 1; i < stack->line_count; i++)
        longest = stack->lines[i].count > longest->count ? &stack->lines[i] : longest;
    *text = hw_arena_format(arena, "is %s frames deep, %s of them in %s", hw_count_text(stack->depth).text,
                            hw_count_text(longest->count).text, name_line(longest, arena));
    return NULL;
}

/* What a thread's own group holds. */
typedef struct load {
    uint64_t stack_bytes;
    uint64_t forced; /* thunks under evaluation, which stand in for their results already */
    uint32_t chunk;
} load;

static void weigh_threads(const hw_inquiry *inquiry, load *loads) {
    HW_EACH(cohort, &inquiry->groups->cohorts) {
        if (!cohort->amount.objects || !hw_is_root_group(inquiry, cohort->group, HW_ROOT_THREAD) ||
            inquiry->of[cohort->group].is_claimed)
            continue;
        hw_role role = hw_type_at(inquiry, hw_label_type(cohort->label))->role;
        load *its = &loads[cohort->group];
        its->forced += role == HW_ROLE_INDIRECTION ? cohort->amount.objects : 0;
        its->stack_bytes += role == HW_ROLE_STACK ? cohort->amount.bytes : 0;
        its->chunk = role == HW_ROLE_STACK ? cohort->example : its->chunk;
    }
}

static bool is_forcing(const load *thread) {
    return thread->forced >= thread->stack_bytes / BYTES_PER_FORCED_THUNK;
}

/* What the frames hold, a little each, goes with the stack, and so does the rest of a chain that it is
 * forcing. A thread's few large structures do not. */
hw_error *hw_find_deep_stacks(hw_inquiry *inquiry) {
    HW_SCOPED_ARRAY hw_suspects slots = {0};
    HW_SCOPED_MEMORY load *loads = calloc(inquiry->group_count, sizeof *loads);
    if (!loads)
        return HW_NO_MEMORY;
    weigh_threads(inquiry, loads);
    uint64_t bytes = 0, threads = 0;
    uint32_t deepest = 0;
    for (uint32_t id = 1; id < inquiry->group_count; id++) {
        const hw_group *group = hw_group_at(inquiry, id);
        const load *above = &loads[group->parent];
        if (above->stack_bytes && (group->heads >= MANY_SLOTS ||
                                   (is_forcing(above) && hw_role_of_group(inquiry, id) == HW_ROLE_THUNK)))
            HW_TRY(hw_suspect(inquiry, &slots, id));
        if (loads[id].stack_bytes < DEEP_STACK_BYTES * hw_max(group->heads, 1)) {
            loads[id].stack_bytes = 0;
            continue;
        }
        bytes += loads[id].stack_bytes;
        threads += group->heads;
        deepest = loads[id].stack_bytes > loads[deepest].stack_bytes ? id : deepest;
    }
    if (!hw_matters(inquiry, bytes, 5))
        return NULL;
    hw_claim_suspects(inquiry, &slots);
    const char *depth;
    HW_TRY(describe_depth(inquiry, deepest, &depth));
    hw_trail trail;
    HW_TRY(hw_find_trail(inquiry, loads[deepest].chunk, false, &trail));
    bool forces = is_forcing(&loads[deepest]);
    const char *others = threads > 1 ? hw_arena_format(inquiry->arena, "; %s more are deep too",
                                                       hw_count_text(threads - 1).text)
                                     : "";
    return hw_report(inquiry, forces ? HW_FORCED_CHAIN : HW_DEEP_STACK, bytes + slots.bytes, &trail,
                     hw_arena_format(inquiry->arena, "%s%s %s%s", trail.holder,
                                     forces ? " is forcing a chain of thunks, and" : "", depth, others));
}
