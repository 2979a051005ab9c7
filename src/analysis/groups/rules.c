#include "analysis/groups/rules.h"

enum {
    /* Past these, objects stay in their parent's group: sizes stay exact, and detail is lost. */
    MAX_DEPTH = 48,
    MAX_GROUPS = 1 << 20,
    /* A list of lists is no recursion, but a fourth level is taken for one. */
    MAX_NESTING = 3,
    /* Where there are more roots of a kind, only the oldest few have a group each. */
    MAX_SEPARATE_ROOTS = 4096,
    OLDEST_ROOTS = 256,
};

static const hw_known_type *type_of(const hw_rules *rules, uint32_t id) {
    return hw_target_type(rules->groups->target, id);
}

hw_error *hw_rules_open(hw_rules *rules, hw_groups *groups, bool starts_at_matches) {
    *rules = (hw_rules){.groups = groups, .starts_at_matches = starts_at_matches};
    pthread_mutex_init(&rules->lock, NULL);
    HW_EACH(root, &groups->target->marks.roots) {
        if (!rules->kinds[root->kind].count++ || root->detail < rules->kinds[root->kind].lowest_detail)
            rules->kinds[root->kind].lowest_detail = root->detail;
    }
    return HW_APPEND(&groups->groups, (hw_group){.type = HW_NONE, .example = HW_NONE});
}

void hw_rules_release(hw_rules *rules) {
    pthread_mutex_destroy(&rules->lock);
    hw_map_clear(&rules->group_ids);
    hw_map_clear(&rules->cohort_ids);
    for (int kind = 0; kind < HW_ROOT_KINDS; kind++)
        hw_map_clear(&rules->root_groups[kind]);
}

static hw_error *intern_cohort(hw_rules *rules, hw_cohort wanted, uint32_t *cohort) {
    uint64_t key = (uint64_t)wanted.group << 34 | (uint64_t)wanted.is_head << 33 |
                   (uint64_t)wanted.is_contents << 32 | wanted.label;
    uint64_t id = rules->groups->cohorts.count;
    if (!hw_map_get(&rules->cohort_ids, key, &id)) {
        wanted.example = HW_NONE;
        HW_TRY(HW_APPEND(&rules->groups->cohorts, wanted));
        HW_TRY(hw_map_put(&rules->cohort_ids, key, id));
    }
    *cohort = (uint32_t)id;
    return NULL;
}

/* The group above that an object of this type belongs to, or HW_NONE. */
static uint32_t find_recursion(const hw_rules *rules, uint32_t from, const hw_known_type *type,
                               bool is_contents) {
    const hw_group *groups = rules->groups->groups.at;
    bool is_generic = type->type.element_slots || type->type.container;
    uint32_t nearest = HW_NONE;
    for (uint32_t id = from, nesting = 0; groups[id].type != HW_NONE; id = groups[id].parent) {
        if (type_of(rules, groups[id].type)->family == type->family) {
            nearest = nearest == HW_NONE ? id : nearest;
            if (!is_generic || !is_contents || ++nesting == MAX_NESTING)
                return nearest;
        }
        is_contents |= groups[id].is_contents;
    }
    return HW_NONE;
}

static bool stays_with_parent(const hw_rules *rules, const hw_group *group, const hw_type *type,
                              bool is_contents) {
    if (group->is_hidden || type->role == HW_ROLE_INDIRECTION)
        return true;
    if (group->type == HW_NONE)
        return type->role == HW_ROLE_THREAD || type->role == HW_ROLE_STACK;
    const hw_type *first = &type_of(rules, group->type)->type;
    if (first->role == HW_ROLE_THREAD && type->role == HW_ROLE_STACK)
        return true;
    /* The nodes of a wide tree. */
    return type->role == HW_ROLE_ARRAY && first->container && !is_contents;
}

static hw_error *child_group(hw_rules *rules, uint32_t parent, uint32_t type, uint8_t slot, bool is_contents,
                             uint32_t *child) {
    hw_groups *groups = rules->groups;
    uint64_t key = (2 * (uint64_t)parent + is_contents) << 32 | type_of(rules, type)->family << 8 | slot;
    uint64_t id = groups->groups.count;
    uint8_t depth = groups->groups.at[parent].depth;
    if (hw_map_get(&rules->group_ids, key, &id)) {
        *child = (uint32_t)id;
        return NULL;
    }
    bool is_full = parent && (depth == MAX_DEPTH || id >= MAX_GROUPS);
    *child = is_full ? parent : (uint32_t)id;
    if (is_full)
        return NULL;
    HW_TRY(HW_APPEND(&groups->groups, (hw_group){.parent = parent,
                                                 .type = type,
                                                 .example = HW_NONE,
                                                 .slot = slot,
                                                 .depth = depth + 1,
                                                 .is_contents = is_contents}));
    return hw_map_put(&rules->group_ids, key, id);
}

static hw_error *enter(hw_rules *rules, uint32_t group, uint32_t label, uint8_t slot, bool is_contents,
                       uint32_t *cohort) {
    const hw_known_type *type = type_of(rules, hw_label_type(label));
    const hw_group *from = &rules->groups->groups.at[group];
    /* An indirection passes on how it was reached. */
    hw_cohort wanted = {
        .group = group, .label = label, .is_contents = is_contents && type->type.role == HW_ROLE_INDIRECTION};
    if (from->is_hidden && hw_label_matches(rules->groups->selection, label)) {
        wanted.is_head = true;
        HW_TRY(child_group(rules, 0, type->id, HW_UNKNOWN_SLOT, false, &wanted.group));
    } else if (!stays_with_parent(rules, from, &type->type, is_contents)) {
        wanted.group = find_recursion(rules, group, type, is_contents);
        if (wanted.group == HW_NONE) {
            HW_TRY(child_group(rules, group, type->id, slot, is_contents, &wanted.group));
            wanted.is_head = wanted.group != group;
        }
    }
    return intern_cohort(rules, wanted, cohort);
}

hw_error *hw_cohort_below(hw_rules *rules, uint32_t parent_cohort, uint32_t label, uint32_t *cohort) {
    hw_cohort parent = rules->groups->cohorts.at[parent_cohort];
    const hw_known_type *above = type_of(rules, hw_label_type(parent.label));
    uint32_t group_type = rules->groups->groups.at[parent.group].type;
    uint8_t slot = hw_label_slot(label);
    if (above->type.role == HW_ROLE_INDIRECTION)
        return enter(rules, parent.group, label, hw_label_slot(parent.label), parent.is_contents, cohort);

    bool is_contents = above->type.element_slots >> hw_min(slot, 31) & 1;
    if (above->type.role == HW_ROLE_ARRAY && group_type != HW_NONE &&
        type_of(rules, group_type)->family != above->family)
        is_contents = false; /* the array is a node of the container */
    else if (slot > HW_LAST_SLOT && above->type.container)
        is_contents = above->family != type_of(rules, hw_label_type(label))->family;
    return enter(rules, parent.group, label, slot, is_contents, cohort);
}

static hw_error *root_group(hw_rules *rules, uint32_t index, uint32_t *group) {
    hw_groups *groups = rules->groups;
    uint64_t id = groups->groups.count;
    if (index == HW_MANY_ROOTS) {
        rules->shared_group = rules->shared_group ? rules->shared_group : (uint32_t)id;
        id = rules->shared_group;
    } else {
        const hw_root *root = &groups->target->marks.roots.at[index];
        bool is_separate = root->kind == HW_ROOT_STATIC ||
                           (root->kind == HW_ROOT_THREAD && root->strength == HW_SPARE) ||
                           rules->kinds[root->kind].count <= MAX_SEPARATE_ROOTS ||
                           root->detail - rules->kinds[root->kind].lowest_detail < OLDEST_ROOTS;
        uint64_t key = rules->starts_at_matches || !is_separate ? UINT64_MAX : root->detail;
        if (!hw_map_get(&rules->root_groups[root->kind], key, &id))
            HW_TRY(hw_map_put(&rules->root_groups[root->kind], key, id));
    }
    *group = (uint32_t)id;
    if (id < groups->groups.count)
        return NULL;
    return HW_APPEND(&groups->groups, (hw_group){.type = HW_NONE,
                                                 .root = index,
                                                 .example = HW_NONE,
                                                 .is_hidden = rules->starts_at_matches});
}

hw_error *hw_cohort_below_root(hw_rules *rules, uint32_t parent, uint32_t label, uint32_t *cohort) {
    uint32_t group;
    HW_TRY(root_group(rules, parent == HW_MANY_ROOTS ? parent : parent & ~HW_ROOTED, &group));
    return enter(rules, group, label, HW_UNKNOWN_SLOT, false, cohort);
}
