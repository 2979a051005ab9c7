/* Stacks that are themselves the memory. */
#include "analysis/leaks/kinds/kinds.h"

#include "analysis/threads/threads.h"

#include <inttypes.h>

enum {
    DEEP_STACK_BYTES = 256 * 1024,
    SHARE = 5,
    MANY_SLOTS = 1000,
    LINES_SEARCHED = 64,
    BYTES_PER_FORCED_THUNK = 256
};

static hw_error *describe_depth(const hw_inquiry *inquiry, uint64_t thread, const char **text,
                                const char **commonest) {
    hw_target *target = inquiry->target;
    hw_arena *arena = inquiry->arena;
    *text = "is very deep";
    if (!target->runtime->ops->stacks)
        return NULL;
    hw_threads_query query = {.what = hw_arena_format(arena, "%" PRIu64, thread),
                              .members = 1,
                              .skip_retained = true,
                              .skip_deadlocks = true,
                              .stack.max_lines = LINES_SEARCHED};
    hw_threads threads;
    hw_error *error = hw_build_threads(target, &query, arena, &threads);
    if (error && error->kind == HW_ERROR_USAGE) { /* a damaged heap may list no such thread */
        hw_error_free(error);
        return NULL;
    }
    HW_TRY(error);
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

/* The deep stacks of one root's group. */
typedef struct load {
    uint64_t stack_bytes, threads;
    uint64_t forced; /* thunks under evaluation, which stand in for their results already */
    uint64_t thread; /* the id of one */
    uint32_t object; /* of that one's */
} load;

static void weigh_single_threads(const hw_inquiry *inquiry, load *loads) {
    HW_EACH(cohort, &inquiry->groups->cohorts) {
        if (!cohort->amount.objects || !hw_is_root_group(inquiry, cohort->group, HW_ROOT_THREAD))
            continue;
        const hw_group *group = hw_group_at(inquiry, cohort->group);
        hw_role role = hw_type_at(inquiry, hw_label_type(cohort->label))->role;
        load *its = &loads[cohort->group];
        its->forced += role == HW_ROLE_INDIRECTION ? cohort->amount.objects : 0;
        if (role != HW_ROLE_STACK || group->heads > 1)
            continue;
        its->stack_bytes += cohort->amount.bytes;
        its->threads = its->stack_bytes >= DEEP_STACK_BYTES;
        its->thread = inquiry->target->marks.roots.at[group->root].detail;
        its->object = cohort->example;
    }
}

/* Where there are thousands of threads, all but the oldest share one group. */
static void weigh_crowded_threads(const hw_inquiry *inquiry, load *loads) {
    for (size_t i = 0; i < inquiry->threads.group_count; i++) {
        const hw_thread_group *alike = &inquiry->threads.groups[i];
        const hw_thread_info *last = &alike->threads[alike->thread_count - 1];
        uint32_t object = alike->stack_bytes / alike->count >= DEEP_STACK_BYTES
                              ? hw_tree_pointee(inquiry->tree, last->address)
                              : HW_NONE;
        uint32_t group = object == HW_NONE ? 0 : hw_group_of_object(inquiry, object);
        if (hw_group_at(inquiry, group)->heads < 2)
            continue;
        load *its = &loads[group];
        if (alike->stack_bytes > its->stack_bytes / 2) {
            its->thread = last->id;
            its->object = object;
        }
        its->stack_bytes =
            hw_min(its->stack_bytes + alike->stack_bytes, hw_group_at(inquiry, group)->own.bytes);
        its->threads += alike->count;
    }
}

static bool is_forcing(const load *thread) {
    return thread->forced >= thread->stack_bytes / BYTES_PER_FORCED_THUNK;
}

/* What the frames hold, a little each, goes with the stack, and so does the rest of a chain that it is
 * forcing. A thread's few large structures do not. */
static bool goes_with_stack(const hw_inquiry *inquiry, const load *loads, uint32_t id) {
    const hw_group *group = hw_group_at(inquiry, id);
    const load *above = &loads[group->parent];
    return above->threads && (group->heads >= MANY_SLOTS + hw_group_at(inquiry, group->parent)->heads ||
                              (is_forcing(above) && hw_role_of_group(inquiry, id) == HW_ROLE_THUNK));
}

hw_error *hw_find_deep_stacks(hw_inquiry *inquiry) {
    HW_SCOPED_ARRAY hw_suspects slots = {0};
    HW_SCOPED_MEMORY load *loads = calloc(inquiry->group_count, sizeof *loads);
    if (!loads)
        return HW_NO_MEMORY;
    weigh_single_threads(inquiry, loads);
    weigh_crowded_threads(inquiry, loads);
    uint64_t bytes = 0, threads = 0;
    uint32_t deepest = 0;
    for (uint32_t id = 1; id < inquiry->group_count; id++) {
        if (goes_with_stack(inquiry, loads, id))
            HW_TRY(hw_suspect(inquiry, &slots, id));
        loads[id].stack_bytes = loads[id].threads ? loads[id].stack_bytes : 0;
        bytes += loads[id].stack_bytes;
        threads += loads[id].threads;
        deepest = loads[id].stack_bytes > loads[deepest].stack_bytes ? id : deepest;
    }
    if (!hw_matters(inquiry, bytes, SHARE))
        return NULL;
    hw_claim_suspects(inquiry, &slots);
    for (uint32_t id = 1; id < inquiry->group_count; id++)
        inquiry->of[id].open -= hw_min(inquiry->of[id].open, loads[id].stack_bytes);
    const char *depth, *commonest = NULL;
    HW_TRY(describe_depth(inquiry, loads[deepest].thread, &depth, &commonest));
    hw_trail trail;
    HW_TRY(hw_find_trail(inquiry, loads[deepest].object, false, &trail));
    trail.subject = commonest;
    trail.holder = hw_arena_format(inquiry->arena, "the stack of %s", trail.path.root.name);
    bool forces = is_forcing(&loads[deepest]);
    const char *others = threads > 1 ? hw_arena_format(inquiry->arena, "; %s more are deep too",
                                                       hw_count_text(threads - 1).text)
                                     : "";
    return hw_report(inquiry, forces ? HW_FORCED_CHAIN : HW_DEEP_STACK, bytes + slots.bytes, &trail,
                     hw_arena_format(inquiry->arena, "%s%s %s%s", trail.holder,
                                     forces ? " is forcing a chain of thunks, and" : "", depth, others));
}
