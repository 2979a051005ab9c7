/* An open target: its image, its runtime, what is reachable, and what earlier questions computed. */
#ifndef HW_ANALYSIS_TARGET_H
#define HW_ANALYSIS_TARGET_H

#include "graph/tree.h"

struct hw_target {
    const char *name;
    hw_work work;
    hw_image image;
    hw_ranges in_use; /* of a core, which holds much else */
    hw_runtime *runtime;
    hw_roots given_roots; /* in place of the runtime's */
    bool all;             /* those are all the objects there are */
    hw_heap heap;
    hw_marks marks;

    hw_tree trees[HW_TREE_KINDS];
    struct hw_groups *holders; /* see hw_target_holders */
    hw_type_names *names;      /* by type; each is filled in on first use */
    hw_arena arena;
};

/* Finds the modules, symbols and runtime of a process, which must outlive its use. Nothing is paused. */
hw_error *hw_target_attach(hw_target *target, const hw_process *process, const hw_options *options);

/* For opening: drops the image and all that came of it; opens the runtime and marks what is reachable. */
void hw_target_empty(hw_target *target);
hw_error *hw_target_trace(hw_target *target, const hw_options *options);

/* Fails, saying why, if the runtime has no heap that can be traced. The heap and the marks are then empty. */
hw_error *hw_target_traced(const hw_target *target);

/* These fail likewise: unless the target was opened with its values, and unless its stacks can be read. */
hw_error *hw_target_has_values(const hw_target *target);
hw_error *hw_target_has_stacks(const hw_target *target);

/* Built on first use. */
hw_error *hw_target_tree(hw_target *target, hw_tree_kind kind, hw_tree **tree);

/* For one who will need both trees, which are quicker to build together. */
hw_error *hw_target_prepare_trees(hw_target *target);

static inline const hw_known_type *hw_target_type(const hw_target *target, uint32_t id) {
    return target->heap.types.at[id];
}

/* The strings live as long as the target. */
const hw_type_names *hw_target_names(hw_target *target, uint32_t type);

/* `root` is an index into the marks' roots, or HW_MANY_ROOTS. */
const char *hw_target_root_kind(const hw_target *target, uint32_t root);
hw_root_name hw_target_root_name(hw_target *target, uint32_t root, hw_arena *arena);

#endif
