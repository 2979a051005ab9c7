/* The part of the graph that decides where shared objects hang: those objects, the ones that point to
 * them, and the forks above these. A chain between two of its nodes is one edge. */
#include "graph/sweep.h"

#include "graph/flow.h"

typedef struct skeleton {
    hw_sweep *sweep;
    uint32_t *parents;
    uint64_t words;    /* in a bitmap of objects */
    uint32_t *before;  /* the nodes ahead of each word of that */
    uint32_t *offsets; /* of each node's record; at first, its degree */
    uint32_t *above;   /* for each node: 1 + the index of the node that its chain hangs from, or 0 */
    hw_flow flow;
    hw_tree_kind kind;
} skeleton;

static uint32_t index_of(const skeleton *self, uint32_t object) {
    return hw_bit_rank(self->sweep->nodes, self->before, object);
}

static hw_bit_cursor all_nodes(const skeleton *self) {
    return hw_bits_between(self->sweep->nodes, 0, self->words);
}

/* Climbs from each node. Where a climb meets an earlier one, there is a fork. */
static void add_forks(const skeleton *self, uint64_t *climbed) {
    uint64_t *nodes = self->sweep->nodes;
    hw_bit_cursor each = all_nodes(self);
    for (uint64_t object; hw_bit_next(&each, &object);) {
        uint32_t ancestor = self->parents[object];
        if (ancestor & HW_ROOTED || hw_bit(climbed, object))
            continue;
        for (; !hw_bit(nodes, ancestor) && !hw_bit(climbed, ancestor); ancestor = self->parents[ancestor])
            hw_bit_set(climbed, ancestor);
        hw_bit_set(nodes, ancestor);
    }
}

static uint32_t node_above(const skeleton *self, uint32_t object, uint32_t *length) {
    for (*length = 1; !hw_bit(self->sweep->nodes, object = self->parents[object]); ++*length)
        continue;
    return object;
}

static hw_error *count_edges(void *context, size_t chunk, unsigned worker) {
    (void)worker;
    const skeleton *self = context;
    uint32_t source = 0;
    HW_EACH(entry, &self->sweep->edges[chunk]) {
        if (*entry & HW_EDGE_SOURCE)
            source = index_of(self, *entry & ~HW_EDGE_SOURCE);
        else
            self->offsets[source]++;
    }
    return NULL;
}

/* Gives the root's degree. */
static uint32_t count_chains(const skeleton *self) {
    uint32_t rooted = 0, index = 0, length;
    hw_bit_cursor each = all_nodes(self);
    for (uint64_t object; hw_bit_next(&each, &object); index++) {
        if (self->parents[object] & HW_ROOTED) {
            rooted += self->parents[object] != HW_MANY_ROOTS;
            continue;
        }
        uint32_t above = index_of(self, node_above(self, (uint32_t)object, &length));
        self->above[index] = above + 1;
        self->offsets[above]++;
    }
    return rooted;
}

static void add_successor(uint32_t *words, uint32_t node, uint32_t successor) {
    words[node + HW_FLOW_HEADER + words[node + HW_FLOW_DEGREE]++] = successor;
}

static hw_error *fill_edges(void *context, size_t chunk, unsigned worker) {
    (void)worker;
    const skeleton *self = context;
    hw_u32s *edges = &self->sweep->edges[chunk];
    /* Two loops, so that the misses of the second overlap. */
    HW_EACH(entry, edges) { *entry = (*entry & HW_EDGE_SOURCE) | index_of(self, *entry & ~HW_EDGE_SOURCE); }
    uint32_t source = 0;
    HW_EACH(entry, edges) {
        if (edges->at + edges->count - entry > 32)
            __builtin_prefetch(&self->offsets[entry[32] & ~HW_EDGE_SOURCE]);
        if (*entry & HW_EDGE_SOURCE)
            source = self->offsets[*entry & ~HW_EDGE_SOURCE];
        else
            add_successor(self->flow.words, source, self->offsets[*entry]);
    }
    free(edges->at);
    *edges = (hw_u32s){0};
    return NULL;
}

static void fill_chains(const skeleton *self) {
    uint32_t *words = self->flow.words, index = 0;
    hw_bit_cursor each = all_nodes(self);
    for (uint64_t object; hw_bit_next(&each, &object); index++) {
        uint32_t node = self->offsets[index];
        words[node + HW_FLOW_NAME] = (uint32_t)object;
        if (self->above[index]) {
            add_successor(words, self->offsets[self->above[index] - 1], node);
            if (self->kind == HW_SHORTEST_PATHS)
                node_above(self, (uint32_t)object, &words[node + HW_FLOW_ANSWER]);
        } else if (self->parents[object] != HW_MANY_ROOTS) {
            add_successor(words, 0, node);
        }
    }
}

static hw_error *build_flow(skeleton *self, hw_work *work, hw_region *storage) {
    size_t chunks = hw_tree_chunks(self->sweep->tree);
    uint32_t count = self->flow.nodes - 1;
    HW_SCOPED_REGION hw_region arrays = {0};
    HW_TRY(hw_region_allocate(work, 2 * (uint64_t)count * sizeof(uint32_t), &arrays));
    self->offsets = arrays.bytes;
    self->above = self->offsets + count;
    HW_TRY(hw_parallel(work->jobs, chunks, count_edges, self));
    uint64_t size = HW_FLOW_HEADER + (uint64_t)count_chains(self);
    for (uint32_t index = 0; index < count; index++) {
        uint32_t degree = self->offsets[index];
        self->offsets[index] = (uint32_t)size;
        size += HW_FLOW_HEADER + (uint64_t)degree;
    }
    if (size >= UINT32_MAX)
        return hw_fail(HW_ERROR_RESOURCES,
                       "the heap's shared objects and the pointers to them are past the limit of 2^32");
    HW_TRY(hw_region_allocate(work, size * sizeof(uint32_t), storage));
    self->flow.words = storage->bytes;
    self->flow.size = (uint32_t)size;
    HW_TRY(hw_parallel(work->jobs, chunks, fill_edges, self));
    fill_chains(self);
    return NULL;
}

static void take_answers(const skeleton *self) {
    const uint32_t *words = self->flow.words;
    for (uint32_t node = hw_flow_next(&self->flow, 0); node < self->flow.size;
         node = hw_flow_next(&self->flow, node)) {
        uint32_t *parent = &self->parents[words[node + HW_FLOW_NAME]], answer = words[node + HW_FLOW_ANSWER];
        if (*parent == HW_MANY_ROOTS && answer)
            *parent = words[answer + HW_FLOW_NAME];
    }
}

hw_error *hw_solve_skeleton(hw_sweep *sweep, hw_tree_kind kind) {
    hw_work *work = sweep->tree->marks->heap->work;
    skeleton self = {.sweep = sweep,
                     .parents = sweep->tree->parents,
                     .words = hw_bit_words(sweep->tree->count),
                     .kind = kind};
    HW_SCOPED_REGION hw_region scratch = {0}, storage = {0};
    HW_TRY(hw_region_allocate(work, self.words * sizeof(uint64_t), &scratch));
    add_forks(&self, scratch.bytes);
    self.before = scratch.bytes;
    self.flow.nodes = 1 + (uint32_t)hw_bits_index(sweep->nodes, self.words, self.before);
    HW_TRY(build_flow(&self, work, &storage));
    HW_TRY(kind == HW_DOMINATORS ? hw_flow_dominators(&self.flow, work)
                                 : hw_flow_shortest_paths(&self.flow, work));
    take_answers(&self);
    return NULL;
}
