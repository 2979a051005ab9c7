#include "analysis/growth/portrait.h"

#include "analysis/groups/groups.h"

#include <xxhash.h>

typedef struct painter {
    hw_target *target;
    const hw_groups *groups;
    hw_arena *arena;
    HW_ARRAY(hw_holder) holders;
    HW_ARRAY(hw_holding) holdings;
    HW_ARRAY(hw_named_amount) types;
    hw_map index; /* of holders, by key */
    struct likeness {
        uint32_t holder, root_group;
        const char *root;
    } * of_group;
    hw_named_amount *of_type;
} painter;

static void release_painter(painter *self) {
    free(self->holders.at);
    free(self->holdings.at);
    free(self->types.at);
    hw_map_clear(&self->index);
    free(self->of_group);
    free(self->of_type);
}

uint64_t hw_key_of_name(const char *name, uint64_t above) {
    return XXH3_64bits_withSeed(name, strlen(name), above);
}

static hw_error *list_types(painter *self) {
    const hw_marks *marks = &self->target->marks;
    for (uint32_t type = 0; type < marks->by_type.count; type++) {
        if (!marks->by_type.at[type].objects)
            continue;
        const char *name = hw_arena_string(self->arena, hw_target_names(self->target, type)->name);
        self->of_type[type] = (hw_named_amount){hw_key_of_name(name, 0), name, marks->by_type.at[type]};
        HW_TRY(HW_APPEND(&self->types, self->of_type[type]));
    }
    HW_SORT(&self->types, hw_compare_keys);
    size_t kept = 0;
    HW_EACH(type, &self->types) {
        if (kept && self->types.at[kept - 1].key == type->key)
            hw_amount_add(&self->types.at[kept - 1].amount, type->amount);
        else
            self->types.at[kept++] = *type;
    }
    self->types.count = kept;
    return NULL;
}

static const char *name_root(painter *self, uint32_t id) {
    const hw_group *group = &self->groups->groups.at[id];
    struct likeness *its = &self->of_group[id];
    if (!its->root)
        its->root = hw_arena_format(self->arena, "%s%s",
                                    hw_target_root_name(self->target, group->root, self->arena).name,
                                    group->heads > 1 ? " and others" : "");
    return its->root;
}

/* A structure is the same one, whether or not a pending update or a tuple is wrapped around it just now. */
static bool is_passing(const painter *self, const hw_group *group) {
    enum { FEW = 8 };
    const hw_type *type = group->type == HW_NONE ? NULL : &hw_target_type(self->target, group->type)->type;
    return type && group->own.objects <= FEW &&
           (type->role == HW_ROLE_THUNK || type->role == HW_ROLE_FUNCTION ||
            (type->role == HW_ROLE_DATA && type->element_slots && !type->container));
}

static hw_error *add_group(painter *self, uint32_t id) {
    const hw_group *group = &self->groups->groups.at[id];
    struct likeness *its = &self->of_group[id], *above = &self->of_group[group->parent];
    its->root_group = group->parent ? above->root_group : id;
    if (is_passing(self, group)) {
        its->holder = above->holder;
        return NULL;
    }
    const char *name = group->type == HW_NONE ? hw_target_root_kind(self->target, group->root)
                                              : hw_target_type(self->target, group->type)->type.container;
    name = name ? name : self->of_type[group->type].name;
    name = name ? name : "";
    uint64_t key = hw_key_of_name(name, self->holders.at[above->holder].key), index = self->holders.count;
    if (!hw_map_get(&self->index, key, &index)) {
        HW_TRY(hw_map_put(&self->index, key, index));
        HW_TRY(HW_APPEND(&self->holders, (hw_holder){.key = key, .parent = above->holder, .name = name}));
    }
    its->holder = (uint32_t)index;
    self->holders.at[index].objects += group->own.objects;
    self->holders.at[index].retained += group->retained;
    return NULL;
}

static hw_error *list_holders(painter *self) {
    const hw_group *groups = self->groups->groups.at;
    uint32_t count = (uint32_t)self->groups->groups.count;
    HW_TRY(HW_APPEND(&self->holders, (hw_holder){.key = 1, .retained = groups->retained}));
    for (uint32_t id = 1; id < count; id++)
        HW_TRY(add_group(self, id));

    HW_SCOPED_MEMORY uint32_t *largest = calloc(self->holders.count, sizeof *largest);
    if (!largest)
        return HW_NO_MEMORY;
    for (uint32_t id = 1; id < count; id++) {
        uint32_t *best = &largest[self->of_group[id].holder];
        *best = *best && groups[*best].retained >= groups[id].retained ? *best : id;
    }
    for (size_t i = 1; i < self->holders.count; i++)
        self->holders.at[i].root = name_root(self, self->of_group[largest[i]].root_group);
    return NULL;
}

static hw_error *list_holdings(painter *self) {
    HW_EACH(cohort, &self->groups->cohorts) {
        uint32_t holder = self->of_group[cohort->group].holder;
        uint64_t type_key = self->of_type[hw_label_type(cohort->label)].key;
        HW_TRY(HW_APPEND(&self->holdings, (hw_holding){self->holders.at[holder].key + hw_hash(type_key),
                                                       type_key, holder, cohort->amount.bytes}));
    }
    HW_SORT(&self->holdings, hw_compare_keys);
    size_t kept = 0;
    HW_EACH(holding, &self->holdings) {
        if (kept && self->holdings.at[kept - 1].key == holding->key)
            self->holdings.at[kept - 1].bytes += holding->bytes;
        else
            self->holdings.at[kept++] = *holding;
    }
    self->holdings.count = kept;
    return NULL;
}

hw_error *hw_ask_portrait(hw_target *target, hw_portrait **out) {
    const hw_groups *groups;
    HW_TRY(hw_target_holders(target, &groups));
    HW_SCOPED_ARENA hw_arena arena = {0};
    HW_SCOPED(release_painter) painter self = {.target = target, .groups = groups, .arena = &arena};
    self.of_group = calloc(groups->groups.count, sizeof *self.of_group);
    self.of_type = calloc(target->heap.types.count + 1, sizeof *self.of_type);
    if (!self.of_group || !self.of_type)
        return HW_NO_MEMORY;
    HW_TRY(list_types(&self));
    HW_TRY(list_holders(&self));
    HW_TRY(list_holdings(&self));
    hw_portrait portrait = {
        .holders = hw_arena_copy(&arena, self.holders.at, self.holders.count, sizeof(hw_holder)),
        .types = hw_arena_copy(&arena, self.types.at, self.types.count, sizeof(hw_named_amount)),
        .holdings = hw_arena_copy(&arena, self.holdings.at, self.holdings.count, sizeof(hw_holding)),
        .holder_count = self.holders.count,
        .type_count = self.types.count,
        .holding_count = self.holdings.count};
    hw_describe_target(target, &arena, &portrait.about);
    return hw_finish_answer(&arena, &portrait, sizeof portrait, out);
}
