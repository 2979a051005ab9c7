/* Decodes the marked objects in address order, which streams through memory and shares out evenly
 * whatever the shape of the heap. */
#include "graph/sweep.h"

#include "base/headroom.h"

#define HEADROOM_STEP (32 * HW_MIB)

typedef struct sweeping {
    hw_readers readers;
    hw_sweep *sweep;
    hw_u32s buffers[HW_MAX_JOBS];
    uint64_t edge_bytes;
} sweeping;

/* What the hot loop keeps in registers. */
typedef struct sweeper {
    hw_lens lens;
    const uint64_t *marked, *shared, *rooted;
    const uint32_t *before;
    uint32_t *parents;
    uint8_t *labels; /* the parent's thread writes the slot and the object's own the type, so by the byte */
    hw_u32s edges;
} sweeper;

HW_INLINE void add_edge(sweeper *self, uint32_t source, uint64_t place, uint8_t slot) {
    if (place >= self->lens.places || !hw_bit(self->marked, place))
        return;
    uint32_t target = hw_bit_rank(self->marked, self->before, place);
    if (!hw_bit(self->shared, place)) {
        self->parents[target] = source;
        self->labels[(size_t)target * 4] = slot;
    } else if (target != source && !hw_bit(self->rooted, target)) {
        self->edges.at[self->edges.count++] = target;
    }
}

HW_INLINE bool add_edges(sweeper *self, bool direct, bool regular, uint32_t source, hw_span span) {
    if (!HW_RESERVE(&self->edges, span.count + 1))
        return false;
    for (uint64_t i = 0; i < span.count; i++)
        add_edge(self, source, hw_lens_place(&self->lens, direct, hw_load64(span.at + i * sizeof(uint64_t))),
                 regular ? (uint8_t)hw_min(i, HW_LAST_SLOT) : HW_IRREGULAR_SLOT);
    return true;
}

/* A long array goes in parts, so that room is not made for edges that it does not have. */
HW_INLINE const hw_cached_type *sweep_object(sweeper *self, bool direct, hw_reader *reader, uint64_t place,
                                             uint32_t number) {
    const hw_cached_type *type = direct ? hw_read_regular(reader, &self->lens, place) : NULL;
    if (HW_LIKELY(type)) {
        hw_span span = {self->lens.bytes + place * 8 + type->shape.pointers_at, type->shape.pointer_count, 0};
        return add_edges(self, direct, true, number, span) ? type : NULL;
    }
    if (!(type = hw_read_object(reader, place)))
        return NULL;
    HW_EACH(span, &reader->scan.spans) {
        const uint64_t part = 4096;
        for (uint64_t done = 0; done < span->count; done += part)
            if (!add_edges(
                    self, direct, type->shape.size, number,
                    (hw_span){span->at + done * sizeof(uint64_t), hw_min(part, span->count - done), 0}))
                return NULL;
    }
    return type;
}

HW_INLINE bool sweep_places(sweeper *self, bool direct, const hw_sweep *sweep, hw_reader *reader,
                            size_t chunk) {
    const hw_marks *marks = sweep->tree->marks;
    size_t link = HW_COUNT_BELOW(&marks->links, chunk * HW_CHUNK_WORDS * 64);
    uint64_t linked = link < marks->links.count ? marks->links.at[link].from : HW_NOWHERE;
    uint32_t number;
    hw_bit_cursor each = hw_tree_chunk(sweep->tree, chunk, &number);
    for (uint64_t place; hw_bit_next(&each, &place); number++) {
        if (!HW_RESERVE(&self->edges, 1))
            return false;
        size_t first_edge = ++self->edges.count;
        const hw_cached_type *type = sweep_object(self, direct, reader, place, number);
        if (!type)
            return false;
        memcpy(self->labels + (size_t)number * 4 + 1, &type->id, 3);
        while (HW_UNLIKELY(linked <= place)) {
            if (!HW_RESERVE(&self->edges, 1))
                return false;
            if (linked == place)
                add_edge(self, number, marks->links.at[link].to, HW_UNKNOWN_SLOT);
            linked = ++link < marks->links.count ? marks->links.at[link].from : HW_NOWHERE;
        }

        bool has_edges = self->edges.count > first_edge, is_shared = hw_bit(self->shared, place);
        self->edges.at[first_edge - 1] = HW_EDGE_SOURCE | number;
        self->edges.count -= !has_edges;
        if (has_edges || is_shared)
            hw_bit_claim(sweep->nodes, number);
        if (is_shared) {
            self->labels[(size_t)number * 4] = HW_UNKNOWN_SLOT;
            if (!hw_bit(self->rooted, number))
                self->parents[number] = HW_MANY_ROOTS;
        }
    }
    return true;
}

static hw_error *keep_edges(sweeping *state, size_t chunk, const hw_u32s *edges) {
    uint64_t bytes = edges->count * sizeof *edges->at;
    uint64_t before = __atomic_fetch_add(&state->edge_bytes, bytes, __ATOMIC_RELAXED);
    hw_u32s *kept = &state->sweep->edges[chunk];
    if (!bytes)
        return NULL;
    if ((before / HEADROOM_STEP != (before + bytes) / HEADROOM_STEP && !hw_headroom_allows(HEADROOM_STEP)) ||
        !HW_RESERVE(kept, edges->count))
        return HW_NO_MEMORY;
    memcpy(kept->at, edges->at, bytes);
    kept->count = edges->count;
    return NULL;
}

static hw_error *sweep_chunk(void *context, size_t chunk, unsigned worker) {
    sweeping *state = context;
    const hw_sweep *sweep = state->sweep;
    const hw_tree *tree = sweep->tree;
    const hw_marks *marks = tree->marks;
    hw_reader *reader = &state->readers.at[worker];
    sweeper self = {hw_lens_of(marks->heap), marks->marked,         marks->shared,
                    sweep->rooted,           tree->before,          tree->parents,
                    (uint8_t *)tree->labels, state->buffers[worker]};
    self.edges.count = 0;
    bool swept = marks->heap->direct ? sweep_places(&self, true, sweep, reader, chunk)
                                     : sweep_places(&self, false, sweep, reader, chunk);
    state->buffers[worker] = self.edges;
    /* Every marked object has been decoded once, so nothing else can fail. */
    return swept && !reader->out_of_memory ? keep_edges(state, chunk, &self.edges) : HW_NO_MEMORY;
}

hw_error *hw_sweep_objects(hw_sweep *sweep) {
    hw_heap *heap = sweep->tree->marks->heap;
    sweeping state = {.sweep = sweep};
    hw_error *error = hw_readers_open(&state.readers, heap);
    if (!error)
        error = hw_parallel(heap->work->jobs, hw_tree_chunks(sweep->tree), sweep_chunk, &state);
    hw_readers_release(&state.readers);
    for (unsigned worker = 0; worker < HW_MAX_JOBS; worker++)
        free(state.buffers[worker].at);
    return error;
}
