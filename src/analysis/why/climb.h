/* From an object up to its root. A path of 10^8 cells is mostly one repeat, and shortcuts skip that. */
#ifndef HW_ANALYSIS_WHY_CLIMB_H
#define HW_ANALYSIS_WHY_CLIMB_H

#include "analysis/groups/groups.h"
#include "heapwright/why.h"

/* For groups of the shortest paths. */
typedef struct hw_ancestry {
    const uint32_t *depths; /* may be NULL */
    hw_map *shortcuts;      /* may be NULL; needs depths. Climbs add to it. */
} hw_ancestry;

/* Finds the shortcuts above each cohort's example. */
hw_error *hw_find_shortcuts(const hw_groups *groups, hw_ancestry ancestry);

/* Sets all but the path's matches. */
hw_error *hw_climb(const hw_groups *groups, hw_ancestry ancestry, uint32_t object, hw_arena *arena,
                   hw_path *path);

#endif
