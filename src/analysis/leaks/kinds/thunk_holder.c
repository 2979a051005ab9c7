/* Large structures that a small thunk or closure keeps alive. What lies behind a mutable cell was put there
 * on purpose, and does not count. */
#include "analysis/leaks/kinds/kinds.h"

enum {
    HELD_PER_OWN_BYTE = 8,
    SHARE = 15,
    SHARE_AT_WORK = 33, /* the stages of any lazy pipeline hold their inputs for a while */
    MANY_THUNKS = 10000,
    SHARE_OF_MANY = 40,
};

/* A closure that a thread or several roots hold is code at work, such as a server's handler. */
static bool is_stored(const hw_inquiry *inquiry, uint32_t group) {
    do
        group = hw_group_at(inquiry, group)->parent;
    while (hw_role_of_group(inquiry, group) == HW_ROLE_FUNCTION ||
           hw_role_of_group(inquiry, group) == HW_ROLE_THUNK);
    return hw_group_at(inquiry, group)->type != HW_NONE;
}

static bool is_next_action(const hw_inquiry *inquiry, uint32_t id) {
    const hw_group *group = hw_group_at(inquiry, id);
    uint32_t parent = inquiry->tree->parents[group->example];
    return !(parent & HW_ROOTED) &&
           hw_type_at(inquiry, hw_type_of_object(inquiry, parent))->role == HW_ROLE_STACK &&
           inquiry->advisor->is_next_action(inquiry->target->runtime, hw_tree_address(inquiry->tree, parent),
                                            hw_tree_address(inquiry->tree, group->example));
}

static bool is_lazy_holder(const hw_inquiry *inquiry, uint32_t id) {
    hw_role role = hw_role_of_group(inquiry, id);
    return (role == HW_ROLE_THUNK || (role == HW_ROLE_FUNCTION && is_stored(inquiry, id))) &&
           hw_min(inquiry->of[id].immutable, inquiry->of[id].open) > hw_group_at(inquiry, id)->retained / 2;
}

static hw_error *examine(hw_inquiry *inquiry, uint32_t type) {
    HW_SCOPED_ARRAY hw_suspects suspects = {0};
    for (uint32_t id = 1; id < inquiry->group_count; id++)
        if (hw_group_at(inquiry, id)->type == type && is_lazy_holder(inquiry, id) &&
            !is_next_action(inquiry, id))
            HW_TRY(hw_suspect(inquiry, &suspects, id));
    uint64_t own = 0;
    HW_EACH(id, &suspects.groups) { own += hw_group_at(inquiry, *id)->own.bytes; }
    bool is_thunk = hw_type_at(inquiry, type)->role == HW_ROLE_THUNK;
    bool is_at_work = hw_is_fixed_to_root(inquiry, suspects.largest, HW_ROOT_THREAD);
    bool are_heavy = suspects.bytes >= HELD_PER_OWN_BYTE * own &&
                     hw_matters(inquiry, suspects.bytes, is_at_work ? SHARE_AT_WORK : SHARE);
    /* A constant table of thunks is a memo table. */
    bool are_many = is_thunk && suspects.heads >= MANY_THUNKS &&
                    hw_matters(inquiry, suspects.bytes, SHARE_OF_MANY) &&
                    !hw_is_fixed_to_root(inquiry, suspects.largest, HW_ROOT_STATIC);
    if (!are_heavy && !are_many)
        return NULL;
    hw_trail trail;
    HW_TRY(hw_trail_to_group(inquiry, suspects.largest, &trail));
    hw_claim_suspects(inquiry, &suspects);
    const char *origin = hw_origin(inquiry, type);
    const char *what = is_thunk ? "thunk" : "closure", *bulk = hw_describe_bulk(inquiry, suspects.largest);
    return hw_report(inquiry, is_thunk ? HW_HOLDING_THUNK : HW_HOLDING_CLOSURE, suspects.bytes, &trail,
                     suspects.heads == 1
                         ? hw_arena_format(inquiry->arena, "%s holds one %s%s that keeps %s", trail.holder,
                                           what, origin, bulk)
                         : hw_arena_format(inquiry->arena, "%s holds %s %ss%s that keep %s", trail.holder,
                                           hw_count_text(suspects.heads).text, what, origin, bulk));
}

/* Types are taken as their groups come, so the outermost holder gets the blame. */
hw_error *hw_find_lazy_holders(hw_inquiry *inquiry) {
    HW_SCOPED_MEMORY uint64_t *held = calloc(inquiry->target->heap.types.count + 1, sizeof *held);
    if (!held)
        return HW_NO_MEMORY;
    for (uint32_t id = 1; id < inquiry->group_count; id++)
        if (is_lazy_holder(inquiry, id))
            held[hw_group_at(inquiry, id)->type] += inquiry->of[id].open;
    for (uint32_t id = 1; id < inquiry->group_count; id++) {
        uint32_t type = hw_group_at(inquiry, id)->type;
        if (type == HW_NONE || !hw_matters(inquiry, held[type], SHARE))
            continue;
        held[type] = 0;
        HW_TRY(examine(inquiry, type));
    }
    return NULL;
}
