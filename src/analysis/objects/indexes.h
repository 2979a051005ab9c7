/* How the parts of hw_objects are built. Each may be tried again after a failure. */
#ifndef HW_ANALYSIS_OBJECTS_INDEXES_H
#define HW_ANALYSIS_OBJECTS_INDEXES_H

#include "analysis/objects/objects.h"

/* lists.c: lists are made by counting into `starts`, turning the counts into ends, and filling backwards. */
hw_error *hw_lists_open(hw_objects *self, size_t keys, hw_lists *lists);
hw_error *hw_lists_make_room(hw_objects *self, size_t keys, hw_lists *lists);
void hw_lists_release(hw_lists *lists);

hw_error *hw_index_dominated(hw_objects *self);
hw_error *hw_index_instances(hw_objects *self);
hw_error *hw_index_champions(hw_objects *self);

/* edges.c */
hw_error *hw_index_referrers(hw_objects *self);

/* paths.c */
hw_error *hw_index_paths(hw_objects *self);
void hw_release_paths(hw_objects *self);

#endif
