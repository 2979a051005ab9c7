/* The two halves of building a tree. */
#ifndef HW_GRAPH_SWEEP_H
#define HW_GRAPH_SWEEP_H

#include "graph/tree.h"

#define HW_EDGE_SOURCE 0x80000000U

typedef struct hw_sweep {
    hw_tree *tree;
    uint64_t *rooted; /* a bit for each object that a root holds */
    uint64_t *nodes;  /* for each that is shared, or points to a shared one that is not rooted */
    /* For each chunk, those edges: a source's number with HW_EDGE_SOURCE, then its targets' numbers. */
    hw_u32s *edges;
} hw_sweep;

/* sweep.c: sets every label, and every parent but those of shared objects, which become HW_MANY_ROOTS
 * unless they are rooted. */
hw_error *hw_sweep_objects(hw_sweep *sweep);

/* skeleton.c: sets the remaining parents. */
hw_error *hw_solve_skeleton(hw_sweep *sweep, hw_tree_kind kind);

#endif
