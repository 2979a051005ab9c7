#include "graph/tracing.h"

enum {
    PIPELINE = 16, /* objects whose memory has been asked for, but that are not yet scanned */
    SLICE = 1024,  /* objects, or an array's pointers */
};

static void check(hw_tracing *self, const hw_error *error) { self->reader.out_of_memory |= !!error; }

static void fault(hw_tracing *self, uint64_t address) {
    self->first_fault = self->faults++ ? hw_min(self->first_fault, address) : address;
}

/* What the hot loop keeps in registers. */
typedef struct marker {
    hw_lens lens;
    uint64_t *marked, *shared;
    uint8_t *touched;
    bool alone, is_try;
} marker;

static marker marker_of(const hw_tracing *self) {
    const hw_marks *marks = self->marks;
    return (marker){hw_lens_of(marks->heap), marks->marked, marks->shared,
                    self->touched,           self->alone,   self->touched};
}

HW_INLINE bool claim(const marker *mark, uint64_t place) {
    if (mark->alone) {
        uint64_t word = mark->marked[place / 64];
        if (word & hw_bit_mask(place))
            return false;
        mark->marked[place / 64] = word | hw_bit_mask(place);
    } else if (!hw_bit_claim(mark->marked, place)) {
        return false;
    }
    if (mark->is_try)
        mark->touched[place / 64 / HW_UNDO_WORDS] = true;
    return true;
}

static void set_hint(const hw_heap *heap, uint64_t place, uint32_t hint) {
    if (heap->hints.bytes)
        ((uint32_t *)heap->hints.bytes)[place] = hint;
}

HW_INLINE uint64_t *recent_static(hw_tracing *self, uint64_t pointer) {
    return &self->recent_statics[pointer / 16 % HW_RECENT_STATICS];
}

/* Most static objects lie in one space. */
static const hw_space *static_space(hw_tracing *self, uint64_t place) {
    const hw_space *space = self->recent_space;
    if (place - space->first_place >= space->size >> self->reader.heap->runtime->granule_shift)
        self->recent_space = hw_heap_space(self->reader.heap, place);
    return self->recent_space;
}

/* The place of a static object that is yet to be scanned, or HW_NOWHERE. */
static uint64_t claim_static(hw_tracing *self, uint64_t pointer, uint32_t hint) {
    const hw_heap *heap = self->reader.heap;
    const hw_space *space = self->recent_space;
    uint64_t offset = pointer - space->start;
    uint64_t place =
        heap->direct && offset < space->size ? space->first_place + offset / 8 : hw_heap_place(heap, pointer);
    if (place == HW_NOWHERE || place < heap->heap_places) {
        if (pointer & heap->runtime->pointer_mask)
            fault(self, pointer);
        return HW_NOWHERE;
    }
    *recent_static(self, pointer) = pointer;
    marker mark = marker_of(self);
    if (!claim(&mark, place))
        return HW_NOWHERE;
    set_hint(heap, place, hint);
    __builtin_prefetch((const void *)((uintptr_t)space->bytes + offset));
    return place;
}

/* Asks for what a slow visit needs beyond the object's first bytes, which have arrived by now. */
static void prefetch_further(hw_tracing *self, const hw_lens *lens, uint64_t place) {
    const hw_segment *code = self->reader.scan.recent;
    if (place + HW_QUICK_WORDS < lens->places) {
        const uint8_t *object = lens->bytes + place * 8;
        uintptr_t far =
            (uintptr_t)lens->bytes + (hw_load64(object + lens->heap->runtime->far_field) - lens->start);
        __builtin_prefetch(object + 64);
        __builtin_prefetch(object + 128);
        __builtin_prefetch((const void *)far);
        __builtin_prefetch((const void *)(far + 64));
    } else if (place >= lens->places && code) {
        /* A static function has a table of its own, probably in the code that the runtime last looked at. */
        const hw_space *space = static_space(self, place);
        uint64_t key = hw_load64(space->bytes + (place - space->first_place) * 8);
        __builtin_prefetch((const void *)((uintptr_t)code->bytes + (key - code->start) - 1));
    }
}

/* Pushes the referents that are newly marked onto a stack that has room for all, and returns its top. */
HW_INLINE uint64_t *follow(hw_tracing *self, const marker *mark, bool direct, hw_span span, uint64_t *top) {
    for (const uint8_t *at = span.at, *end = at + span.count * sizeof(uint64_t); at < end;
         at += sizeof(uint64_t)) {
        uint64_t pointer = hw_load64(at), place = hw_lens_place(&mark->lens, direct, pointer);
        if (place >= mark->lens.places) {
            if (HW_UNLIKELY(*recent_static(self, pointer) != pointer)) {
                *top = claim_static(self, pointer, span.hint);
                top += *top != HW_NOWHERE;
            }
        } else if (claim(mark, place)) {
            if (!direct)
                set_hint(mark->lens.heap, place, span.hint);
            *top++ = place;
        } else {
            hw_bit_claim(mark->shared, place);
        }
    }
    return top;
}

void hw_trace_span(hw_tracing *self, hw_span span) {
    hw_u64s *stack = &self->backlog.places;
    if (span.count > SLICE) {
        check(self, HW_APPEND(&self->backlog.spans, span));
    } else if (!HW_RESERVE(stack, span.count)) {
        self->reader.out_of_memory = true;
    } else {
        marker mark = marker_of(self);
        uint64_t *top = stack->at + stack->count;
        top = mark.lens.heap->direct ? follow(self, &mark, true, span, top)
                                     : follow(self, &mark, false, span, top);
        stack->count = (size_t)(top - stack->at);
    }
}

static void follow_static_references(hw_tracing *self, hw_u64s *references) {
    HW_EACH(reference, references) {
        uint64_t place =
            *recent_static(self, *reference) == *reference ? HW_NOWHERE : claim_static(self, *reference, 0);
        if (place != HW_NOWHERE)
            check(self, HW_APPEND(&self->backlog.places, place));
    }
    references->count = 0;
}

static bool scan_static(hw_tracing *self, uint64_t place) {
    const hw_heap *heap = self->reader.heap;
    hw_scan *scan = &self->reader.scan;
    const hw_space *space = static_space(self, place);
    uint64_t address = space->start + ((place - space->first_place) << heap->runtime->granule_shift);
    uint32_t hint = heap->hints.bytes ? ((const uint32_t *)heap->hints.bytes)[place] : 0;
    scan->spans.count = scan->static_references.count = 0;
    if (!heap->runtime->ops->scan_static(heap->runtime, address, hint, scan))
        return false;
    self->reader.out_of_memory |= scan->out_of_memory;
    hw_lens lens = hw_lens_of(heap);
    HW_EACH(span, &scan->spans) {
        for (uint64_t i = 0; i < span->count; i++) {
            uint64_t held = hw_lens_place(&lens, heap->direct, hw_load64(span->at + i * sizeof held));
            hw_root root = {.detail = address, .kind = HW_ROOT_STATIC};
            root.address = held < lens.places ? hw_heap_address(heap, held) : 0;
            if (root.address)
                check(self, HW_APPEND(&self->static_roots, root));
        }
    }
    return true;
}

static bool scan_heap_object(hw_tracing *self, uint64_t place) {
    /* Only objects that overlap add up to more than the heap, and scanning those could take for ever. */
    hw_cached_type *type =
        self->scanned_bytes <= self->reader.heap->heap_bytes ? hw_read_object(&self->reader, place) : NULL;
    if (!type)
        return false;
    self->scanned_bytes += self->reader.scan.size;
    type->objects++;
    type->irregular_bytes += type->shape.size ? 0 : self->reader.scan.size;
    return true;
}

static void visit_slowly(hw_tracing *self, uint64_t place) {
    const hw_heap *heap = self->reader.heap;
    if (place < heap->heap_places ? scan_heap_object(self, place) : scan_static(self, place)) {
        HW_EACH(span, &self->reader.scan.spans) { hw_trace_span(self, *span); }
        follow_static_references(self, &self->reader.scan.static_references);
        follow_static_references(self, &self->reader.static_references);
    } else {
        fault(self, hw_heap_address(heap, place));
        check(self, HW_APPEND(&self->nonsense, place));
    }
}

/* Room for all that the rest of a slice of quick objects can push; NULL if there is none. */
static uint64_t *make_room(hw_tracing *self) {
    hw_u64s *stack = &self->backlog.places;
    bool has_room = HW_RESERVE(stack, (size_t)SLICE * HW_QUICK_WORDS);
    self->reader.out_of_memory |= !has_room;
    return has_room ? stack->at + stack->count : NULL;
}

HW_INLINE void trace_slice_directly(hw_tracing *self, bool alone, bool is_try) {
    marker mark = marker_of(self);
    mark.alone = alone;
    mark.is_try = is_try;
    hw_quick_reader reader = hw_quick_reader_of(&self->reader);
    hw_u64s *stack = &self->backlog.places;
    uint64_t *top = make_room(self), *bottom = stack->at, pipeline[SLICE + PIPELINE];
    for (uint64_t *next = pipeline, *end = pipeline; top; next++) {
        for (uint64_t *full = next + PIPELINE < pipeline + SLICE ? next + PIPELINE : pipeline + SLICE;
             top > bottom && end < full; end++) {
            *end = *--top;
            __builtin_prefetch((const void *)((uintptr_t)mark.lens.bytes + *end * 8));
        }
        if (next == end) {
            stack->count = (size_t)(top - bottom);
            return;
        }
        hw_cached_type *type = hw_read_quickly(&reader, &mark.lens, *next);
        if (HW_LIKELY(type)) {
            type->objects++;
            /* A branch, so that following a list need not wait for each cell's type. */
            uint64_t pointers_at = 8;
            if (HW_UNLIKELY(type->shape.pointers_at != 8))
                pointers_at = *(const volatile uint32_t *)&type->shape.pointers_at;
            hw_span span = {mark.lens.bytes + *next * 8 + pointers_at, type->shape.pointer_count, 0};
            top = follow(self, &mark, true, span, top);
        } else {
            stack->count = (size_t)(top - bottom);
            if (end - next > PIPELINE / 2)
                prefetch_further(self, &mark.lens, next[PIPELINE / 2]);
            visit_slowly(self, *next);
            reader = hw_quick_reader_of(&self->reader);
            top = make_room(self);
            bottom = stack->at;
        }
    }
}

bool hw_trace_slice(hw_tracing *self) {
    hw_backlog *backlog = &self->backlog;
    if (self->reader.out_of_memory)
        backlog->places.count = backlog->spans.count = 0;
    if (backlog->places.count && self->reader.heap->direct) {
        if (self->touched)
            self->alone ? trace_slice_directly(self, true, true) : trace_slice_directly(self, false, true);
        else
            self->alone ? trace_slice_directly(self, true, false) : trace_slice_directly(self, false, false);
    } else if (backlog->places.count) {
        for (int i = 0; i < SLICE && backlog->places.count; i++)
            visit_slowly(self, backlog->places.at[--backlog->places.count]);
    } else if (backlog->spans.count) {
        hw_span *rest = &backlog->spans.at[backlog->spans.count - 1], front = *rest;
        front.count = hw_min(front.count, SLICE);
        rest->at += front.count * sizeof(uint64_t);
        rest->count -= front.count;
        backlog->spans.count -= !rest->count;
        hw_trace_span(self, front);
    }
    return backlog->places.count || backlog->spans.count;
}
