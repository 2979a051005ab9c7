/* Decodes the marked objects in address order, which streams through memory and shares out evenly
 * whatever the shape of the heap. Edges are gathered and then resolved in batches, so that the cache
 * misses of a batch overlap. */
#include "graph/sweep.h"

enum { BATCH = 256, LOOKAHEAD = 24 };

/* A target's place, or later its number; and the source's number above the slot. */
typedef struct edge {
    uint64_t target, origin;
} edge;

typedef struct sweeper {
    _Alignas(64) hw_u32s shared_edges; /* of the current chunk */
    size_t last_run;                   /* where the latest of their runs starts */
    edge batch[BATCH + HW_QUICK_WORDS + LOOKAHEAD], *end;
} sweeper;

typedef struct sweeping {
    hw_sweep *sweep;
    sweeper *workers;
    uint64_t edge_bytes;
} sweeping;

/* The parent's thread writes a label's slot, and the object's own thread its type. */
HW_INLINE void set_slot(uint32_t *labels, uint64_t object, uint8_t slot) {
    *(uint8_t *)&labels[object] = slot;
}
HW_INLINE void set_type(uint32_t *label, uint32_t type) { memcpy((uint8_t *)label + 1, &type, 3); }

/* Sets rising bits of a map whose words other threads may share, with one locked write for each word. */
typedef struct bit_writer {
    uint64_t *bits, word, pending;
} bit_writer;

HW_INLINE void flush_bits(bit_writer *writer) {
    if (writer->pending)
        __atomic_fetch_or(&writer->bits[writer->word], writer->pending, __ATOMIC_RELAXED);
    writer->pending = 0;
}

HW_INLINE void write_bit(bit_writer *writer, uint64_t bit) {
    if (bit / 64 != writer->word)
        flush_bits(writer);
    writer->word = bit / 64;
    writer->pending |= hw_bit_mask(bit);
}

static void list_shared_edges(sweeper *self, const uint64_t *rooted, const edge *edges, const edge *end) {
    uint32_t *list = self->shared_edges.at, *next = list + self->shared_edges.count,
             *run = list + self->last_run;
    uint32_t last_source = next == list ? UINT32_MAX : *run;
    for (; edges < end; edges++) {
        uint32_t source = (uint32_t)(edges->origin >> 32);
        if (edges->target == source || hw_bit(rooted, edges->target))
            continue;
        if (source != last_source) {
            run = next;
            *next++ = last_source = source;
            *next++ = 0;
        }
        *next++ = (uint32_t)edges->target;
        run[1] = (uint32_t)(next - run - 2);
    }
    self->last_run = (size_t)(run - list);
    self->shared_edges.count = (size_t)(next - list);
}

HW_OUTLINE hw_error *resolve(const hw_sweep *sweep, sweeper *self) {
    const hw_tree tree = *sweep->tree;
    const uint64_t *marked = tree.marks->marked, *shared = tree.marks->shared;
    edge *deferred = self->batch;
    for (const edge *each = self->batch, *end = self->end; each < end; each++) {
        uintptr_t soon = each[LOOKAHEAD].target / 64;
        __builtin_prefetch((const void *)((uintptr_t)marked + soon * sizeof *marked));
        __builtin_prefetch((const void *)((uintptr_t)shared + soon * sizeof *shared));
        __builtin_prefetch((const void *)((uintptr_t)tree.before + soon * sizeof *tree.before));
        uint64_t word = each->target / 64, bit = each->target % 64, origin = each->origin;
        /* The target's own bit goes to the top. */
        uint64_t up_to = marked[word] << (63 - bit);
        uint64_t target = tree.before[word] + (uint64_t)__builtin_popcountll(up_to) - 1;
        if (HW_UNLIKELY(!(up_to >> 63)))
            continue;
        if (HW_UNLIKELY(shared[word] >> bit & 1)) {
            __builtin_prefetch(&sweep->rooted[target / 64]);
            *deferred++ = (edge){target, origin};
        } else {
            tree.parents[target] = (uint32_t)(origin >> 32);
            set_slot(tree.labels, target, (uint8_t)origin);
        }
    }
    self->end = self->batch;
    if (!HW_RESERVE(&self->shared_edges, 3 * HW_COUNT(self->batch)))
        return HW_NO_MEMORY;
    list_shared_edges(self, sweep->rooted, self->batch, deferred);
    return NULL;
}

/* With no branch, since pointers to static objects come at random. */
HW_INLINE edge *gather(const hw_lens *lens, uint64_t place, uint64_t origin, edge *end) {
    *end = (edge){place, origin};
    return end + (place < lens->places);
}

static hw_error *add_edge(const hw_sweep *sweep, sweeper *self, const hw_lens *lens, uint64_t place,
                          uint64_t origin) {
    self->end = gather(lens, place, origin, self->end);
    return self->end < self->batch + BATCH ? NULL : resolve(sweep, self);
}

static hw_error *sweep_slowly(const hw_sweep *sweep, sweeper *self, hw_reader *reader, uint64_t place,
                              uint64_t object) {
    const hw_lens lens = hw_lens_of(reader->heap);
    const hw_cached_type *type = hw_read_object(reader, place);
    /* Every marked object has been decoded once, so nothing else can go wrong. */
    if (!type)
        return HW_NO_MEMORY;
    set_type(&sweep->tree->labels[object], type->id);
    /* Large objects defeat the processor's own prefetching, but pages of them tend to be laid out alike. */
    if (reader->scan.spans.count && lens.heap->direct) {
        const uint8_t *starts[] = {lens.bytes + place * 8, reader->scan.spans.at->at};
        for (size_t i = 0; i < 2 * HW_COUNT(starts); i++)
            __builtin_prefetch((const void *)((uintptr_t)starts[i / 2] + 2 * HW_PAGE + i % 2 * 64));
    }
    const bool is_regular = type->shape.size, direct = lens.heap->direct;
    HW_EACH(span, &reader->scan.spans) {
        for (uint64_t i = 0; i < span->count; i++) {
            uint64_t target = hw_lens_place(&lens, direct, hw_load64(span->at + i * sizeof target));
            HW_TRY(add_edge(sweep, self, &lens, target,
                            object << 32 | (is_regular ? hw_min(i, HW_LAST_SLOT) : HW_IRREGULAR_SLOT)));
        }
    }
    return NULL;
}

typedef struct position {
    hw_bit_cursor places;
    uint64_t object;
} position;

/* Goes on until the batch is full. Gives the place of an object that is not quick, else HW_NOWHERE. */
HW_OUTLINE uint64_t sweep_quickly(sweeper *self, const hw_reader *from, uint32_t *labels, position *at) {
    const hw_quick_reader reader = hw_quick_reader_of(from);
    const hw_lens lens = hw_lens_of(from->heap);
    hw_bit_cursor each = at->places;
    uint64_t object = at->object, place, slow = HW_NOWHERE;
    edge *end = self->end;
    for (; end < self->batch + BATCH && hw_bit_next(&each, &place); object++) {
        hw_quick_object found = hw_read_quick_object(&reader, place);
        if (HW_UNLIKELY(!found.type)) {
            slow = place;
            break;
        }
        const uint8_t *field = reader.bytes + place * 8 + found.type->shape.pointers_at;
        set_type(&labels[object], found.type->id);
        uint64_t origin = object << 32 | (found.tailed_size ? HW_IRREGULAR_SLOT : 0);
        for (uint64_t left = found.pointer_count; left; left--, field += 8, origin += !found.tailed_size)
            end = gather(&lens, hw_lens_place(&lens, true, hw_load64(field)), origin, end);
    }
    self->end = end;
    *at = (position){each, object};
    return slow;
}

static hw_error *sweep_edges(const hw_sweep *sweep, sweeper *self, hw_chunk chunk) {
    const hw_tree *tree = sweep->tree;
    const hw_marks *marks = tree->marks;
    uint32_t first, end;
    hw_tree_chunk(tree, chunk.index, &first);
    hw_tree_chunk(tree, chunk.index + 1, &end);
    for (position at = {chunk.places, first}; at.object < end;) {
        uint64_t slow = sweep_quickly(self, chunk.reader, tree->labels, &at);
        HW_TRY(slow == HW_NOWHERE ? resolve(sweep, self)
                                  : sweep_slowly(sweep, self, chunk.reader, slow, at.object++));
    }
    const hw_lens lens = hw_lens_of(marks->heap);
    for (size_t i = HW_COUNT_BELOW(&marks->links, chunk.places.next_word * 64);
         i < marks->links.count && marks->links.at[i].from < chunk.places.end_word * 64; i++) {
        hw_link link = marks->links.at[i];
        if (hw_bit(marks->marked, link.from))
            HW_TRY(add_edge(sweep, self, &lens, link.to,
                            (uint64_t)hw_tree_number(tree, link.from) << 32 | HW_UNKNOWN_SLOT));
    }
    return resolve(sweep, self);
}

static void note_shared(const hw_sweep *sweep, hw_bit_cursor chunk) {
    const hw_tree tree = *sweep->tree;
    bit_writer shared = {.bits = sweep->shared};
    for (uint64_t word = chunk.next_word; word < chunk.end_word; word++) {
        const uint64_t marked = tree.marks->marked[word], before = tree.before[word];
        for (uint64_t rest = tree.marks->shared[word] & marked; rest; rest &= rest - 1) {
            uint64_t object = before + (uint64_t)__builtin_popcountll(marked & (rest - 1) & ~rest);
            write_bit(&shared, object);
            set_slot(tree.labels, object, HW_UNKNOWN_SLOT);
        }
    }
    flush_bits(&shared);
}

static hw_error *keep_shared_edges(sweeping *state, const hw_u32s *edges, hw_edge_list *kept) {
    const hw_region *storage = &state->sweep->edge_storage;
    uint64_t bytes = edges->count * sizeof *edges->at;
    uint64_t offset = __atomic_fetch_add(&state->edge_bytes, bytes, __ATOMIC_RELAXED);
    if (offset + bytes > storage->size)
        return hw_fail(HW_ERROR_TARGET, "the heap changed while it was being read");
    if (storage->on_disk)
        HW_TRY(hw_region_prepare(storage, offset, bytes));
    kept->at = memcpy((char *)storage->bytes + offset, edges->at, bytes);
    kept->end = kept->at + edges->count;
    bit_writer nodes = {.bits = state->sweep->nodes};
    for (const uint32_t *run = kept->at; run < kept->end; run = hw_next_run(run))
        write_bit(&nodes, *run);
    flush_bits(&nodes);
    return NULL;
}

static hw_error *sweep_chunk(void *context, hw_chunk chunk) {
    sweeping *state = context;
    sweeper *self = &state->workers[chunk.worker];
    self->shared_edges.count = self->last_run = 0;
    self->end = self->batch;
    HW_TRY(sweep_edges(state->sweep, self, chunk));
    note_shared(state->sweep, chunk.places);
    return self->shared_edges.count
               ? keep_shared_edges(state, &self->shared_edges, &state->sweep->edges[chunk.index])
               : NULL;
}

/* Each shared object was reached once before its repeats. Only what gets used becomes resident. */
static hw_error *reserve_edges(hw_sweep *sweep) {
    const hw_marks *marks = sweep->tree->marks;
    uint64_t edges = marks->repeats + hw_min(marks->repeats, sweep->tree->count) + marks->links.count;
    uint64_t bytes = (edges + 2 * hw_min(edges, sweep->tree->count + marks->links.count)) * sizeof(uint32_t);
    HW_TRY(hw_region_reserve(marks->heap->work, bytes, bytes, &sweep->edge_storage));
    hw_region_expect_dense(&sweep->edge_storage, 0, sweep->edge_storage.size);
    return NULL;
}

hw_error *hw_sweep_objects(hw_sweep *sweep) {
    const hw_tree *tree = sweep->tree;
    unsigned jobs = tree->marks->heap->work->jobs;
    HW_TRY(reserve_edges(sweep));
    HW_SCOPED_MEMORY sweeper *workers = aligned_alloc(_Alignof(sweeper), jobs * sizeof *workers);
    if (!workers)
        return HW_NO_MEMORY;
    memset(workers, 0, jobs * sizeof *workers);
    hw_error *error =
        hw_visit_chunks(tree->marks, sweep_chunk, &(sweeping){.sweep = sweep, .workers = workers});
    for (unsigned worker = 0; worker < jobs; worker++)
        free(workers[worker].shared_edges.at);
    for (uint64_t word = 0; word < hw_bit_words(tree->count); word++)
        sweep->nodes[word] |= sweep->shared[word];
    return error;
}
