#include "graph/tracing.h"

enum {
    SLICE = 1024,       /* objects, or an array's pointers */
    SEEDS = 256,        /* objects that a slice takes from the backlog; what they lead to makes up the rest */
    LOOKAHEAD = 16,     /* objects whose memory has been asked for, but that are not yet scanned */
    SLOW_LOOKAHEAD = 8, /* likewise for the further parts of those that are not quick */
    SLOW_COST = 4,      /* of one of those, in quick objects */
};

/* In the backlog of a direct heap, this flags where a pointer leads outside the heap, in words from its
 * start. */
#define OUTSIDE ((uint64_t)1 << 63)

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

HW_INLINE marker marker_of(const hw_tracing *self) {
    const hw_marks *marks = self->marks;
    return (marker){hw_lens_of(marks->heap), marks->marked, marks->shared,
                    self->touched,           self->alone,   self->touched};
}

HW_INLINE bool claim(const marker *mark, uint64_t place) {
    if (mark->alone) {
        uint64_t word = mark->marked[place / 64];
        if (word >> place % 64 & 1)
            return false;
        mark->marked[place / 64] = word | hw_bit_mask(place);
    } else if (!hw_bit_claim(mark->marked, place)) {
        return false;
    }
    if (mark->is_try)
        mark->touched[place / 64 / HW_UNDO_WORDS] = true;
    return true;
}

HW_INLINE void note_shared(const marker *mark, uint64_t place) {
    if (mark->alone)
        hw_bit_set(mark->shared, place);
    else
        hw_bit_claim(mark->shared, place);
}

static void set_hint(const hw_heap *heap, uint64_t place, uint32_t hint) {
    if (heap->hints.bytes)
        ((uint32_t *)heap->hints.bytes)[place] = hint;
}

/* Whether a word outside the heap, counted from its start, has not been met lately. */
HW_INLINE bool is_fresh(hw_tracing *self, uint64_t outside) {
    uint64_t *recent = &self->recent_statics[outside / 2 % HW_RECENT_STATICS];
    if (HW_LIKELY(*recent == outside))
        return false;
    *recent = outside;
    return true;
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
    uint64_t place = hw_place_in(heap, space, pointer & heap->runtime->pointer_mask);
    if (place == HW_NOWHERE || place < heap->heap_places)
        place = hw_heap_place(heap, pointer);
    if (place == HW_NOWHERE || place < heap->heap_places) {
        if (pointer & heap->runtime->pointer_mask)
            fault(self, pointer);
        return HW_NOWHERE;
    }

    marker mark = marker_of(self);
    if (!claim(&mark, place))
        return HW_NOWHERE;
    set_hint(heap, place, hint);
    __builtin_prefetch((const void *)((uintptr_t)space->bytes + offset));
    return place;
}

/* Keeps those of the places that are newly marked, and returns their end. An atomic operation costs more than
 * scanning an object, so one serves a whole run of neighbours. */
HW_INLINE uint64_t *claim_together(hw_tracing *self, const marker *mark, uint64_t *kept,
                                   const uint64_t *end) {
    for (const uint64_t *run = kept, *at; run != end; run = at) {
        at = run + 1;
        if (HW_UNLIKELY(*run & OUTSIDE)) {
            *kept++ = *run;
            continue;
        }
        /* A place outside the heap only wastes these. */
        uintptr_t soon = run[LOOKAHEAD] / 64 * sizeof(uint64_t);
        __builtin_prefetch((const void *)((uintptr_t)mark->marked + soon), 1);
        __builtin_prefetch((const void *)((uintptr_t)mark->shared + soon), 1);
        uint64_t word = *run / 64, wanted = hw_bit_mask(*run);
        for (; at != end && *at / 64 == word; at++)
            wanted |= hw_bit_mask(*at);
        uint64_t taken = __atomic_load_n(&mark->marked[word], __ATOMIC_RELAXED);
        if (wanted & ~taken)
            taken = __atomic_fetch_or(&mark->marked[word], wanted, __ATOMIC_RELAXED);
        if (mark->is_try)
            mark->touched[word / HW_UNDO_WORDS] = true;
        for (; run != at; run++) {
            uint64_t place = *run;
            if (HW_UNLIKELY(taken & hw_bit_mask(place))) {
                note_shared(mark, place);
                self->repeats++;
                continue;
            }
            taken |= hw_bit_mask(place);
            *kept++ = place;
        }
    }
    return kept;
}

/* Pushes the referents that are newly marked onto a stack that has room for all, and returns its top. The
 * direct form makes no call, and with other threads about it leaves the marking to claim_together. */
HW_INLINE uint64_t *follow(hw_tracing *self, const marker *mark, bool direct, hw_span span, uint64_t *top) {
    for (const uint8_t *at = span.at, *end = at + span.count * sizeof(uint64_t); at != end;
         at += sizeof(uint64_t)) {
        uint64_t pointer = hw_load64(at), place = hw_lens_place(&mark->lens, direct, pointer);
        if (HW_LIKELY(place < mark->lens.places)) {
            if ((!direct || mark->alone) && HW_UNLIKELY(!claim(mark, place))) {
                note_shared(mark, place);
                self->repeats++;
                continue;
            }
            if (!direct)
                set_hint(mark->lens.heap, place, span.hint);
            *top++ = place;
        } else if (direct) {
            if (is_fresh(self, place))
                *top++ = place | OUTSIDE;
        } else {
            *top = claim_static(self, pointer, span.hint);
            top += *top != HW_NOWHERE;
        }
    }
    return top;
}

void hw_trace_spans(hw_tracing *self, const hw_span *spans, size_t count) {
    const marker mark = marker_of(self);
    hw_u64s *stack = &self->backlog.places;
    size_t before = stack->count;
    for (size_t i = 0; i < count; i++) {
        if (spans[i].count > SLICE) {
            check(self, HW_APPEND(&self->backlog.spans, spans[i]));
        } else if (!HW_RESERVE(stack, spans[i].count + LOOKAHEAD)) {
            self->reader.out_of_memory = true;
        } else {
            uint64_t *top = stack->at + stack->count;
            top = mark.lens.heap->direct ? follow(self, &mark, true, spans[i], top)
                                         : follow(self, &mark, false, spans[i], top);
            stack->count = (size_t)(top - stack->at);
        }
    }
    if (mark.lens.heap->direct && !mark.alone && stack->count > before)
        stack->count =
            (size_t)(claim_together(self, &mark, stack->at + before, stack->at + stack->count) - stack->at);
}

static void follow_static_references(hw_tracing *self, hw_u64s *references) {
    const hw_heap *heap = self->reader.heap;
    HW_EACH(reference, references) {
        bool is_known = heap->direct && !is_fresh(self, (*reference - heap->spaces.at->start) / 8);
        uint64_t place = is_known ? HW_NOWHERE : claim_static(self, *reference, 0);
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
    scan->spans.count = scan->static_references.count = 0;
    if (!heap->runtime->ops->scan_static(heap->runtime, address, hw_heap_hint(heap, place), scan))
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
    hw_scan *scan = &self->reader.scan;
    if (place < heap->heap_places ? scan_heap_object(self, place) : scan_static(self, place)) {
        hw_trace_spans(self, scan->spans.at, scan->spans.count);
        follow_static_references(self, &scan->static_references);
        follow_static_references(self, &self->reader.static_references);
    } else {
        fault(self, hw_heap_address(heap, place));
        check(self, HW_APPEND(&self->nonsense, place));
    }
}

/* Asks for what a slow visit needs beyond the object's first bytes, which have arrived by now. */
static void prefetch_further(hw_tracing *self, uint64_t place) {
    const hw_lens lens = hw_lens_of(self->reader.heap);
    const hw_segment *code = self->reader.scan.recent;
    if (place + HW_QUICK_WORDS < lens.places) {
        const uint8_t *object = lens.bytes + place * 8;
        uintptr_t far =
            (uintptr_t)lens.bytes + (hw_load64(object + lens.heap->runtime->far_field) - lens.start);
        __builtin_prefetch(object + 64);
        __builtin_prefetch(object + 128);
        __builtin_prefetch((const void *)far);
        __builtin_prefetch((const void *)(far + 64));
    } else if (place >= lens.places && code) {
        /* A static function has a table of its own, probably in the code that the runtime last looked at. */
        const hw_space *space = static_space(self, place);
        uint64_t key = hw_load64(space->bytes + (place - space->first_place) * 8);
        __builtin_prefetch((const void *)((uintptr_t)code->bytes + (key - code->start) - 1));
    }
}

static void visit_all_slowly(hw_tracing *self, uint64_t *places, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t place = places[i];
        places[kept] =
            place & OUTSIDE ? claim_static(self, self->reader.heap->spaces.at->start + place * 8, 0) : place;
        kept += places[kept] != HW_NOWHERE;
    }
    for (size_t i = 0; i < kept + SLOW_LOOKAHEAD; i++) {
        if (i < kept)
            prefetch_further(self, places[i]);
        if (i >= SLOW_LOOKAHEAD)
            visit_slowly(self, places[i - SLOW_LOOKAHEAD]);
    }
}

/* The top of the backlog, used as a queue: breadth first is the order in which a collector lays objects out.
 */
typedef struct queue {
    uint64_t *next, *end, *limit;
    uint64_t *slow; /* what is not quick is set aside here */
} queue;

HW_INLINE void scan_quickly(hw_tracing *self, queue *work, bool alone, bool is_try) {
    marker mark = marker_of(self);
    mark.alone = alone;
    mark.is_try = is_try;
    const hw_quick_reader reader = hw_quick_reader_of(&self->reader);
    uint64_t *next = work->next, *end = work->end;
    /* Each object is counted a step late. A store whose address is still being looked up holds up later
     * loads. */
    uint64_t nothing = 0, *tally = &nothing;
    for (uint64_t *claimed = end, *limit = work->limit;; next++) {
        if (!alone && (next == claimed || next == limit))
            claimed = end = claim_together(self, &mark, claimed, end);
        if (next == end || next == limit)
            break;
        __builtin_prefetch((const void *)((uintptr_t)reader.bytes + next[LOOKAHEAD] * 8));
        uint64_t place = *next;
        hw_quick_object object = hw_read_quick_object(&reader, place);
        if (HW_UNLIKELY(!object.type)) {
            *work->slow++ = place;
            continue;
        }
        if (object.tailed_size)
            object.type->irregular_bytes += object.tailed_size;
        /* A branch, so that following a list need not wait for each cell's type. */
        const uint8_t *pointers = reader.bytes + place * 8 + 8;
        if (HW_UNLIKELY(object.type->shape.pointers_at != 8))
            pointers += *(const volatile uint32_t *)&object.type->shape.pointers_at - (size_t)8;
        end = follow(self, &mark, true, (hw_span){pointers, object.pointer_count, 0}, end);
        ++*tally;
        tally = &object.type->objects;
    }
    ++*tally;
    work->next = next;
    work->end = end;
}

HW_OUTLINE void scan_alone(hw_tracing *self, queue *work) { scan_quickly(self, work, true, false); }
HW_OUTLINE void scan_together(hw_tracing *self, queue *work) { scan_quickly(self, work, false, false); }
HW_OUTLINE void scan_on_trial(hw_tracing *self, queue *work) { scan_quickly(self, work, self->alone, true); }

/* Gives a measure of the work done. */
static size_t trace_directly(hw_tracing *self) {
    hw_u64s *stack = &self->backlog.places;
    if (!HW_RESERVE(stack, (size_t)SLICE * HW_QUICK_WORDS + LOOKAHEAD)) {
        self->reader.out_of_memory = true;
        return SLICE;
    }
    uint64_t *end = stack->at + stack->count, *first = end - hw_min(stack->count, SEEDS), slow[SLICE];
    for (const uint64_t *seed = first; seed < end && seed < first + LOOKAHEAD; seed++)
        __builtin_prefetch((const void *)((uintptr_t)self->reader.heap->spaces.at->bytes + *seed * 8));
    queue work = {first, end, first + SLICE, slow};
    (self->touched ? scan_on_trial : self->alone ? scan_alone : scan_together)(self, &work);
    size_t scanned = (size_t)(work.next - first), slow_count = (size_t)(work.slow - slow);
    memmove(first, work.next, (size_t)(work.end - work.next) * sizeof *first);
    stack->count = (size_t)(work.end - stack->at) - scanned;
    visit_all_slowly(self, slow, slow_count);
    return scanned + SLOW_COST * slow_count;
}

static size_t trace_front_of_span(hw_tracing *self) {
    hw_backlog *backlog = &self->backlog;
    hw_span *rest = &backlog->spans.at[backlog->spans.count - 1], front = *rest;
    front.count = hw_min(front.count, SLICE);
    rest->at += front.count * sizeof(uint64_t);
    rest->count -= front.count;
    backlog->spans.count -= !rest->count;
    hw_trace_spans(self, &front, 1);
    return front.count;
}

bool hw_trace_slice(hw_tracing *self) {
    hw_backlog *backlog = &self->backlog;
    for (size_t done = 0;; done++) {
        if (self->reader.out_of_memory)
            backlog->places.count = backlog->spans.count = 0;
        bool has_more = backlog->places.count || backlog->spans.count;
        if (!has_more || done >= SLICE)
            return has_more;
        if (!backlog->places.count)
            done += trace_front_of_span(self);
        else if (self->reader.heap->direct)
            done += trace_directly(self);
        else
            visit_slowly(self, backlog->places.at[--backlog->places.count]);
    }
}
