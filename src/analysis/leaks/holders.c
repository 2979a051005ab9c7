/* Large structures that one small thing keeps alive: a top-level value, a thunk or a closure. What lies
 * behind a mutable cell was put there on purpose, and does not count. */
#include "analysis/leaks/inquiry.h"

/* Libraries have tables of a few megabytes. */
enum { LEAST_TOP_LEVEL_BYTES = 4 * 1000 * 1000, HELD_PER_OWN_BYTE = 8, MANY_THUNKS = 10000 };

/* A thunk chain in a constant's field is better named as that. */
static bool is_mostly_one_thunk(const hw_inquiry *inquiry, uint32_t root) {
    for (uint32_t id = root + 1; id < inquiry->group_count; id++) {
        if (hw_role_of_group(inquiry, id) != HW_ROLE_THUNK || hw_group_at(inquiry, id)->heads > 1 ||
            inquiry->of[id].retained < inquiry->of[root].retained / 2)
            continue;
        uint32_t above = id;
        while (above > root)
            above = hw_group_at(inquiry, above)->parent;
        if (above == root)
            return true;
    }
    return false;
}

hw_error *hw_find_top_level_values(hw_inquiry *inquiry) {
    for (uint32_t id = 1; id < inquiry->group_count; id++) {
        uint64_t bytes = hw_min(inquiry->of[id].immutable, inquiry->of[id].open);
        if (bytes < LEAST_TOP_LEVEL_BYTES || !hw_matters(inquiry, bytes, 10) ||
            !hw_is_root_group(inquiry, id, HW_ROOT_STATIC) || is_mostly_one_thunk(inquiry, id))
            continue;
        /* The value usually lies behind an indirection, which stays in the root's group. */
        uint32_t value = id;
        for (uint32_t child = id + 1; child < inquiry->group_count; child++)
            if (hw_group_at(inquiry, child)->parent == id &&
                (value == id || inquiry->of[child].retained > inquiry->of[value].retained))
                value = child;
        hw_trail trail;
        HW_TRY(hw_trail_to_group(inquiry, value, &trail));
        HW_TRY(hw_report(inquiry, HW_TOP_LEVEL_VALUE, hw_claim(inquiry, id), &trail,
                         hw_arena_format(inquiry->arena, "%s, a top-level value, keeps %s",
                                         trail.path.root.name, hw_describe_bulk(inquiry, id))));
    }
    return NULL;
}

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
           hw_min(inquiry->of[id].immutable, inquiry->of[id].open) > inquiry->of[id].retained / 2;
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
    bool are_heavy = suspects.bytes >= HELD_PER_OWN_BYTE * own && hw_matters(inquiry, suspects.bytes, 15);
    bool are_many = is_thunk && suspects.heads >= MANY_THUNKS && hw_matters(inquiry, suspects.bytes, 40);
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
        if (type == HW_NONE || !hw_matters(inquiry, held[type], 15))
            continue;
        held[type] = 0;
        HW_TRY(examine(inquiry, type));
    }
    return NULL;
}
