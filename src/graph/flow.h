/* A rooted graph in one array, and the two trees that can be found in it.
 *
 * A node is the offset of its record: a header, then its successors. So a step along an edge costs one
 * cache miss. The root is node 0, and reaches every other. */
#ifndef HW_GRAPH_FLOW_H
#define HW_GRAPH_FLOW_H

#include "base/region.h"

enum hw_flow_field {
    HW_FLOW_ANSWER, /* the node's parent in the tree; see each function for what it holds before */
    HW_FLOW_NAME,   /* the caller's */
    HW_FLOW_DEGREE,
    HW_FLOW_HEADER
};

typedef struct hw_flow {
    uint32_t *words;
    uint32_t size, nodes;
} hw_flow;

static inline uint32_t hw_flow_next(const hw_flow *flow, uint32_t node) {
    return node + HW_FLOW_HEADER + flow->words[node + HW_FLOW_DEGREE];
}

/* Finds each node's immediate dominator. The answers start as 0, and the successors are overwritten. */
hw_error *hw_flow_dominators(hw_flow *flow, hw_work *work);

/* Finds each node's predecessor on a shortest path. An answer starts as the length of the edges into its
 * node; a node for which that exceeds 1 has only one. */
hw_error *hw_flow_shortest_paths(hw_flow *flow, hw_work *work);

#endif
