/* Decodes the marked objects in address order, which streams through memory and shares out evenly
 * whatever the shape of the heap. Edges are gathered and then resolved in batches, so that the cache
 * misses of a batch overlap. */
#include "graph/sweep.h"

#include "base/headroom.h"

#define HEADROOM_STEP (32 * HW_MIB)
enum { BATCH = 128 };

typedef struct edge {
    uint64_t place;
    uint32_t source, slot;
} edge;

typedef struct sweeper {
    hw_reader reader;
    const hw_sweep *sweep;
    hw_u32s shared_edges; /* of the current chunk */
    uint32_t last_source;
    edge batch[BATCH + HW_QUICK_WORDS];
} sweeper;

typedef struct sweeping {
    sweeper *workers;
    uint64_t edge_bytes;
} sweeping;

/* The parent's thread writes a label's slot, and the object's own thread its type. */
HW_INLINE void set_slot(uint32_t *labels, uint32_t object, uint32_t slot) {
    *(uint8_t *)&labels[object] = (uint8_t)slot;
}
HW_INLINE void set_type(uint32_t *labels, uint32_t object, uint32_t type) {
    memcpy((uint8_t *)&labels[object] + 1, &type, 3);
}

static void add_shared_edge(sweeper *self, uint32_t source, uint32_t target) {
    hw_u32s *edges = &self->shared_edges;
    if (target == source || hw_bit(self->sweep->rooted, target))
        return;
    if (source != self->last_source) {
        edges->at[edges->count++] = HW_EDGE_SOURCE | (self->last_source = source);
        hw_bit_claim(self->sweep->nodes, source);
    }
    edges->at[edges->count++] = target;
}

/* Gives the emptied batch. */
static edge *resolve(sweeper *self, const edge *end) {
    const hw_tree tree = *self->sweep->tree;
    const uint64_t *marked = tree.marks->marked, *shared = tree.marks->shared;
    edge *deferred = self->batch;
    for (const edge *each = self->batch; each < end; each++) {
        uint64_t word = marked[each->place / 64], bit = hw_bit_mask(each->place);
        uint32_t target = tree.before[each->place / 64] + (uint32_t)__builtin_popcountll(word & (bit - 1));
        if (HW_UNLIKELY(!(word & bit)))
            continue;
        if (shared[each->place / 64] & bit) {
            __builtin_prefetch(&self->sweep->rooted[target / 64]);
            *deferred++ = (edge){target, each->source, 0};
        } else {
            tree.parents[target] = each->source;
            set_slot(tree.labels, target, each->slot);
        }
    }
    self->reader.out_of_memory |= !HW_RESERVE(&self->shared_edges, 2 * HW_COUNT(self->batch));
    for (const edge *each = self->batch; each < deferred && !self->reader.out_of_memory; each++)
        add_shared_edge(self, each->source, (uint32_t)each->place);
    return self->batch;
}

HW_INLINE edge *gather(const hw_lens *lens, const hw_tree *tree, const hw_marks *marks, edge found,
                       edge *end) {
    if (found.place >= lens->places)
        return end;
    __builtin_prefetch(&marks->marked[found.place / 64]);
    __builtin_prefetch(&marks->shared[found.place / 64]);
    __builtin_prefetch(&tree->before[found.place / 64]);
    *end = found;
    return end + 1;
}

static edge *sweep_slowly(sweeper *self, uint64_t place, uint32_t object, edge *end) {
    const hw_tree *tree = self->sweep->tree;
    const hw_lens lens = hw_lens_of(self->reader.heap);
    const hw_cached_type *type = hw_read_object(&self->reader, place);
    /* Every marked object has been decoded once, so nothing else can go wrong. */
    self->reader.out_of_memory |= !type;
    if (!type)
        return end;
    set_type(tree->labels, object, type->id);
    /* Large objects defeat the processor's own prefetching, but pages of them tend to be laid out alike. */
    if (self->reader.scan.spans.count && lens.heap->direct) {
        const uint8_t *starts[] = {lens.bytes + place * 8, self->reader.scan.spans.at->at};
        for (size_t i = 0; i < 2 * HW_COUNT(starts); i++)
            __builtin_prefetch((const void *)((uintptr_t)starts[i / 2] + 2 * HW_PAGE + i % 2 * 64));
    }
    HW_EACH(span, &self->reader.scan.spans) {
        for (uint64_t i = 0; i < span->count; i++) {
            uint64_t target =
                hw_lens_place(&lens, lens.heap->direct, hw_load64(span->at + i * sizeof target));
            uint32_t slot = type->shape.size ? (uint32_t)hw_min(i, HW_LAST_SLOT) : HW_IRREGULAR_SLOT;
            end = gather(&lens, tree, tree->marks, (edge){target, object, slot}, end);
            end = end < self->batch + BATCH ? end : resolve(self, end);
        }
    }
    return end;
}

/* Sweeps the places that `each` gives, up to and with `last`. */
static edge *sweep_until(sweeper *self, hw_bit_cursor *cursor, uint32_t *next_object, uint64_t last,
                         edge *end) {
    const hw_tree tree = *self->sweep->tree;
    const hw_marks marks = {.marked = tree.marks->marked, .shared = tree.marks->shared};
    const hw_lens lens = hw_lens_of(self->reader.heap);
    const bool direct = lens.heap->direct;
    hw_quick_reader reader = hw_quick_reader_of(&self->reader);
    hw_bit_cursor each = *cursor;
    uint32_t object = *next_object;
    for (uint64_t place = HW_NOWHERE - 1; place != last && hw_bit_next(&each, &place); object++) {
        const hw_cached_type *type = direct ? hw_read_quickly(&reader, &lens, place) : NULL;
        if (HW_UNLIKELY(!type)) {
            end = sweep_slowly(self, place, object, end);
            reader = hw_quick_reader_of(&self->reader);
            continue;
        }
        const uint8_t *pointers = lens.bytes + place * 8 + type->shape.pointers_at;
        for (uint32_t slot = 0, count = type->shape.pointer_count; slot < count; slot++)
            end = gather(
                &lens, &tree, &marks,
                (edge){hw_lens_place(&lens, true, hw_load64(pointers + slot * sizeof place)), object, slot},
                end);
        set_type(tree.labels, object, type->id);
        if (HW_UNLIKELY(end >= self->batch + BATCH))
            end = resolve(self, end);
    }
    *cursor = each;
    *next_object = object;
    return end;
}

static void sweep_edges(sweeper *self, size_t chunk) {
    const hw_tree *tree = self->sweep->tree;
    const hw_marks *marks = tree->marks;
    const hw_lens lens = hw_lens_of(marks->heap);
    uint32_t object;
    hw_bit_cursor each = hw_tree_chunk(tree, chunk, &object);
    edge *end = self->batch;
    /* An object's links must follow its other edges at once. */
    size_t link = HW_COUNT_BELOW(&marks->links, each.next_word * 64);
    for (uint64_t swept = HW_NOWHERE;
         link < marks->links.count && marks->links.at[link].from < each.end_word * 64; link++) {
        hw_link next = marks->links.at[link];
        if (!hw_bit(marks->marked, next.from))
            continue;
        if (next.from != swept)
            end = sweep_until(self, &each, &object, swept = next.from, end);
        end = gather(&lens, tree, marks, (edge){next.to, object - 1, HW_UNKNOWN_SLOT}, end);
        end = end < self->batch + BATCH ? end : resolve(self, end);
    }
    resolve(self, sweep_until(self, &each, &object, HW_NOWHERE, end));
}

static void sweep_shared(const hw_sweep *sweep, size_t chunk) {
    const hw_tree *tree = sweep->tree;
    uint32_t object;
    hw_bit_cursor each = hw_tree_chunk(tree, chunk, &object);
    each.bits = tree->marks->shared;
    for (uint64_t place; hw_bit_next(&each, &place);) {
        if (!hw_bit(tree->marks->marked, place))
            continue;
        object = hw_tree_number(tree, place);
        hw_bit_claim(sweep->nodes, object);
        set_slot(tree->labels, object, HW_UNKNOWN_SLOT);
        if (!hw_bit(sweep->rooted, object))
            tree->parents[object] = HW_MANY_ROOTS;
    }
}

static hw_error *sweep_chunk(void *context, size_t chunk, unsigned worker) {
    sweeping *state = context;
    sweeper *self = &state->workers[worker];
    self->shared_edges.count = 0;
    sweep_edges(self, chunk);
    sweep_shared(self->sweep, chunk);

    hw_u32s *kept = &self->sweep->edges[chunk];
    uint64_t bytes = self->shared_edges.count * sizeof *kept->at;
    uint64_t before = __atomic_fetch_add(&state->edge_bytes, bytes, __ATOMIC_RELAXED);
    bool has_room =
        before / HEADROOM_STEP == (before + bytes) / HEADROOM_STEP || hw_headroom_allows(HEADROOM_STEP);
    if (self->reader.out_of_memory || !has_room || !HW_RESERVE(kept, self->shared_edges.count))
        return HW_NO_MEMORY;
    if (bytes)
        memcpy(kept->at, self->shared_edges.at, bytes);
    kept->count = self->shared_edges.count;
    return NULL;
}

hw_error *hw_sweep_objects(hw_sweep *sweep) {
    hw_heap *heap = sweep->tree->marks->heap;
    unsigned jobs = heap->work->jobs;
    HW_SCOPED_MEMORY sweeper *workers = aligned_alloc(_Alignof(sweeper), jobs * sizeof *workers);
    if (!workers)
        return HW_NO_MEMORY;
    hw_error *error = NULL;
    for (sweeper *worker = workers; worker < workers + jobs; worker++) {
        *worker = (sweeper){.reader.heap = heap, .sweep = sweep, .last_source = UINT32_MAX};
        error = error ? error : hw_reader_reset(&worker->reader);
    }
    if (!error)
        error = hw_parallel(jobs, hw_tree_chunks(sweep->tree), sweep_chunk, &(sweeping){.workers = workers});
    for (sweeper *worker = workers; worker < workers + jobs; worker++) {
        hw_reader_release(&worker->reader);
        free(worker->shared_edges.at);
    }
    return error;
}
