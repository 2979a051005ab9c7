/* The part of the graph that decides where shared objects hang: those objects, the ones that point to
 * them, and the forks above these. A chain between two of its nodes is one edge. */
#include "graph/sweep.h"

#include "graph/flow.h"

enum { WORDS_PER_TASK = 1024, LOOKAHEAD = 32 };

/* The way up from a node that is not shared. */
typedef struct chain {
    uint32_t above; /* the index of the node that it hangs from */
    uint32_t length;
} chain;

typedef struct skeleton {
    hw_sweep *sweep;
    hw_work *work;
    uint32_t *parents; /* while a shared object's is sought, this holds the offset of its record */
    uint64_t words;    /* in a bitmap of objects */
    uint32_t *before;  /* the nodes ahead of each word of that */
    uint32_t *offsets; /* of each node's record; at first, its degree */
    chain *chains;
    hw_flow flow;
    bool wants_lengths;
    uint32_t *answers; /* the parents of the tree that is being solved */
} skeleton;

/* Visits the set bits of a word of a bitmap. */
#define EACH_OBJECT(object, word, bits)                                                                      \
    for (uint64_t rest = (bits), object;                                                                     \
         rest && ((object) = (word)*64 + (uint64_t)__builtin_ctzll(rest), true); rest &= rest - 1)

HW_INLINE uint32_t index_of(const skeleton *self, uint64_t object) {
    return hw_bit_rank(self->sweep->nodes, self->before, object);
}

HW_INLINE uint64_t unshared_nodes(const skeleton *self, uint64_t word) {
    return self->sweep->nodes[word] & ~self->sweep->shared[word];
}

HW_INLINE uint64_t unsolved_nodes(const skeleton *self, uint64_t word) {
    return self->sweep->shared[word] & ~self->sweep->rooted[word];
}

/* Climbs from each node. Where a climb meets an earlier one, there is a fork. */
static void add_forks(const skeleton *self, uint64_t *climbed) {
    uint64_t *nodes = self->sweep->nodes;
    for (uint64_t word = 0; word < self->words; word++) {
        EACH_OBJECT(object, word, unshared_nodes(self, word)) {
            uint32_t ancestor = self->parents[object];
            if (hw_bit(climbed, object))
                continue;
            for (; !hw_bit(nodes, ancestor) && !hw_bit(climbed, ancestor); ancestor = self->parents[ancestor])
                hw_bit_set(climbed, ancestor);
            hw_bit_set(nodes, ancestor);
        }
    }
}

static hw_error *count_edges(void *context, size_t chunk, unsigned worker) {
    (void)worker;
    const skeleton *self = context;
    const hw_edge_list edges = self->sweep->edges[chunk];
    for (const uint32_t *run = edges.at; run != edges.end; run = hw_next_run(run))
        self->offsets[index_of(self, *run)] += run[1];
    return NULL;
}

static void find_chains(const skeleton *self) {
    chain *next = self->chains;
    for (uint64_t word = 0; word < self->words; word++) {
        EACH_OBJECT(object, word, unshared_nodes(self, word)) {
            uint32_t above = self->parents[object], length = 1;
            for (; !hw_bit(self->sweep->nodes, above); length++)
                above = self->parents[above];
            *next = (chain){index_of(self, above), length};
            self->offsets[next++->above]++;
        }
    }
}

static hw_error *place_records(skeleton *self, uint64_t rooted) {
    uint64_t size = HW_FLOW_HEADER + rooted;
    for (uint32_t *offset = self->offsets, *end = offset + self->flow.nodes - 1; offset < end; offset++) {
        uint64_t degree = *offset;
        *offset = (uint32_t)size;
        size += HW_FLOW_HEADER + degree;
    }
    self->flow.size = (uint32_t)size;
    if (size >= UINT32_MAX)
        return hw_fail(HW_ERROR_RESOURCES,
                       "the heap's shared objects and the pointers to them are past the limit of 2^32");
    return NULL;
}

static hw_error *name_records(void *context, size_t task, unsigned worker) {
    (void)worker;
    const skeleton self = *(const skeleton *)context;
    for (uint64_t word = task * WORDS_PER_TASK; word < hw_min(self.words, (task + 1) * WORDS_PER_TASK);
         word++) {
        const uint32_t *offset = &self.offsets[self.before[word]];
        const uint64_t unsolved = unsolved_nodes(&self, word);
        EACH_OBJECT(object, word, self.sweep->nodes[word]) {
            self.flow.words[*offset + HW_FLOW_NAME] = (uint32_t)object;
            if (unsolved >> object % 64 & 1)
                self.parents[object] = *offset;
            offset++;
        }
    }
    return NULL;
}

static hw_error *fill_edges(void *context, size_t chunk, unsigned worker) {
    (void)worker;
    const skeleton self = *(const skeleton *)context;
    const hw_edge_list edges = self.sweep->edges[chunk];
    const uint32_t *ahead = edges.at;
    for (const uint32_t *run = edges.at; run != edges.end; run = hw_next_run(run)) {
        uint32_t *record = &self.flow.words[self.offsets[index_of(&self, *run)]];
        uint32_t *successors = record + HW_FLOW_HEADER + record[HW_FLOW_DEGREE], count = run[1];
        record[HW_FLOW_DEGREE] += count;
        /* Sources and counts get fetched too, which is quicker than telling them apart. */
        for (ahead = ahead < run ? run : ahead; ahead != edges.end && ahead - run < LOOKAHEAD; ahead++)
            __builtin_prefetch(&self.parents[*ahead]);
        for (uint32_t i = 0; i < count; i++)
            successors[i] = self.parents[run[2 + i]];
    }
    return NULL;
}

static void add_successor(uint32_t *words, uint32_t node, uint32_t successor) {
    words[node + HW_FLOW_HEADER + words[node + HW_FLOW_DEGREE]++] = successor;
}

static void fill_chains(const skeleton *self) {
    uint32_t *words = self->flow.words;
    const chain *next = self->chains;
    for (uint64_t word = 0; word < self->words; word++) {
        EACH_OBJECT(object, word, self->sweep->rooted[word]) {
            add_successor(words, 0, self->offsets[index_of(self, object)]);
        }
        EACH_OBJECT(object, word, unshared_nodes(self, word)) {
            uint32_t node = self->offsets[index_of(self, object)];
            add_successor(words, self->offsets[next->above], node);
            words[node + HW_FLOW_ANSWER] = self->wants_lengths ? next->length : 0;
            next++;
        }
    }
}

static hw_error *for_words(skeleton *self, hw_task *task) {
    return hw_parallel(self->work->jobs, self->words / WORDS_PER_TASK + 1, task, self);
}

static hw_error *build_flow(skeleton *self, hw_region *storage) {
    size_t chunks = hw_tree_chunks(self->sweep->tree);
    uint64_t count = self->flow.nodes - 1, chains = count - hw_bits_count(self->sweep->shared, self->words);
    HW_SCOPED_REGION hw_region arrays = {0};
    HW_TRY(hw_region_allocate(self->work, count * sizeof(uint32_t) + chains * sizeof(chain), &arrays));
    self->offsets = arrays.bytes;
    self->chains = (chain *)(self->offsets + count);
    HW_TRY(hw_parallel(self->work->jobs, chunks, count_edges, self));
    find_chains(self);
    HW_TRY(place_records(self, hw_bits_count(self->sweep->rooted, self->words)));
    HW_TRY(hw_region_allocate(self->work, (uint64_t)self->flow.size * sizeof(uint32_t), storage));
    self->flow.words = storage->bytes;
    HW_TRY(for_words(self, name_records));
    HW_TRY(hw_parallel(self->work->jobs, chunks, fill_edges, self));
    hw_region_release(&self->sweep->edge_storage);
    fill_chains(self);
    return NULL;
}

static hw_error *take_answers(void *context, size_t task, unsigned worker) {
    (void)worker;
    const skeleton self = *(const skeleton *)context;
    for (uint64_t word = task * WORDS_PER_TASK; word < hw_min(self.words, (task + 1) * WORDS_PER_TASK);
         word++) {
        EACH_OBJECT(object, word, unsolved_nodes(&self, word)) {
            uint32_t answer = self.flow.words[self.parents[object] + HW_FLOW_ANSWER];
            self.answers[object] = answer ? self.flow.words[answer + HW_FLOW_NAME] : HW_MANY_ROOTS;
        }
    }
    return NULL;
}

hw_error *hw_solve_skeleton(hw_sweep *sweep, uint32_t *dominators, uint32_t *predecessors) {
    skeleton self = {.sweep = sweep,
                     .work = sweep->tree->marks->heap->work,
                     .parents = sweep->tree->parents,
                     .words = hw_bit_words(sweep->tree->count),
                     .wants_lengths = predecessors};
    HW_SCOPED_REGION hw_region scratch = {0}, storage = {0};
    HW_TRY(hw_region_allocate(self.work, self.words * sizeof(uint64_t), &scratch));
    add_forks(&self, scratch.bytes);
    self.before = scratch.bytes;
    self.flow.nodes = 1 + (uint32_t)hw_bits_index(sweep->nodes, self.words, self.before);
    HW_TRY(build_flow(&self, &storage));
    if (predecessors) {
        HW_TRY(hw_flow_shortest_paths(&self.flow, self.work));
        self.answers = predecessors;
        HW_TRY(for_words(&self, take_answers));
    }
    if (!dominators)
        return NULL;
    for (uint32_t node = 0; predecessors && node < self.flow.size; node = hw_flow_next(&self.flow, node))
        self.flow.words[node + HW_FLOW_ANSWER] = 0;
    HW_TRY(hw_flow_dominators(&self.flow, self.work));
    self.answers = dominators;
    return for_words(&self, take_answers);
}
