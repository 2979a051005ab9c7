/* An open target: its image, its runtime, what is reachable, and what earlier questions computed. */
#ifndef HW_ANALYSIS_TARGET_H
#define HW_ANALYSIS_TARGET_H

#include "graph/tree.h"

struct hw_target {
    const char *name;
    hw_work work;
    hw_image image;
    hw_runtime *runtime;
    hw_heap heap;
    hw_marks marks;

    hw_tree trees[HW_TREE_KINDS];
    hw_type_names *names; /* by type; each is filled in on first use */
    hw_arena arena;
};

/* Built on first use. */
hw_error *hw_target_tree(hw_target *target, hw_tree_kind kind, hw_tree **tree);

static inline const hw_known_type *hw_target_type(const hw_target *target, uint32_t id) {
    return target->heap.types.at[id];
}

/* The strings live as long as the target. */
const hw_type_names *hw_target_names(hw_target *target, uint32_t type);

/* `root` is an index into the marks' roots, or HW_MANY_ROOTS. */
hw_root_name hw_target_root_name(hw_target *target, uint32_t root, hw_arena *arena);

#endif
