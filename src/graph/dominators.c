/* Semi-NCA (Georgiadis, Tarjan and Werneck), without recursion. Below, nodes go by their depth-first
 * preorder numbers, the root's being 0. */
#include "graph/flow.h"

enum { LOOKAHEAD = 16, FLATTENED_BLOCK = 1 << 15 };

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
    uint32_t *sources; /* of the edges from higher numbers, by target */
    unsigned shares;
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

/* Each thread looks at every edge, and takes those into its own share of the nodes. */
typedef void edge_visitor(const solver *self, uint32_t source, uint32_t target);

HW_INLINE void visit_edges(const solver *self, size_t share, edge_visitor *visit) {
    const hw_flow *flow = self->flow;
    uint32_t first = 1 + (uint32_t)((flow->nodes - 1) * share / self->shares);
    uint32_t count = 1 + (uint32_t)((flow->nodes - 1) * (share + 1) / self->shares) - first;
    struct {
        uint32_t source, target;
    } batch[4 * LOOKAHEAD] = {0};
    size_t batched = 0;
    for (uint32_t node = 0, end; node < flow->size; node = end) {
        end = hw_flow_next(flow, node);
        for (uint32_t edge = node + HW_FLOW_HEADER; edge < end; edge++) {
            batch[batched].source = flow->words[node];
            batch[batched].target = flow->words[edge];
            batched += flow->words[edge] - first < count;
            if (batched < HW_COUNT(batch))
                continue;
            for (size_t i = 0; i < batched; i++)
                __builtin_prefetch(&self->vertices[batch[i].target], 1);
            while (batched--)
                visit(self, batch[batched].source, batch[batched].target);
            batched = 0;
        }
    }
    while (batched--)
        visit(self, batch[batched].source, batch[batched].target);
}

/* An edge from a lower number offers that as a semidominator at once. The others are for later. */
HW_INLINE void count_edge(const solver *self, uint32_t source, uint32_t target) {
    vertex *to = &self->vertices[target];
    to->late_edges += source > target;
    to->semidominator = (uint32_t)hw_min(to->semidominator, source);
}

HW_INLINE void list_edge(const solver *self, uint32_t source, uint32_t target) {
    if (source > target)
        self->sources[--self->vertices[target].late_edges] = source;
}

static hw_error *count_edges(void *context, size_t share, unsigned worker) {
    (void)worker;
    visit_edges(context, share, count_edge);
    return NULL;
}

static hw_error *list_edges(void *context, size_t share, unsigned worker) {
    (void)worker;
    visit_edges(context, share, list_edge);
    return NULL;
}

static hw_error *sort_late_edges(solver *self, hw_work *work, hw_region *sources) {
    uint32_t nodes = self->flow->nodes, total = 0;
    /* Sharing out pays only where the nodes do not fit in the cache. */
    self->shares = nodes < 1 << 20 ? 1 : (unsigned)hw_min(work->jobs, 4);
    for (uint32_t number = 0; number < nodes; number++)
        self->vertices[number].semidominator = self->parent[number];
    HW_TRY(hw_parallel(self->shares, self->shares, count_edges, self));
    for (uint32_t number = 0; number <= nodes; number++)
        self->vertices[number].late_edges = total += self->vertices[number].late_edges;
    HW_TRY(hw_region_allocate(work, (uint64_t)total * sizeof(uint32_t), sources));
    self->sources = sources->bytes;
    return hw_parallel(self->shares, self->shares, list_edges, self);
}

static void skip_ancestor(scratch *nodes, uint32_t number, uint32_t limit) {
    uint32_t ancestor = nodes[number].forest.ancestor;
    if (ancestor <= limit)
        return;
    nodes[number].forest.lowest =
        (uint32_t)hw_min(nodes[number].forest.lowest, nodes[ancestor].forest.lowest);
    nodes[number].forest.ancestor = nodes[ancestor].forest.ancestor;
}

/* The lowest semidominator on the tree path from `from` up to, but without, the first number that is not
 * above `limit`. Halves the path on the way. */
static uint32_t lowest_above(scratch *nodes, uint32_t from, uint32_t limit) {
    uint32_t lowest = UINT32_MAX;
    for (; from > limit; from = nodes[from].forest.ancestor) {
        skip_ancestor(nodes, from, limit);
        lowest = (uint32_t)hw_min(lowest, nodes[from].forest.lowest);
    }
    return lowest;
}

/* Points each node of a finished block at its first ancestor ahead of the block. There are few of those, so
 * later searches go through nodes that are in the cache. */
static void flatten(scratch *nodes, uint32_t first, uint32_t end) {
    for (uint32_t number = first; number < end; number++)
        skip_ancestor(nodes, number, first - 1);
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
        if (!(number % FLATTENED_BLOCK))
            flatten(self->scratch, number,
                    (uint32_t)hw_min(self->flow->nodes, (uint64_t)number + FLATTENED_BLOCK));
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
    HW_TRY(sort_late_edges(&self, work, &sources));
    find_semidominators(&self, self.sources);
    find_dominators(&self);
    return NULL;
}
