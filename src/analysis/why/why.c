/* Matches in one group have shortest paths of one form, so each group gives one path: its deepest
 * match's. Paths that read the same are then merged. */
#include "analysis/why/why.h"

#include "analysis/naming.h"
#include "analysis/value/preview.h"

/* A root that holds this part of the matches keeps its own path. */
enum { SIGNIFICANT_PART = 20 };

typedef struct lead {
    hw_amount matches;
    uint32_t group;
    uint32_t deepest; /* object */
    uint32_t root_group;
    bool has_other_roots;
    const char *form;
} lead;

typedef struct search {
    hw_target *target;
    const hw_groups *groups;
    hw_ancestry ancestry;
    HW_ARRAY(lead) leads;
    hw_amount matches;
    hw_arena scratch;
} search;

static void release_search(search *self) {
    free(self->leads.at);
    hw_arena_release(&self->scratch);
}

static uint32_t depth_of(const search *self, uint32_t object) {
    return self->ancestry.depths ? self->ancestry.depths[object] : 0;
}

static hw_error *find_leads(search *self) {
    const hw_groups *groups = self->groups;
    /* 1 + each group's lead. */
    HW_SCOPED_MEMORY uint32_t *of_group = calloc(groups->groups.count, sizeof *of_group);
    if (!of_group)
        return HW_NO_MEMORY;
    HW_EACH(cohort, &groups->cohorts) {
        if (!cohort->amount.objects || !hw_label_matches(groups->selection, cohort->label))
            continue;
        if (!of_group[cohort->group]) {
            HW_TRY(HW_APPEND(&self->leads, (lead){.group = cohort->group, .deepest = cohort->example}));
            of_group[cohort->group] = (uint32_t)self->leads.count;
        }
        lead *its = &self->leads.at[of_group[cohort->group] - 1];
        int order = hw_compare(depth_of(self, cohort->example), depth_of(self, its->deepest));
        if (order > 0 || (!order && cohort->example < its->deepest))
            its->deepest = cohort->example;
        hw_amount_add(&its->matches, cohort->amount);
        hw_amount_add(&self->matches, cohort->amount);
    }
    return NULL;
}

static void find_form(search *self, lead *each) {
    const hw_group *groups = self->groups->groups.at, *group = &groups[each->group];
    const char *form = hw_row_key(
        self->target, hw_label_type(hw_cohort_of(self->groups, each->deepest)->label), &self->scratch);
    for (; group->type != HW_NONE; group = &groups[group->parent])
        form = hw_arena_format(&self->scratch, "%s\n%s",
                               hw_row_key(self->target, group->type, &self->scratch), form);
    each->root_group = (uint32_t)(group - groups);
    const hw_root *root = &self->target->marks.roots.at[group->root];
    bool is_significant = each->matches.bytes >= self->matches.bytes / SIGNIFICANT_PART && group->heads <= 1;
    each->has_other_roots = group->heads > 1;
    each->form = hw_arena_format(&self->scratch, "%d %llx\n%s", root->kind,
                                 is_significant ? root->detail + 1ULL : 0, form);
}

static int compare_sizes(const void *a, const void *b) {
    const lead *left = a, *right = b;
    int order = hw_compare(right->matches.bytes, left->matches.bytes);
    return order ? order : hw_compare(left->deepest, right->deepest);
}

static int compare_forms(const void *a, const void *b) {
    int order = strcmp(((const lead *)a)->form, ((const lead *)b)->form);
    return order ? order : compare_sizes(a, b);
}

static void merge_leads(search *self) {
    HW_EACH(each, &self->leads) { find_form(self, each); }
    HW_SORT(&self->leads, compare_forms);
    lead *last = NULL;
    HW_EACH(each, &self->leads) {
        if (!last || strcmp(last->form, each->form) != 0) {
            *(last = last ? last + 1 : self->leads.at) = *each;
            continue;
        }
        hw_amount_add(&last->matches, each->matches);
        last->has_other_roots |= each->has_other_roots || each->root_group != last->root_group;
        if (depth_of(self, each->deepest) > depth_of(self, last->deepest))
            last->deepest = each->deepest;
    }
    self->leads.count = last ? (size_t)(last - self->leads.at) + 1 : 0;
    HW_SORT(&self->leads, compare_sizes);
}

static hw_error *write_path(const search *self, const lead *from, hw_arena *arena, hw_path *path) {
    HW_TRY(hw_climb(self->groups, self->ancestry, from->deepest, arena, path));
    path->matches = from->matches;
    if (from->has_other_roots)
        ((hw_step *)path->steps)->name = hw_arena_format(arena, "%s and others", path->root.name);
    return NULL;
}

static hw_error *write_paths(search *self, size_t limit, hw_arena *arena, hw_why *why) {
    HW_TRY(find_leads(self));
    merge_leads(self);
    why->matches = self->matches;
    why->path_count = limit ? hw_min(limit, self->leads.count) : self->leads.count;
    why->omitted_paths = self->leads.count - why->path_count;
    hw_path *paths = HW_NEW(arena, hw_path, why->path_count);
    if (!paths || self->scratch.failed)
        return HW_NO_MEMORY;
    why->paths = paths;
    for (size_t i = 0; i < why->path_count; i++)
        HW_TRY(write_path(self, &self->leads.at[i], arena, &paths[i]));
    return NULL;
}

static void add_previews(hw_target *target, hw_arena *arena, const hw_why *why) {
    for (const hw_path *path = why->paths; path < why->paths + why->path_count; path++)
        for (hw_step *step = (hw_step *)path->steps + 1; step < path->steps + path->step_count; step++)
            step->value = hw_preview_object(target, step->address, HW_PREVIEW_COLUMNS, arena);
}

hw_error *hw_build_paths(const hw_groups *groups, hw_ancestry ancestry, const hw_why_query *query,
                         hw_arena *arena, hw_why *why) {
    hw_target *target = groups->target;
    HW_SCOPED(release_search) search self = {.target = target, .groups = groups, .ancestry = ancestry};
    *why = (hw_why){.what = hw_arena_escaped(arena, query->what, strlen(query->what))};
    HW_TRY(write_paths(&self, query->limit, arena, why));
    if (query->with_values)
        add_previews(target, arena, why);
    hw_describe_target(target, arena, &why->about);
    return NULL;
}

hw_error *hw_build_why(hw_target *target, const hw_why_query *query, hw_arena *arena, hw_why *why) {
    HW_SCOPED(hw_selection_release) hw_selection selection = {0};
    HW_TRY(hw_select(target, query->what, &selection));
    hw_tree *tree;
    HW_TRY(hw_target_tree(target, HW_SHORTEST_PATHS, &tree));
    HW_SCOPED_REGION hw_region depths = {0};
    if (selection.places.count != 1)
        HW_TRY(hw_region_allocate(&target->work, (uint64_t)tree->count * sizeof(uint32_t), &depths));
    HW_SCOPED(hw_groups_release) hw_groups groups = {0};
    HW_TRY(hw_group_objects(target, tree, &(hw_grouping){.selection = &selection, .depths = depths.bytes},
                            &groups));

    return hw_build_paths(&groups, (hw_ancestry){.depths = depths.bytes}, query, arena, why);
}

hw_error *hw_ask_why(hw_target *target, const hw_why_query *query, hw_why **out) {
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_why why;
    HW_TRY(hw_build_why(target, query, &arena, &why));
    return hw_finish_answer(&arena, &why, sizeof why, out);
}
