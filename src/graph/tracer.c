#include "graph/tracer.h"

#include "graph/tracing.h"

/* Done before any thread is started. */
enum { SOLO_SLICES = 16 };

struct hw_tracer {
    hw_marks *marks;
    hw_heap *heap;
    hw_pool pool;
    hw_tracing *threads;
    unsigned jobs;
    hw_u64s nonsense;
    hw_roots static_roots;
    hw_region committed; /* the mark bitmap before the current try */
};

/* Task 0 starts with the work. If threads cannot be had, the others run after it and find none. */
static hw_error *trace_together(void *context, size_t task, unsigned worker) {
    (void)worker;
    hw_tracer *tracer = context;
    hw_tracing *self = &tracer->threads[task];
    bool busy = !task || hw_pool_take(&tracer->pool, &self->backlog, false);
    while (busy) {
        if (hw_pool_is_wanting(&tracer->pool))
            hw_pool_share(&tracer->pool, &self->backlog);
        self->alone = hw_pool_is_alone(&tracer->pool);
        busy = hw_trace_slice(self) || hw_pool_take(&tracer->pool, &self->backlog, true);
    }
    return self->reader.out_of_memory ? HW_NO_MEMORY : NULL;
}

hw_error *hw_tracer_run(hw_tracer *tracer) {
    hw_tracing *first = tracer->threads;
    bool more = true;
    for (int slice = 0; more && slice < SOLO_SLICES; slice++)
        more = hw_trace_slice(first);
    if (!more)
        return first->reader.out_of_memory ? HW_NO_MEMORY : NULL;
    tracer->pool.busy = 1;
    hw_error *error = hw_parallel(tracer->jobs, tracer->jobs, trace_together, tracer);
    first->alone = true;
    return error;
}

hw_error *hw_tracer_add(hw_tracer *tracer, uint64_t pointer, uint32_t hint) {
    hw_trace_spans(tracer->threads, &(hw_span){(const uint8_t *)&pointer, 1, hint}, 1);
    return tracer->threads->reader.out_of_memory ? HW_NO_MEMORY : NULL;
}

static void clear_findings(hw_tracing *thread) {
    thread->faults = thread->scanned_bytes = 0;
    thread->nonsense.count = thread->static_roots.count = 0;
}

/* The static references of the types met so far must be followed again. */
static hw_error *forget(hw_tracing *thread) {
    clear_findings(thread);
    memset(thread->recent_statics, 0, sizeof thread->recent_statics);
    return thread->reader.cached || !thread->reader.cache ? hw_reader_reset(&thread->reader) : NULL;
}

static hw_error *commit_thread(hw_tracer *tracer, hw_tracing *thread) {
    hw_marks *marks = tracer->marks;
    for (hw_cached_type *type = thread->reader.cache;
         thread->reader.cached && type <= thread->reader.cache + thread->reader.mask; type++) {
        if (!type->objects)
            continue;
        hw_amount amount = {type->objects, type->objects * type->shape.size + type->irregular_bytes};
        hw_amount_add(&marks->by_type.at[type->id], amount);
        hw_amount_add(&marks->total, amount);
        type->objects = type->irregular_bytes = 0;
    }
    if (thread->faults)
        marks->first_fault =
            marks->faults ? hw_min(marks->first_fault, thread->first_fault) : thread->first_fault;
    marks->faults += thread->faults;
    marks->repeats += thread->repeats;
    thread->repeats = 0;
    HW_EACH(place, &thread->nonsense) { HW_TRY(HW_APPEND(&tracer->nonsense, *place)); }
    HW_EACH(root, &thread->static_roots) { HW_TRY(HW_APPEND(&tracer->static_roots, *root)); }
    clear_findings(thread);
    return NULL;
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
        if (!(tracer->threads[i].touched = calloc(words / HW_UNDO_WORDS + 1, 1)))
            return HW_NO_MEMORY;
    return NULL;
}

/* A locked object is no sign of a wrong guess: it is a fault like any other, so the answer says so. */
static bool has_nonsense(const hw_heap *heap, const hw_tracing *thread) {
    const hw_runtime *runtime = heap->runtime;
    uint64_t locked = 0;
    HW_EACH(place, &thread->nonsense) {
        locked += runtime->ops->is_locked && runtime->ops->is_locked(runtime, hw_heap_address(heap, *place));
    }
    return thread->faults > locked;
}

/* An undone try leaves its bits in the shared bitmap, which only cost time, and so its repeats count too. */
hw_error *hw_tracer_try(hw_tracer *tracer, uint64_t pointer, uint32_t hint, bool *kept) {
    uint64_t words = hw_bit_words(tracer->heap->places);
    if (!tracer->committed.bytes)
        HW_TRY(begin_tries(tracer, words));
    HW_TRY(hw_tracer_add(tracer, pointer, hint));
    HW_TRY(hw_tracer_run(tracer));
    *kept = true;
    for (unsigned i = 0; i < tracer->jobs; i++)
        *kept &= !has_nonsense(tracer->heap, &tracer->threads[i]);

    uint64_t *marked = tracer->marks->marked, *committed = tracer->committed.bytes;
    for (hw_tracing *thread = tracer->threads; thread < tracer->threads + tracer->jobs; thread++) {
        uint8_t *end = thread->touched + words / HW_UNDO_WORDS + 1;
        for (uint8_t *part = thread->touched; (part = memchr(part, true, (size_t)(end - part)));
             *part = false) {
            uint64_t first = (uint64_t)(part - thread->touched) * HW_UNDO_WORDS;
            memcpy((*kept ? committed : marked) + first, (*kept ? marked : committed) + first,
                   hw_min(HW_UNDO_WORDS, words - first) * sizeof(uint64_t));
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
    tracer->threads = aligned_alloc(_Alignof(hw_tracing), jobs * sizeof *tracer->threads);
    if (!tracer->threads)
        return HW_NO_MEMORY;
    while (tracer->jobs < jobs) {
        hw_tracing *thread = &tracer->threads[tracer->jobs++];
        *thread = (hw_tracing){.reader.heap = marks->heap,
                               .marks = marks,
                               .alone = true,
                               .recent_space = marks->heap->spaces.at};
        HW_TRY(forget(thread));
    }
    return NULL;
}

void hw_tracer_destroy(hw_tracer *tracer) {
    if (!tracer)
        return;
    for (hw_tracing *thread = tracer->threads; thread && thread < tracer->threads + tracer->jobs; thread++) {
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
