/* Breadth-first search, in which the far end of a long edge waits for its turn. */
#include "graph/flow.h"

#include "base/bits.h"
#include "base/queue.h"

enum { LOOKAHEAD = 16 };

typedef struct search {
    hw_queue waiting; /* by distance */
    uint32_t *words;
    uint32_t *order, found;
    uint64_t *seen; /* a bit for each header's worth of words */
} search;

static hw_error *expand(search *self, uint32_t node, uint64_t distance) {
    uint32_t *words = self->words;
    for (uint32_t i = 0; i < words[node + HW_FLOW_DEGREE]; i++) {
        uint32_t successor = words[node + HW_FLOW_HEADER + i];
        if (hw_bit(self->seen, successor / HW_FLOW_HEADER))
            continue;
        hw_bit_set(self->seen, successor / HW_FLOW_HEADER);
        uint32_t length = words[successor];
        words[successor] = node;
        if (length > 1)
            HW_TRY(hw_queue_push(&self->waiting, distance + length, successor));
        else
            self->order[self->found++] = successor;
    }
    return NULL;
}

static void prefetch(const search *self, uint32_t next) {
    if (next + 2 * LOOKAHEAD >= self->found)
        return;
    __builtin_prefetch(self->words + self->order[next + 2 * LOOKAHEAD] + HW_FLOW_HEADER);
    const uint32_t *soon = self->words + self->order[next + LOOKAHEAD];
    for (uint32_t i = 0; i < hw_min(soon[HW_FLOW_DEGREE], 8); i++)
        __builtin_prefetch(self->words + soon[HW_FLOW_HEADER + i]);
}

hw_error *hw_flow_shortest_paths(hw_flow *flow, hw_work *work) {
    uint64_t seen_words = hw_bit_words(flow->size / HW_FLOW_HEADER);
    HW_SCOPED_REGION hw_region arrays = {0};
    HW_TRY(hw_region_allocate(work, seen_words * sizeof(uint64_t) + (uint64_t)flow->nodes * sizeof(uint32_t),
                              &arrays));
    HW_SCOPED_ARRAY search self = {.words = flow->words, .seen = arrays.bytes, .found = 1};
    self.order = (uint32_t *)(self.seen + seen_words);
    hw_bit_set(self.seen, 0);

    uint32_t next = 0;
    for (uint64_t distance = 0; next < self.found || self.waiting.count; distance++) {
        if (next == self.found)
            distance = self.waiting.at->priority;
        while (self.waiting.count && self.waiting.at->priority == distance)
            self.order[self.found++] = (uint32_t)hw_queue_pop(&self.waiting).value;
        for (uint32_t level_end = self.found; next < level_end; next++) {
            prefetch(&self, next);
            HW_TRY(expand(&self, self.order[next], distance));
        }
    }
    return NULL;
}
