#include "analysis/value/outermost.h"

#include "base/queue.h"

typedef struct search {
    hw_target *target;
    hw_reader reader;
    hw_region storage;
    /* Bitmaps of places. A match loses its bit once it has been weighed. */
    uint64_t *matches, *indirections, *inner;
    uint64_t words;
    hw_u64s waiting;
    hw_queue heaviest; /* bytes, and the place's complement so that ties go to the lowest address */
} search;

static void release_search(search *self) {
    hw_reader_release(&self->reader);
    hw_region_release(&self->storage);
    free(self->waiting.at);
    free(self->heaviest.at);
}

static bool take(uint64_t *bits, uint64_t place) {
    bool was_set = hw_bit(bits, place);
    bits[place / 64] &= ~hw_bit_mask(place);
    return was_set;
}

static void classify(search *self, const bool *types, hw_show *show) {
    const hw_heap *heap = &self->target->heap;
    hw_lens lens = hw_lens_of(heap);
    hw_bit_cursor each = hw_bits_between(self->target->marks.marked, 0, self->words);
    for (uint64_t place; hw_bit_next(&each, &place);) {
        const hw_cached_type *type = heap->direct ? hw_read_regular(&self->reader, &lens, place) : NULL;
        type = type ? type : hw_read_object(&self->reader, place);
        if (type && types[type->id]) {
            hw_bit_set(self->matches, place);
            show->matches++;
        } else if (type && type->type->role == HW_ROLE_INDIRECTION) {
            hw_bit_set(self->indirections, place);
        }
    }
}

/* Leaves the object in the reader, and adds those that it points to which may lead on. */
static hw_error *await_referents(search *self, uint64_t place) {
    const hw_heap *heap = &self->target->heap;
    hw_lens lens = hw_lens_of(heap);
    if (!hw_read_object(&self->reader, place))
        return NULL;
    HW_EACH(span, &self->reader.scan.spans) {
        for (uint64_t i = 0; i < span->count; i++) {
            uint64_t next = hw_lens_place(&lens, heap->direct, hw_load64(span->at + i * sizeof next));
            if (next < lens.places && (hw_bit(self->matches, next) || hw_bit(self->indirections, next)))
                HW_TRY(HW_APPEND(&self->waiting, next));
        }
    }
    return NULL;
}

static hw_error *mark_inner(search *self) {
    hw_bit_cursor each = hw_bits_between(self->matches, 0, self->words);
    for (uint64_t place; hw_bit_next(&each, &place);) {
        HW_TRY(await_referents(self, place));
        while (self->waiting.count) {
            uint64_t next = self->waiting.at[--self->waiting.count];
            if (hw_bit(self->indirections, next) && !hw_bit(self->inner, next))
                HW_TRY(await_referents(self, next));
            hw_bit_set(self->inner, next);
        }
    }
    return NULL;
}

static hw_error *weigh(search *self, uint64_t head, uint64_t limit) {
    uint64_t bytes = 0;
    HW_TRY(HW_APPEND(&self->waiting, head));
    while (self->waiting.count) {
        uint64_t place = self->waiting.at[--self->waiting.count];
        if (!take(self->matches, place) && !take(self->indirections, place))
            continue;
        HW_TRY(await_referents(self, place));
        bytes += self->reader.scan.size;
    }
    if (self->heaviest.count == limit && bytes <= self->heaviest.at->priority)
        return NULL;
    if (self->heaviest.count == limit)
        hw_queue_pop(&self->heaviest);
    return hw_queue_push(&self->heaviest, bytes, ~head);
}

hw_error *hw_find_outermost(hw_target *target, const bool *types, uint64_t limit, hw_show *show,
                            hw_u64s *addresses) {
    HW_SCOPED(release_search)
    search self = {.target = target, .reader.heap = &target->heap, .words = hw_heap_words(&target->marks)};
    HW_TRY(hw_reader_reset(&self.reader));
    HW_TRY(hw_region_allocate(&target->work, 3 * self.words * sizeof(uint64_t), &self.storage));
    self.matches = self.storage.bytes;
    self.indirections = self.matches + self.words;
    self.inner = self.indirections + self.words;
    classify(&self, types, show);
    HW_TRY(mark_inner(&self));
    /* What the first round leaves hangs from rings. */
    for (int round = 0; round < 2; round++) {
        hw_bit_cursor each = hw_bits_between(self.matches, 0, self.words);
        for (uint64_t place; hw_bit_next(&each, &place);) {
            if (!hw_bit(self.matches, place) || (!round && hw_bit(self.inner, place)))
                continue;
            show->outermost++;
            HW_TRY(weigh(&self, place, limit));
        }
    }
    size_t first = addresses->count;
    if (self.reader.out_of_memory || !HW_RESERVE(addresses, self.heaviest.count))
        return HW_NO_MEMORY;
    addresses->count += self.heaviest.count;
    for (size_t i = self.heaviest.count; i--;)
        addresses->at[first + i] = hw_heap_address(&target->heap, ~hw_queue_pop(&self.heaviest).value);
    return NULL;
}
