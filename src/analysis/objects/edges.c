/* An object's pointers are decoded again when they are asked for. Only those to shared objects are stored,
 * reversed. */
#include "analysis/objects/indexes.h"

hw_edge_cursor hw_edges_at(const hw_objects *self, hw_reader *reader, uint64_t place) {
    hw_edge_cursor cursor = {.objects = self};
    if (!hw_read_object(reader, place))
        return cursor;
    cursor.pointers = hw_pointers_of(reader);
    cursor.bytes = reader->scan.size;
    HW_EACH(span, &reader->scan.spans) { cursor.count += span->count; }
    const hw_marks *marks = self->tree->marks;
    size_t link = HW_COUNT_BELOW(&marks->links, place);
    for (; link < marks->links.count && marks->links.at[link].from == place; link++, cursor.count++)
        cursor.link = cursor.link ? cursor.link : &marks->links.at[link];
    return cursor;
}

bool hw_next_edge(hw_edge_cursor *cursor, hw_edge *edge) {
    if (cursor->slot == cursor->count)
        return false;
    const hw_heap *heap = &cursor->objects->target->heap;
    *edge = (hw_edge){.slot = cursor->slot++};
    uint64_t place;
    if (hw_next_pointer(&cursor->pointers, &edge->pointer)) {
        hw_lens lens = hw_lens_of(heap);
        place = hw_lens_place(&lens, heap->direct, edge->pointer);
    } else {
        place = cursor->link++->to;
        edge->pointer = hw_heap_address(heap, place);
        edge->is_link = true;
    }
    edge->to = hw_tree_object(cursor->objects->tree, place);
    return true;
}

static hw_error *number_shared(hw_objects *self) {
    const hw_marks *marks = self->tree->marks;
    uint64_t words = hw_bit_words(self->tree->count);
    hw_region_release(&self->shared_storage);
    HW_TRY(hw_region_allocate(&self->target->work, words * (sizeof(uint64_t) + sizeof(uint32_t)),
                              &self->shared_storage));
    self->shared = self->shared_storage.bytes;
    self->shared_before = (uint32_t *)(self->shared + words);
    hw_bit_cursor each = hw_bits_between(marks->shared, 0, hw_heap_words(marks));
    for (uint64_t place; hw_bit_next(&each, &place);)
        if (hw_bit(marks->marked, place))
            hw_bit_set(self->shared, hw_tree_number(self->tree, place));
    self->shared_count = (uint32_t)hw_bits_index(self->shared, words, self->shared_before);
    return NULL;
}

typedef struct reversal {
    hw_objects *objects;
    uint64_t *edges; /* by chunk: those that lead to shared objects */
} reversal;

/* Counts an edge to a shared object, or files it once there is room. */
static bool reverse_edge(hw_objects *self, uint32_t source, uint64_t place) {
    uint32_t object = hw_tree_object(self->tree, place), *items = self->referrers.item_storage.bytes;
    if (object == HW_NONE)
        return false;
    uint32_t *start = &self->referrers.starts[hw_shared_rank(self, object)];
    if (items)
        items[__atomic_sub_fetch(start, 1, __ATOMIC_RELAXED)] = source;
    else
        __atomic_add_fetch(start, 1, __ATOMIC_RELAXED);
    return true;
}

HW_INLINE uint64_t reverse_span(hw_objects *self, const hw_lens *lens, bool direct, uint32_t source,
                                hw_span span) {
    uint64_t edges = 0;
    for (uint64_t i = 0; i < span.count; i++) {
        uint64_t place = hw_lens_place(lens, direct, hw_load64(span.at + i * sizeof(uint64_t)));
        if (place < lens->places && hw_bit(self->tree->marks->shared, place))
            edges += reverse_edge(self, source, place);
    }
    return edges;
}

static hw_error *reverse_chunk(void *context, hw_chunk chunk) {
    const reversal *pass = context;
    hw_objects *self = pass->objects;
    if (self->referrers.item_storage.bytes && !pass->edges[chunk.index])
        return NULL;
    hw_reader *reader = chunk.reader;
    const hw_lens lens = hw_lens_of(reader->heap);
    hw_quick_reader quick = hw_quick_reader_of(reader);
    uint32_t object;
    uint64_t edges = 0;
    hw_tree_chunk(self->tree, chunk.index, &object);
    for (uint64_t place; hw_bit_next(&chunk.places, &place); object++) {
        hw_quick_object read = hw_read_quick_object(&quick, place);
        if (HW_LIKELY(read.type)) {
            hw_span span = {lens.bytes + place * 8 + read.type->shape.pointers_at, read.pointer_count, 0};
            edges += reverse_span(self, &lens, true, object, span);
            continue;
        }
        if (hw_read_object(reader, place))
            HW_EACH(span, &reader->scan.spans) {
                edges += reverse_span(self, &lens, reader->heap->direct, object, *span);
            }
        quick = hw_quick_reader_of(reader);
    }
    pass->edges[chunk.index] = edges;
    return NULL;
}

static hw_error *reverse_edges(reversal *pass) {
    hw_objects *self = pass->objects;
    const hw_marks *marks = self->tree->marks;
    HW_EACH(link, &marks->links) {
        uint32_t source = hw_tree_object(self->tree, link->from);
        if (source != HW_NONE && link->to < marks->heap->heap_places && hw_bit(marks->shared, link->to))
            reverse_edge(self, source, link->to);
    }
    return hw_visit_chunks(marks, reverse_chunk, pass);
}

hw_error *hw_index_referrers(hw_objects *self) {
    size_t chunks = hw_tree_chunks(self->tree);
    HW_SCOPED_MEMORY uint64_t *edges = calloc(chunks, sizeof *edges);
    if (!edges)
        return HW_NO_MEMORY;
    reversal pass = {self, edges};
    HW_TRY(number_shared(self));
    HW_TRY(hw_lists_open(self, self->shared_count, &self->referrers));
    HW_TRY(reverse_edges(&pass));
    uint64_t total = self->tree->marks->links.count;
    for (size_t chunk = 0; chunk < chunks; chunk++)
        total += edges[chunk];
    if (total > UINT32_MAX)
        return hw_fail(HW_ERROR_RESOURCES,
                       "pointers to shared objects are past the limit of 2^32 for an index");
    HW_TRY(hw_lists_make_room(self, self->shared_count, &self->referrers));
    return reverse_edges(&pass);
}
