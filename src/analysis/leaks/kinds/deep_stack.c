/* Stacks that are themselves the memory. */
#include "analysis/leaks/kinds/kinds.h"

#include "analysis/threads.h"

#include <inttypes.h>

enum { DEEP_STACK_BYTES = 256 * 1024, MANY_SLOTS = 1000, LINES_SEARCHED = 64, BYTES_PER_FORCED_THUNK = 256 };

static hw_error *describe_depth(const hw_inquiry *inquiry, uint32_t group, const char **text,
                                const char **commonest) {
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
    *commonest = longest->name;
    *text = hw_arena_format(arena, "is %s frames deep, %s of them in %s", hw_count_text(stack->depth).text,
                            hw_count_text(longest->count).text, hw_name_line(longest, arena));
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
    const char *depth, *commonest = NULL;
    HW_TRY(describe_depth(inquiry, deepest, &depth, &commonest));
    hw_trail trail;
    HW_TRY(hw_find_trail(inquiry, loads[deepest].chunk, false, &trail));
    trail.subject = commonest;
    bool forces = is_forcing(&loads[deepest]);
    const char *others = threads > 1 ? hw_arena_format(inquiry->arena, "; %s more are deep too",
                                                       hw_count_text(threads - 1).text)
                                     : "";
    return hw_report(inquiry, forces ? HW_FORCED_CHAIN : HW_DEEP_STACK, bytes + slots.bytes, &trail,
                     hw_arena_format(inquiry->arena, "%s%s %s%s", trail.holder,
                                     forces ? " is forcing a chain of thunks, and" : "", depth, others));
}
