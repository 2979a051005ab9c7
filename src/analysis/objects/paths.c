/* The groups of the shortest paths are made once, and serve any selection. */
#include "analysis/objects/indexes.h"

#include "analysis/why/why.h"

void hw_release_paths(hw_objects *self) {
    self->paths.is_labelled = false; /* the labels go too */
    hw_groups_release(&self->paths);
    hw_tree_release(&self->shortest);
    hw_map_clear(&self->shortcuts);
    hw_region_release(&self->depth_storage);
}

static hw_ancestry ancestry_of(hw_objects *self) { return (hw_ancestry){self->depths, &self->shortcuts}; }

/* The tree stays grouped, so it is taken from the target, which can build another. */
hw_error *hw_index_paths(hw_objects *self) {
    hw_target *target = self->target;
    hw_tree *shortest;
    hw_release_paths(self);
    HW_TRY(hw_target_tree(target, HW_SHORTEST_PATHS, &shortest));
    self->shortest = *shortest;
    *shortest = (hw_tree){0};
    HW_TRY(hw_region_allocate(&target->work, (self->tree->count + 1ULL) * sizeof(uint32_t),
                              &self->depth_storage));
    self->depths = self->depth_storage.bytes;
    HW_TRY(hw_group_objects(target, &self->shortest, &(hw_grouping){.depths = self->depths}, &self->paths));
    return hw_find_shortcuts(&self->paths, ancestry_of(self));
}

hw_error *hw_object_path(hw_objects *self, uint32_t object, hw_arena *arena, hw_path *path) {
    return hw_climb(&self->paths, ancestry_of(self), object, arena, path);
}

/* The groups were made with no selection, so one object is described as a cohort of its own. */
static hw_error *single_out(hw_objects *self, uint64_t place, hw_cohort *cohort) {
    uint32_t object = hw_tree_number(self->tree, place);
    *cohort = *hw_cohort_of(&self->paths, object);
    cohort->label = hw_label_type(cohort->label) << 8 | HW_SPARE_SLOT;
    cohort->example = object;
    cohort->amount = (hw_amount){1, hw_object_bytes(self, self->readers.at, object)};
    return self->readers.at->out_of_memory ? HW_NO_MEMORY : NULL;
}

hw_error *hw_ask_paths(hw_objects *self, const hw_why_query *query, hw_why **out) {
    HW_SCOPED(hw_selection_release) hw_selection selection = {0};
    HW_TRY(hw_select(self->target, query->what, &selection));
    HW_TRY(hw_objects_need(self, HW_WITH_PATHS));
    if (!HW_RESERVE(&self->paths.cohorts, selection.places.count))
        return HW_NO_MEMORY;
    hw_groups groups = self->paths;
    groups.selection = &selection;
    HW_EACH(place, &selection.places) {
        HW_TRY(single_out(self, *place, &groups.cohorts.at[groups.cohorts.count++]));
    }
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_why why;
    HW_TRY(hw_build_paths(&groups, ancestry_of(self), query, &arena, &why));
    return hw_finish_answer(&arena, &why, sizeof why, out);
}
