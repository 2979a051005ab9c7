#include "graph/tracer.h"

#include "graph/pool.h"

enum {
    PIPELINE = 16,         /* objects whose memory has been asked for, but that are not yet scanned */
    SLICE = 1024,          /* objects, or an array's pointers, between two looks at the pool */
    SOLO_SLICES = 16,      /* done before any thread is started */
    RECENT_STATICS = 1024, /* room for all of a runtime's preallocated characters and small numbers */
    UNDO_WORDS = 512,      /* of the mark bitmap, that are saved or restored together */
};

typedef struct tracing_thread {
    hw_reader reader;
    hw_tracer *tracer;
    hw_backlog backlog;
    bool alone;
    uint8_t *touched; /* during a try: for each UNDO_WORDS of the bitmap, whether this thread marked there */
    uint64_t scanned_bytes;
    uint64_t faults, first_fault;
    hw_u64s nonsense; /* places */
    hw_roots static_roots;
    const hw_space *recent_space;
    uint64_t recent_statics[RECENT_STATICS];
} tracing_thread;

struct hw_tracer {
    hw_marks *marks;
    hw_heap *heap;
    hw_pool pool;
    tracing_thread *threads;
    unsigned jobs;
    hw_u64s nonsense;
    hw_roots static_roots;
    hw_region committed; /* the mark bitmap before the current try */
};

static void check(tracing_thread *self, const hw_error *error) { self->reader.out_of_memory |= !!error; }

static void fault(tracing_thread *self, uint64_t address) {
    self->first_fault = self->faults++ ? hw_min(self->first_fault, address) : address;
}

/* What the hot loop keeps in registers. */
typedef struct marker {
    hw_lens lens;
    uint64_t *marked, *shared;
    uint8_t *touched;
    bool alone, is_try;
} marker;

static marker marker_of(const tracing_thread *self) {
    const hw_marks *marks = self->tracer->marks;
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
        mark->touched[place / 64 / UNDO_WORDS] = true;
    return true;
}

static void set_hint(const hw_heap *heap, uint64_t place, uint32_t hint) {
    if (heap->hints.bytes)
        ((uint32_t *)heap->hints.bytes)[place] = hint;
}

HW_INLINE uint64_t *recent_static(tracing_thread *self, uint64_t pointer) {
    return &self->recent_statics[pointer / 16 % RECENT_STATICS];
}

/* Most static objects lie in one space. */
static const hw_space *static_space(tracing_thread *self, uint64_t place) {
    const hw_space *space = self->recent_space;
    if (place - space->first_place >= space->size >> self->tracer->heap->runtime->granule_shift)
        self->recent_space = hw_heap_space(self->tracer->heap, place);
    return self->recent_space;
}

/* The place of a static object that is yet to be scanned, or HW_NOWHERE. */
static uint64_t claim_static(tracing_thread *self, uint64_t pointer, uint32_t hint) {
    const hw_heap *heap = self->tracer->heap;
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
static void prefetch_further(tracing_thread *self, const hw_lens *lens, uint64_t place) {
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
HW_INLINE uint64_t *follow(tracing_thread *self, const marker *mark, bool direct, hw_span span,
                           uint64_t *top) {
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

static void follow_span(tracing_thread *self, hw_span span) {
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

static void follow_static_references(tracing_thread *self, hw_u64s *references) {
    HW_EACH(reference, references) {
        uint64_t place =
            *recent_static(self, *reference) == *reference ? HW_NOWHERE : claim_static(self, *reference, 0);
        if (place != HW_NOWHERE)
            check(self, HW_APPEND(&self->backlog.places, place));
    }
    references->count = 0;
}

static bool scan_static(tracing_thread *self, uint64_t place) {
    const hw_heap *heap = self->tracer->heap;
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

static bool scan_heap_object(tracing_thread *self, uint64_t place) {
    /* Only objects that overlap add up to more than the heap, and scanning those could take for ever. */
    hw_cached_type *type =
        self->scanned_bytes <= self->tracer->heap->heap_bytes ? hw_read_object(&self->reader, place) : NULL;
    if (!type)
        return false;
    self->scanned_bytes += self->reader.scan.size;
    type->objects++;
    type->irregular_bytes += type->shape.size ? 0 : self->reader.scan.size;
    return true;
}

static void visit_slowly(tracing_thread *self, uint64_t place) {
    const hw_heap *heap = self->tracer->heap;
    if (place < heap->heap_places ? scan_heap_object(self, place) : scan_static(self, place)) {
        HW_EACH(span, &self->reader.scan.spans) { follow_span(self, *span); }
        follow_static_references(self, &self->reader.scan.static_references);
        follow_static_references(self, &self->reader.static_references);
    } else {
        fault(self, hw_heap_address(heap, place));
        check(self, HW_APPEND(&self->nonsense, place));
    }
}

/* Room for all that the rest of a slice of quick objects can push; NULL if there is none. */
static uint64_t *make_room(tracing_thread *self) {
    hw_u64s *stack = &self->backlog.places;
    bool has_room = HW_RESERVE(stack, (size_t)SLICE * HW_QUICK_WORDS);
    self->reader.out_of_memory |= !has_room;
    return has_room ? stack->at + stack->count : NULL;
}

HW_INLINE void trace_slice_directly(tracing_thread *self, bool alone, bool is_try) {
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
            hw_span span = {mark.lens.bytes + *next * 8 + type->shape.pointers_at, type->shape.pointer_count,
                            0};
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

/* False once this thread has nothing left to do. */
static bool trace_slice(tracing_thread *self) {
    hw_backlog *backlog = &self->backlog;
    if (self->reader.out_of_memory)
        backlog->places.count = backlog->spans.count = 0;
    if (backlog->places.count && self->tracer->heap->direct) {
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
        follow_span(self, front);
    }
    return backlog->places.count || backlog->spans.count;
}

/* Task 0 starts with the work. If threads cannot be had, the others run after it and find none. */
static hw_error *trace_together(void *context, size_t task, unsigned worker) {
    (void)worker;
    hw_tracer *tracer = context;
    tracing_thread *self = &tracer->threads[task];
    bool busy = !task || hw_pool_take(&tracer->pool, &self->backlog, false);
    while (busy) {
        if (hw_pool_is_wanting(&tracer->pool))
            hw_pool_share(&tracer->pool, &self->backlog);
        self->alone = hw_pool_is_alone(&tracer->pool);
        busy = trace_slice(self) || hw_pool_take(&tracer->pool, &self->backlog, true);
    }
    return self->reader.out_of_memory ? HW_NO_MEMORY : NULL;
}

hw_error *hw_tracer_run(hw_tracer *tracer) {
    tracing_thread *first = tracer->threads;
    bool more = true;
    for (int slice = 0; more && slice < SOLO_SLICES; slice++)
        more = trace_slice(first);
    if (!more)
        return first->reader.out_of_memory ? HW_NO_MEMORY : NULL;
    tracer->pool.busy = 1;
    hw_error *error = hw_parallel(tracer->jobs, tracer->jobs, trace_together, tracer);
    first->alone = true;
    return error;
}

hw_error *hw_tracer_add(hw_tracer *tracer, uint64_t pointer, uint32_t hint) {
    follow_span(tracer->threads, (hw_span){(const uint8_t *)&pointer, 1, hint});
    return tracer->threads->reader.out_of_memory ? HW_NO_MEMORY : NULL;
}

static hw_error *forget(tracing_thread *thread) {
    thread->faults = thread->scanned_bytes = 0;
    thread->nonsense.count = thread->static_roots.count = 0;
    memset(thread->recent_statics, 0, sizeof thread->recent_statics);
    return thread->reader.cached || !thread->reader.cache ? hw_reader_reset(&thread->reader) : NULL;
}

static hw_error *commit_thread(hw_tracer *tracer, tracing_thread *thread) {
    hw_marks *marks = tracer->marks;
    for (const hw_cached_type *type = thread->reader.cache;
         type <= thread->reader.cache + thread->reader.mask; type++) {
        if (!type->objects)
            continue;
        hw_amount amount = {type->objects, type->objects * type->shape.size + type->irregular_bytes};
        hw_amount_add(&marks->by_type.at[type->id], amount);
        hw_amount_add(&marks->total, amount);
    }
    if (thread->faults)
        marks->first_fault =
            marks->faults ? hw_min(marks->first_fault, thread->first_fault) : thread->first_fault;
    marks->faults += thread->faults;
    HW_EACH(place, &thread->nonsense) { HW_TRY(HW_APPEND(&tracer->nonsense, *place)); }
    HW_EACH(root, &thread->static_roots) { HW_TRY(HW_APPEND(&tracer->static_roots, *root)); }
    return forget(thread);
}

hw_error *hw_tracer_commit(hw_tracer *tracer) {
    while (tracer->marks->by_type.count < tracer->heap->types.count)
        HW_TRY(HW_APPEND(&tracer->marks->by_type, (hw_amount){0}));
    for (unsigned i = 0; i < tracer->jobs; i++)
        HW_TRY(commit_thread(tracer, &tracer->threads[i]));
    return NULL;
}

static hw_error *begin_tries(hw_tracer *tracer, uint64_t words) {
    HW_TRY(hw_region_allocate(tracer->heap->work, words * sizeof(uint64_t), &tracer->committed));
    memcpy(tracer->committed.bytes, tracer->marks->marked, words * sizeof(uint64_t));
    for (unsigned i = 0; i < tracer->jobs; i++)
        if (!(tracer->threads[i].touched = calloc(words / UNDO_WORDS + 1, 1)))
            return HW_NO_MEMORY;
    return NULL;
}

/* Bits that an undone try left in the shared bitmap are harmless: they only cost time later. */
hw_error *hw_tracer_try(hw_tracer *tracer, uint64_t pointer, uint32_t hint, bool *kept) {
    uint64_t words = hw_bit_words(tracer->heap->places);
    if (!tracer->committed.bytes)
        HW_TRY(begin_tries(tracer, words));
    HW_TRY(hw_tracer_add(tracer, pointer, hint));
    HW_TRY(hw_tracer_run(tracer));
    *kept = true;
    for (unsigned i = 0; i < tracer->jobs; i++)
        *kept &= !tracer->threads[i].faults;

    uint64_t *marked = tracer->marks->marked, *committed = tracer->committed.bytes;
    for (tracing_thread *thread = tracer->threads; thread < tracer->threads + tracer->jobs; thread++) {
        uint8_t *end = thread->touched + words / UNDO_WORDS + 1;
        for (uint8_t *part = thread->touched; (part = memchr(part, true, (size_t)(end - part)));
             *part = false) {
            uint64_t first = (uint64_t)(part - thread->touched) * UNDO_WORDS;
            memcpy((*kept ? committed : marked) + first, (*kept ? marked : committed) + first,
                   hw_min(UNDO_WORDS, words - first) * sizeof(uint64_t));
        }
        if (!*kept)
            HW_TRY(forget(thread));
    }
    return hw_tracer_commit(tracer);
}

static int compare_static_roots(const void *a, const void *b) {
    const hw_root *left = a, *right = b;
    return left->detail != right->detail ? hw_compare(left->detail, right->detail)
                                         : hw_compare(left->address, right->address);
}

hw_error *hw_tracer_finish(hw_tracer *tracer) {
    HW_EACH(place, &tracer->nonsense) { tracer->marks->marked[*place / 64] &= ~hw_bit_mask(*place); }
    HW_SORT(&tracer->static_roots, compare_static_roots);
    HW_EACH(root, &tracer->static_roots) { HW_TRY(HW_APPEND(&tracer->marks->roots, *root)); }
    return NULL;
}

hw_error *hw_tracer_create(hw_marks *marks, hw_tracer **out) {
    hw_tracer *tracer = *out = calloc(1, sizeof *tracer);
    if (!tracer)
        return HW_NO_MEMORY;
    unsigned jobs = marks->heap->work->jobs;
    tracer->marks = marks;
    tracer->heap = marks->heap;
    hw_pool_init(&tracer->pool, jobs);
    tracer->threads = aligned_alloc(_Alignof(tracing_thread), jobs * sizeof *tracer->threads);
    if (!tracer->threads)
        return HW_NO_MEMORY;
    while (tracer->jobs < jobs) {
        tracing_thread *thread = &tracer->threads[tracer->jobs++];
        *thread = (tracing_thread){.reader.heap = marks->heap,
                                   .tracer = tracer,
                                   .alone = true,
                                   .recent_space = marks->heap->spaces.at};
        HW_TRY(forget(thread));
    }
    return NULL;
}

void hw_tracer_destroy(hw_tracer *tracer) {
    if (!tracer)
        return;
    for (tracing_thread *thread = tracer->threads; thread && thread < tracer->threads + tracer->jobs;
         thread++) {
        hw_reader_release(&thread->reader);
        hw_backlog_release(&thread->backlog);
        free(thread->touched);
        free(thread->nonsense.at);
        free(thread->static_roots.at);
    }
    hw_pool_release(&tracer->pool);
    hw_region_release(&tracer->committed);
    free(tracer->nonsense.at);
    free(tracer->static_roots.at);
    free(tracer->threads);
    free(tracer);
}
