#include "analysis/value/outermost.h"

#include "base/queue.h"
#include "graph/visit.h"

typedef struct search {
    const bool *types;
    hw_reader reader;
    hw_region storage;
    /* Bitmaps of places. An indirection joins two matches as if the one pointed to the other. */
    uint64_t *matches;
    uint64_t *passable; /* matches and indirections, until they have been weighed */
    uint64_t *inner;    /* those of them that a match leads to */
    uint64_t words, match_count;
    hw_u64s waiting, ring_heads;
    hw_queue heaviest; /* bytes, and the place's complement so that ties go to the lowest address */
    uint64_t limit, outermost;
} search;

static void release_search(search *self) {
    hw_reader_release(&self->reader);
    hw_region_release(&self->storage);
    free(self->waiting.at);
    free(self->ring_heads.at);
    free(self->heaviest.at);
}

/* Each chunk has its own words of the bitmaps. */
static hw_error *classify(void *context, hw_chunk chunk) {
    search *self = context;
    uint64_t count = 0;
    for (uint64_t place, size; hw_bit_next(&chunk.places, &place);) {
        const hw_cached_type *type = hw_read_type(chunk.reader, place, &size);
        if (!type || !(self->types[type->id] || type->type->role == HW_ROLE_INDIRECTION))
            continue;
        hw_bit_set(self->passable, place);
        if (self->types[type->id]) {
            hw_bit_set(self->matches, place);
            count++;
        }
    }
    __atomic_fetch_add(&self->match_count, count, __ATOMIC_RELAXED);
    return NULL;
}

/* Leaves the object in the reader, and appends the passable ones that it points to. */
static hw_error *list_referents(const search *self, hw_reader *reader, uint64_t place, hw_u64s *referents) {
    const hw_heap *heap = reader->heap;
    hw_lens lens = hw_lens_of(heap);
    if (!hw_read_object(reader, place))
        return NULL;
    hw_pointer_cursor each = hw_pointers_of(reader);
    for (uint64_t pointer; hw_next_pointer(&each, &pointer);) {
        uint64_t next = hw_lens_place(&lens, heap->direct, pointer);
        if (next < lens.places && hw_bit(self->passable, next))
            HW_TRY(HW_APPEND(referents, next));
    }
    return NULL;
}

static hw_error *mark_inner(void *context, hw_chunk chunk) {
    search *self = context;
    HW_SCOPED_ARRAY hw_u64s waiting = {0};
    chunk.places.bits = self->matches;
    for (uint64_t place; hw_bit_next(&chunk.places, &place);) {
        HW_TRY(list_referents(self, chunk.reader, place, &waiting));
        while (waiting.count) {
            uint64_t next = waiting.at[--waiting.count];
            if (hw_bit_claim(self->inner, next) && !hw_bit(self->matches, next))
                HW_TRY(list_referents(self, chunk.reader, next, &waiting));
        }
    }
    return NULL;
}

/* Takes out of `bits` all that can be reached from `head` within them, and adds up its bytes. */
static hw_error *flood(search *self, uint64_t head, uint64_t *bits, uint64_t *bytes) {
    *bytes = 0;
    HW_TRY(HW_APPEND(&self->waiting, head));
    while (self->waiting.count) {
        uint64_t place = self->waiting.at[--self->waiting.count];
        if (!hw_bit(bits, place))
            continue;
        bits[place / 64] &= ~hw_bit_mask(place);
        HW_TRY(list_referents(self, &self->reader, place, &self->waiting));
        *bytes += self->reader.scan.size;
    }
    return NULL;
}

static hw_error *weigh(search *self, uint64_t head) {
    uint64_t bytes;
    HW_TRY(flood(self, head, self->passable, &bytes));
    self->outermost++;
    if (self->heaviest.count == self->limit && bytes <= self->heaviest.at->priority)
        return NULL;
    if (self->heaviest.count == self->limit)
        hw_queue_pop(&self->heaviest);
    return hw_queue_push(&self->heaviest, bytes, ~head);
}

static hw_error *weigh_heads(search *self) {
    hw_bit_cursor each = hw_bits_between(self->matches, 0, self->words);
    for (uint64_t place; hw_bit_next(&each, &place);)
        if (!hw_bit(self->inner, place))
            HW_TRY(weigh(self, place));
    return NULL;
}

/* What is left lies on rings or hangs from them. Flood it from anywhere: no start is reached from an earlier
 * one. So, taken from the last, each that is still unweighed is on a ring that nothing else leads to. */
static hw_error *weigh_rings(search *self) {
    hw_bit_cursor each = hw_bits_between(self->matches, 0, self->words);
    for (uint64_t place, bytes; hw_bit_next(&each, &place);) {
        if (!hw_bit(self->passable, place) || !hw_bit(self->inner, place))
            continue;
        HW_TRY(HW_APPEND(&self->ring_heads, place));
        HW_TRY(flood(self, place, self->inner, &bytes));
    }
    for (size_t i = self->ring_heads.count; i--;)
        if (hw_bit(self->passable, self->ring_heads.at[i]))
            HW_TRY(weigh(self, self->ring_heads.at[i]));
    return NULL;
}

hw_error *hw_find_outermost(hw_target *target, const bool *types, uint64_t limit, hw_show *show,
                            hw_u64s *addresses) {
    HW_SCOPED(release_search)
    search self = {
        .types = types, .reader.heap = &target->heap, .words = hw_heap_words(&target->marks), .limit = limit};
    HW_TRY(hw_reader_reset(&self.reader));
    HW_TRY(hw_region_allocate(&target->work, 3 * self.words * sizeof(uint64_t), &self.storage));
    self.matches = self.storage.bytes;
    self.passable = self.matches + self.words;
    self.inner = self.passable + self.words;
    HW_TRY(hw_visit_chunks(&target->marks, classify, &self));
    HW_TRY(hw_visit_chunks(&target->marks, mark_inner, &self));
    HW_TRY(weigh_heads(&self));
    HW_TRY(weigh_rings(&self));
    show->matches = self.match_count;
    show->outermost = self.outermost;

    size_t first = addresses->count;
    if (self.reader.out_of_memory || !HW_RESERVE(addresses, self.heaviest.count))
        return HW_NO_MEMORY;
    addresses->count += self.heaviest.count;
    for (size_t i = self.heaviest.count; i--;)
        addresses->at[first + i] = hw_heap_address(&target->heap, ~hw_queue_pop(&self.heaviest).value);
    return NULL;
}
