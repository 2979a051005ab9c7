/* The two halves of building a tree. */
#ifndef HW_GRAPH_SWEEP_H
#define HW_GRAPH_SWEEP_H

#include "graph/tree.h"

/* The edges that lead from one chunk's objects to shared ones that no root holds. They come in runs: a
 * source's number, a count, and that many targets' numbers. */
typedef struct hw_edge_list {
    const uint32_t *at, *end;
} hw_edge_list;

static inline const uint32_t *hw_next_run(const uint32_t *run) { return run + 2 + run[1]; }

typedef struct hw_sweep {
    hw_tree *tree;
    uint64_t *rooted;    /* a bit for each object that a root holds */
    uint64_t *shared;    /* for each that is shared or rooted */
    uint64_t *nodes;     /* for each of those, and each source of an edge below */
    hw_edge_list *edges; /* by chunk */
    hw_region edge_storage;
} hw_sweep;

/* sweep.c: sets every label, and the parent of every object that is not shared. */
hw_error *hw_sweep_objects(hw_sweep *sweep);

/* skeleton.c: sets the remaining parents in each of these that is not NULL. The first of those is the
 * swept tree's, and a second starts as a copy of it. */
hw_error *hw_solve_skeleton(hw_sweep *sweep, uint32_t *dominators, uint32_t *predecessors);

#endif
