/* Semi-NCA (Georgiadis, Tarjan and Werneck), without recursion. Below, nodes go by their depth-first
 * preorder numbers, the root's being 0. */
#include "graph/flow.h"

enum { LOOKAHEAD = 16 };

typedef struct vertex {
    uint32_t semidominator;
    uint32_t late_edges; /* where its edges from higher-numbered nodes start */
} vertex;

/* One pair of words for each node, put to three uses in turn. */
typedef union scratch {
    struct {
        uint32_t node, next_edge;
    } search; /* by depth */
    struct {
        uint32_t ancestor, lowest;
    } forest;
    struct {
        uint32_t depth, displaced;
    } path;
} scratch;

typedef struct solver {
    hw_flow *flow;
    uint32_t *node_of, *parent;
    vertex *vertices;
    scratch *scratch;
} solver;

static void prefetch_successors(const uint32_t *words, uint32_t node) {
    for (uint32_t i = 0; i < hw_min(words[node + HW_FLOW_DEGREE], 8); i++)
        __builtin_prefetch(words + words[node + HW_FLOW_HEADER + i] + 2);
}

/* Leaves each node's number as its answer, and numbers in place of its successors. */
static void number_nodes(solver *self) {
    uint32_t *words = self->flow->words, count = 1, depth = 0;
    for (uint32_t node = 0, edge = HW_FLOW_HEADER, end = hw_flow_next(self->flow, 0);;) {
        if (edge == end) {
            if (!depth--)
                return;
            if (depth >= 2 * LOOKAHEAD) {
                __builtin_prefetch(words + self->scratch[depth - 2 * LOOKAHEAD].search.next_edge);
                __builtin_prefetch(words + words[self->scratch[depth - LOOKAHEAD].search.next_edge]);
            }
            node = self->scratch[depth].search.node;
            edge = self->scratch[depth].search.next_edge;
            end = hw_flow_next(self->flow, node);
        }
        if (end - edge > LOOKAHEAD)
            __builtin_prefetch(words + words[edge + LOOKAHEAD]);
        uint32_t successor = words[edge];
        bool is_new = successor && !words[successor];
        if (is_new) {
            self->node_of[count] = successor;
            self->parent[count] = words[node];
            words[successor] = count++;
        }
        /* A tree edge is known from the parent, and 0 stands for no edge. */
        words[edge++] = is_new ? 0 : words[successor];
        if (!is_new)
            continue;
        if (edge < end)
            self->scratch[depth++].search = (__typeof__(self->scratch->search)){node, edge};
        node = successor;
        edge = node + HW_FLOW_HEADER;
        end = hw_flow_next(self->flow, node);
        prefetch_successors(words, node);
    }
}

/* An edge from a lower number offers that as a semidominator at once. The others are counted, and the
 * counts turned into ends. */
static uint32_t count_late_edges(solver *self) {
    const hw_flow *flow = self->flow;
    for (uint32_t number = 0; number < flow->nodes; number++)
        self->vertices[number].semidominator = self->parent[number];
    for (uint32_t node = 0, end; node < flow->size; node = end) {
        uint32_t source = flow->words[node];
        end = hw_flow_next(flow, node);
        for (uint32_t edge = node + HW_FLOW_HEADER; edge < end; edge++) {
            uint32_t number = flow->words[edge];
            vertex *target = &self->vertices[number];
            target->late_edges += number && source > number;
            target->semidominator = (uint32_t)hw_min(target->semidominator, source);
        }
    }
    uint32_t total = 0;
    for (uint32_t number = 0; number <= flow->nodes; number++)
        self->vertices[number].late_edges = total += self->vertices[number].late_edges;
    return total;
}

static void list_late_edges(solver *self, uint32_t *sources) {
    const hw_flow *flow = self->flow;
    for (uint32_t node = 0, end; node < flow->size; node = end) {
        uint32_t source = flow->words[node];
        end = hw_flow_next(flow, node);
        for (uint32_t edge = node + HW_FLOW_HEADER; edge < end; edge++)
            if (flow->words[edge] && source > flow->words[edge])
                sources[--self->vertices[flow->words[edge]].late_edges] = source;
    }
}

/* The lowest semidominator on the tree path from `from` up to, but without, the first number that is not
 * above `limit`. Halves the path on the way. */
static uint32_t lowest_above(scratch *nodes, uint32_t from, uint32_t limit) {
    uint32_t lowest = UINT32_MAX;
    for (; from > limit; from = nodes[from].forest.ancestor) {
        uint32_t ancestor = nodes[from].forest.ancestor;
        if (ancestor > limit) {
            nodes[from].forest.lowest =
                (uint32_t)hw_min(nodes[from].forest.lowest, nodes[ancestor].forest.lowest);
            nodes[from].forest.ancestor = nodes[ancestor].forest.ancestor;
        }
        lowest = (uint32_t)hw_min(lowest, nodes[from].forest.lowest);
    }
    return lowest;
}

static void find_semidominators(solver *self, const uint32_t *sources) {
    for (uint32_t number = self->flow->nodes - 1; number; number--) {
        vertex *target = &self->vertices[number];
        for (uint32_t edge = target[1].late_edges; edge-- > target->late_edges;) {
            if (edge >= 2 * LOOKAHEAD) {
                __builtin_prefetch(&self->scratch[sources[edge - 2 * LOOKAHEAD]]);
                uint32_t soon = sources[edge - LOOKAHEAD];
                if (soon > number)
                    __builtin_prefetch(&self->scratch[self->scratch[soon].forest.ancestor]);
            }
            target->semidominator =
                (uint32_t)hw_min(target->semidominator, lowest_above(self->scratch, sources[edge], number));
        }
        self->scratch[number].forest.ancestor = self->parent[number];
        self->scratch[number].forest.lowest = target->semidominator;
    }
}

/* A node's dominator is the deepest of its parent's dominators that is not below its semidominator.
 * Walking up to it is quadratic on two lists of the same elements, so the current node's dominators are
 * kept in an array, to search. That array borrows the vertices' second words. */
static void find_dominators(solver *self) {
    vertex *path = self->vertices;
    scratch *nodes = self->scratch;
    path[0].late_edges = nodes[0].path.depth = 0;
    for (uint32_t number = 1; number < self->flow->nodes; number++) {
        uint32_t parent = self->parent[number], semidominator = self->vertices[number].semidominator;
        for (uint32_t left = number - 1; left != parent; left = self->parent[left])
            path[nodes[left].path.depth].late_edges = nodes[left].path.displaced;

        uint32_t low = semidominator == parent ? nodes[parent].path.depth : 0;
        for (uint32_t high = nodes[parent].path.depth; low < high;) {
            uint32_t middle = high - (high - low) / 2;
            if (path[middle].late_edges <= semidominator)
                low = middle;
            else
                high = middle - 1;
        }
        if (number + LOOKAHEAD < self->flow->nodes)
            __builtin_prefetch(self->flow->words + self->node_of[number + LOOKAHEAD], 1);
        self->flow->words[self->node_of[number]] = self->node_of[path[low].late_edges];
        nodes[number].path.depth = low + 1;
        nodes[number].path.displaced = path[low + 1].late_edges;
        path[low + 1].late_edges = number;
    }
}

hw_error *hw_flow_dominators(hw_flow *flow, hw_work *work) {
    uint64_t count = (uint64_t)flow->nodes + 1;
    HW_SCOPED_REGION hw_region arrays = {0}, sources = {0};
    HW_TRY(
        hw_region_allocate(work, count * (sizeof(vertex) + sizeof(scratch) + 2 * sizeof(uint32_t)), &arrays));
    solver self = {.flow = flow, .vertices = arrays.bytes};
    self.scratch = (scratch *)(self.vertices + count);
    self.node_of = (uint32_t *)(self.scratch + count);
    self.parent = self.node_of + count;

    number_nodes(&self);
    HW_TRY(hw_region_allocate(work, (uint64_t)count_late_edges(&self) * sizeof(uint32_t), &sources));
    list_late_edges(&self, sources.bytes);
    find_semidominators(&self, sources.bytes);
    find_dominators(&self);
    return NULL;
}
