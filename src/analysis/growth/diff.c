/* Everything above a growing structure grows too. The one to name is the topmost that has itself gained or
 * lost objects in step with what it retains: the Map, and neither its IORef nor its values. */
#include "analysis/growth/portrait.h"

enum { OUTER_NAMES = 2, INNER_NAMES = 3, MOST_NAMES = 256 };

/* A holder of either moment. */
typedef struct twin {
    const hw_holder *holder;
    uint32_t parent;
    uint32_t blamed; /* itself or the holder above that is named for it; 0 if there is none */
    bool has_children;
    hw_amount before, after;
} twin;

typedef struct entry {
    uint64_t order;
    hw_change change;
    uint64_t key;
    uint32_t twin;
    uint64_t most; /* of the type's change that one holder has */
} entry;
typedef HW_ARRAY(entry) entries;

typedef struct comparison {
    HW_ARRAY(twin) twins;
    entries types, holders;
    hw_map twin_index, type_index;
} comparison;

static void release_comparison(comparison *self) {
    free(self->twins.at);
    free(self->types.at);
    free(self->holders.at);
    hw_map_clear(&self->twin_index);
    hw_map_clear(&self->type_index);
}

static uint64_t distance(uint64_t a, uint64_t b) { return hw_max(a, b) - hw_min(a, b); }

static uint32_t twin_of(const comparison *self, const hw_portrait *portrait, uint32_t holder) {
    uint64_t index = 0;
    hw_map_get(&self->twin_index, portrait->holders[holder].key, &index);
    return (uint32_t)index;
}

static hw_error *add_moment(comparison *self, const hw_portrait *portrait, bool is_after) {
    for (const hw_holder *holder = portrait->holders; holder < portrait->holders + portrait->holder_count;
         holder++) {
        uint64_t index = self->twins.count;
        if (!hw_map_get(&self->twin_index, holder->key, &index)) {
            HW_TRY(hw_map_put(&self->twin_index, holder->key, index));
            HW_TRY(HW_APPEND(&self->twins,
                             (twin){.holder = holder, .parent = twin_of(self, portrait, holder->parent)}));
        }
        twin *its = &self->twins.at[index];
        *(is_after ? &its->after : &its->before) = (hw_amount){holder->objects, holder->retained};
        self->twins.at[its->parent].has_children = true;
    }
    for (const hw_named_amount *type = portrait->types; type < portrait->types + portrait->type_count;
         type++) {
        uint64_t index = self->types.count;
        if (!hw_map_get(&self->type_index, type->key, &index)) {
            HW_TRY(hw_map_put(&self->type_index, type->key, index));
            HW_TRY(HW_APPEND(&self->types, (entry){.change.name = type->name, .key = type->key}));
        }
        hw_change *change = &self->types.at[index].change;
        *(is_after ? &change->after : &change->before) = type->amount;
    }
    return NULL;
}

static double relative_change(uint64_t before, uint64_t after) {
    return ((double)after - (double)before) / (double)hw_max(hw_max(before, after), 1);
}

/* A few wrappers come and go with a large structure, and are not it. */
static bool changes_itself(const twin *each) {
    enum { FEW = 8 };
    double bytes = relative_change(each->before.bytes, each->after.bytes);
    return !each->has_children || (distance(each->before.objects, each->after.objects) > FEW && bytes != 0 &&
                                   relative_change(each->before.objects, each->after.objects) / bytes >= 0.5);
}

static hw_error *blame_holders(comparison *self) {
    for (uint32_t index = 1; index < self->twins.count; index++) {
        twin *each = &self->twins.at[index];
        each->blamed = self->twins.at[each->parent].blamed;
        if (each->blamed || !changes_itself(each))
            continue;
        each->blamed = index;
        HW_TRY(HW_APPEND(&self->holders,
                         (entry){.change = {.before = each->before, .after = each->after}, .twin = index}));
    }
    return NULL;
}

/* Finds, for each type that `larger` has more of, the holder that has most of the difference. */
static void place_types(comparison *self, const hw_portrait *smaller, const hw_portrait *larger,
                        bool is_growth) {
    const hw_holding *other = smaller->holdings, *end = other + smaller->holding_count;
    for (const hw_holding *each = larger->holdings; each < larger->holdings + larger->holding_count; each++) {
        while (other < end && other->key < each->key)
            other++;
        uint64_t less = other < end && other->key == each->key ? other->bytes : 0, index;
        if (each->bytes <= less || !hw_map_get(&self->type_index, each->type_key, &index))
            continue;
        entry *type = &self->types.at[index];
        if (each->bytes - less > type->most &&
            (type->change.after.bytes > type->change.before.bytes) == is_growth) {
            uint32_t holder = twin_of(self, larger, each->holder);
            type->most = each->bytes - less;
            type->twin = self->twins.at[holder].blamed ? self->twins.at[holder].blamed : holder;
        }
    }
}

static const char *spell_path(const comparison *self, uint32_t index, hw_arena *arena) {
    const char *names[MOST_NAMES], *root = self->twins.at[index].holder->root;
    size_t count = 0;
    for (; self->twins.at[index].parent && count < MOST_NAMES; index = self->twins.at[index].parent)
        names[count++] = self->twins.at[index].holder->name;
    const char *path = hw_arena_string(arena, root);
    for (size_t i = count; i--;)
        if (i < INNER_NAMES || i + OUTER_NAMES >= count || i == INNER_NAMES)
            path = hw_arena_format(arena, "%s → %s", path,
                                   i == INNER_NAMES && i + OUTER_NAMES + 1 < count ? "…" : names[i]);
    return path;
}

static int compare_entries(const void *a, const void *b) {
    const entry *left = a, *right = b;
    int order = hw_compare(right->order, left->order);
    order = order ? order : hw_compare(left->key, right->key);
    return order ? order : hw_compare(left->twin, right->twin);
}

static const hw_change *write_changes(const comparison *self, entries *all, size_t limit, hw_arena *arena,
                                      size_t *count, size_t *omitted) {
    size_t changed = 0;
    HW_EACH(each, all) {
        changed += !!(each->order = distance(each->change.before.bytes, each->change.after.bytes));
    }
    HW_SORT(all, compare_entries);
    *count = limit ? hw_min(limit, changed) : changed;
    *omitted = changed - *count;
    hw_change *changes = HW_NEW(arena, hw_change, *count);
    for (size_t i = 0; changes && i < *count; i++) {
        const char *path = all->at[i].twin ? spell_path(self, all->at[i].twin, arena) : NULL;
        changes[i] = all->at[i].change;
        changes[i].holder = changes[i].name ? path : NULL;
        changes[i].name = changes[i].name ? hw_arena_string(arena, changes[i].name) : path;
    }
    return changes;
}

hw_error *hw_build_diff(const hw_portrait *before, const hw_portrait *after, size_t limit, hw_arena *arena,
                        hw_diff *diff) {
    HW_SCOPED(release_comparison) comparison self = {0};
    HW_TRY(add_moment(&self, after, true));
    HW_TRY(add_moment(&self, before, false));
    HW_TRY(blame_holders(&self));
    place_types(&self, before, after, true);
    place_types(&self, after, before, false);
    *diff = (hw_diff){.about = hw_copy_about(&after->about, arena),
                      .before = hw_copy_about(&before->about, arena)};
    diff->types = write_changes(&self, &self.types, limit, arena, &diff->type_count, &diff->omitted_types);
    diff->holders =
        write_changes(&self, &self.holders, limit, arena, &diff->holder_count, &diff->omitted_holders);
    return arena->failed ? HW_NO_MEMORY : NULL;
}

hw_error *hw_compare_portraits(const hw_portrait *before, const hw_portrait *after, size_t limit,
                               hw_diff **out) {
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_diff diff;
    HW_TRY(hw_build_diff(before, after, limit, &arena, &diff));
    return hw_finish_answer(&arena, &diff, sizeof diff, out);
}
