/* A top-level value that keeps what it has unfolded: a list, a stream or a lazy tree. A table is there to be
 * kept, and so is what lies behind a mutable cell. */
#include "analysis/leaks/kinds/kinds.h"

/* Libraries have constants of a few megabytes. */
enum { LEAST_BYTES = 4 * 1000 * 1000, SHARE = 10, LONG = 16 };

/* Whether the group's objects lead to their like through more than one field. */
static bool branches(const hw_inquiry *inquiry, uint32_t group) {
    const hw_cohort *first = NULL;
    HW_EACH(cohort, &inquiry->groups->cohorts) {
        if (cohort->group != group || cohort->is_head ||
            cohort->amount.objects < hw_group_at(inquiry, group)->own.objects / LONG ||
            hw_type_at(inquiry, hw_label_type(cohort->label))->role == HW_ROLE_INDIRECTION)
            continue;
        first = first ? first : cohort;
        if (hw_label_slot(first->label) != hw_label_slot(cohort->label))
            return true;
    }
    return false;
}

static bool has_lazy_fields(const hw_inquiry *inquiry, uint32_t group) {
    uint64_t thunks = 0;
    for (uint32_t id = group + 1; id < inquiry->group_count; id++)
        if (hw_group_at(inquiry, id)->parent == group && hw_role_of_group(inquiry, id) == HW_ROLE_THUNK)
            thunks += hw_group_at(inquiry, id)->heads;
    return thunks >= hw_group_at(inquiry, group)->own.objects / LONG;
}

/* The first structure on the heaviest way down decides. A thunk before it is better named as that. */
static bool is_unfolded(const hw_inquiry *inquiry, uint32_t root) {
    for (uint32_t id = inquiry->of[root].heaviest; id; id = inquiry->of[id].heaviest) {
        const hw_group *group = hw_group_at(inquiry, id);
        const hw_type *type = hw_type_at(inquiry, group->type);
        if (type->role != HW_ROLE_DATA && type->role != HW_ROLE_FUNCTION)
            return false;
        if (group->own.objects < LONG * group->heads)
            continue;
        return type->container ? hw_purpose_of(inquiry, group->type) == HW_LIST_CELL
                               : !branches(inquiry, id) || has_lazy_fields(inquiry, id);
    }
    return false;
}

hw_error *hw_find_top_level_values(hw_inquiry *inquiry) {
    for (uint32_t id = 1; id < inquiry->group_count; id++) {
        uint64_t bytes = hw_min(inquiry->of[id].immutable, inquiry->of[id].open);
        if (bytes < LEAST_BYTES || !hw_matters(inquiry, bytes, SHARE) ||
            !hw_is_root_group(inquiry, id, HW_ROOT_STATIC) || !is_unfolded(inquiry, id))
            continue;
        hw_trail trail;
        HW_TRY(hw_trail_to_group(inquiry, inquiry->of[id].heaviest, &trail));
        HW_TRY(hw_report(inquiry, HW_TOP_LEVEL_VALUE, hw_claim(inquiry, id), &trail,
                         hw_arena_format(inquiry->arena, "%s, a top-level value, keeps %s",
                                         trail.path.root.name, hw_describe_bulk(inquiry, id))));
    }
    return NULL;
}
