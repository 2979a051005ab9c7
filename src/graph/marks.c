/* The order in which roots count: strong ones, edges whose holders live, spare ones, and last guesses. */
#include "graph/marks.h"

#include "graph/tracer.h"

typedef struct marking {
    hw_marks *marks;
    hw_tracer *tracer;
    HW_ARRAY(const hw_root *) waiting; /* edges whose holders are not known to live */
} marking;

static void release_marking(marking *state) {
    hw_tracer_destroy(state->tracer);
    free((void *)state->waiting.at);
}

static bool is_marked(const hw_marks *marks, uint64_t pointer) {
    uint64_t place = hw_heap_place(marks->heap, pointer);
    return place != HW_NOWHERE && hw_bit(marks->marked, place);
}

/* Notes a root that counts. A static one needs no note: the tracer lists what it holds in the heap. */
static hw_error *record(hw_marks *marks, hw_root root) {
    const hw_heap *heap = marks->heap;
    uint64_t place = hw_heap_place(heap, root.address), holder = hw_heap_place(heap, root.holder);
    if (place >= heap->heap_places)
        return NULL;
    if (hw_is_live(marks, holder))
        return HW_APPEND(&marks->links, (hw_link){holder, place});
    root.address = hw_heap_address(heap, place);
    return HW_APPEND(&marks->roots, root);
}

static hw_error *add(marking *state, const hw_root *root) {
    HW_TRY(record(state->marks, *root));
    return hw_tracer_add(state->tracer, root->address, root->hint);
}

/* After the first round each edge is traced at once, and rounds alternate in direction, so that a chain of
 * weak pointers takes two rounds and not one for each. */
static hw_error *settle_edges(marking *state) {
    for (size_t round = 0, before = SIZE_MAX; state->waiting.count < before; round++) {
        const hw_root **waiting = state->waiting.at;
        size_t count = before = state->waiting.count, kept = 0;
        for (size_t i = 0; i < count; i++) {
            if (!is_marked(state->marks, waiting[i]->holder)) {
                waiting[kept++] = waiting[i];
                continue;
            }
            HW_TRY(add(state, waiting[i]));
            if (round)
                HW_TRY(hw_tracer_run(state->tracer));
        }
        HW_TRY(hw_tracer_run(state->tracer));
        for (size_t i = 0; i < kept / 2; i++) {
            const hw_root *swapped = waiting[i];
            waiting[i] = waiting[kept - 1 - i];
            waiting[kept - 1 - i] = swapped;
        }
        state->waiting.count = kept;
    }
    return hw_tracer_commit(state->tracer);
}

/* Waiting roots go last, which shows at no cost whether the others reach them. */
static hw_error *mark_strong(marking *state, const hw_roots *roots) {
    size_t waiting = 0, unreached = 0;
    HW_EACH(root, roots) {
        waiting += root->is_waiting;
        if (root->is_waiting)
            HW_TRY(record(state->marks, *root));
        else if (root->strength == HW_STRONG)
            HW_TRY(root->holder ? HW_APPEND(&state->waiting, root) : add(state, root));
    }
    HW_TRY(hw_tracer_run(state->tracer));
    HW_TRY(settle_edges(state));
    for (const hw_root *root = roots->at; waiting && root < roots->at + roots->count; root++) {
        if (root->is_waiting) {
            unreached += !is_marked(state->marks, root->address);
            HW_TRY(hw_tracer_add(state->tracer, root->address, root->hint));
        }
    }
    state->marks->can_wake_all = waiting && !unreached;
    HW_TRY(hw_tracer_run(state->tracer));
    return unreached ? settle_edges(state) : NULL;
}

static hw_error *mark_certain(marking *state, const hw_roots *roots) {
    HW_TRY(mark_strong(state, roots));
    bool any_spare = false;
    HW_EACH(root, roots) {
        if (root->strength == HW_SPARE && !is_marked(state->marks, root->address)) {
            HW_TRY(add(state, root));
            HW_TRY(hw_tracer_run(state->tracer));
            any_spare = true;
        }
    }
    return any_spare ? settle_edges(state) : NULL;
}

static hw_error *mark_guessed(marking *state, const hw_roots *roots) {
    hw_marks *marks = state->marks;
    hw_amount certain = marks->total;
    HW_EACH(root, roots) {
        if (root->strength != HW_GUESS || is_marked(marks, root->address))
            continue;
        /* A holder that only the guess keeps alive would make a ring that hangs from nothing. */
        hw_root guess = *root;
        guess.holder = is_marked(marks, guess.holder) ? guess.holder : 0;
        bool kept;
        HW_TRY(hw_tracer_try(state->tracer, guess.address, guess.hint, &kept));
        if (kept)
            HW_TRY(record(marks, guess));
    }
    if (marks->total.objects > certain.objects)
        HW_TRY(settle_edges(state));
    marks->guessed = (hw_amount){marks->total.objects - certain.objects, marks->total.bytes - certain.bytes};
    return NULL;
}

/* A holder that made no sense has been unmarked, and what it held must still hang from something. */
static hw_error *adopt_orphans(hw_marks *marks) {
    HW_EACH(link, &marks->links) {
        if (!hw_bit(marks->marked, link->from))
            HW_TRY(HW_APPEND(&marks->roots, (hw_root){.address = hw_heap_address(marks->heap, link->to),
                                                      .kind = HW_ROOT_GIVEN}));
    }
    return NULL;
}

static int compare_links(const void *a, const void *b) {
    const hw_link *left = a, *right = b;
    return left->from != right->from ? hw_compare(left->from, right->from) : hw_compare(left->to, right->to);
}

hw_error *hw_mark(hw_heap *heap, const hw_roots *roots, hw_marks *marks) {
    *marks = (hw_marks){.heap = heap};
    uint64_t words = hw_bit_words(heap->places);
    HW_TRY(
        hw_region_allocate(heap->work, (words + hw_heap_words(marks)) * sizeof(uint64_t), &marks->storage));
    marks->marked = marks->storage.bytes;
    marks->shared = marks->marked + words;

    HW_SCOPED(release_marking) marking state = {.marks = marks};
    HW_TRY(hw_tracer_create(marks, &state.tracer));
    HW_TRY(mark_certain(&state, roots));
    HW_TRY(mark_guessed(&state, roots));
    HW_TRY(hw_tracer_finish(state.tracer));
    HW_SORT(&marks->links, compare_links);
    return adopt_orphans(marks);
}

void hw_marks_release(hw_marks *marks) {
    hw_region_release(&marks->storage);
    free(marks->by_type.at);
    free(marks->roots.at);
    free(marks->links.at);
    *marks = (hw_marks){0};
}

enum { RANGES_PER_TASK = 256 };

typedef struct measuring {
    hw_readers readers;
    const hw_marks *marks;
    const hw_ranges *ranges;
    uint64_t bytes;
} measuring;

static hw_error *measure_ranges(void *context, size_t task, unsigned worker) {
    measuring *state = context;
    const hw_heap *heap = state->marks->heap;
    hw_reader *reader = &state->readers.at[worker];
    uint64_t bytes = 0;
    for (size_t i = task * RANGES_PER_TASK; i < hw_min(state->ranges->count, (task + 1) * RANGES_PER_TASK);
         i++) {
        hw_range range = state->ranges->at[i];
        size_t after = HW_COUNT_BELOW(&heap->runtime->heap, range.start + 1);
        const hw_space *space = &heap->spaces.at[after - !!after];
        if (range.start < space->start || range.end - space->start > space->size)
            continue;
        uint64_t first = space->first_place + ((range.start - space->start) >> heap->runtime->granule_shift);
        uint64_t end = first + ((range.end - range.start) >> heap->runtime->granule_shift);
        hw_bit_cursor each = hw_bits_between(state->marks->marked, first / 64, (end + 63) / 64);
        for (uint64_t place; hw_bit_next(&each, &place);)
            if (place >= first && place < end && hw_read_object(reader, place))
                bytes += reader->scan.size;
    }
    __atomic_fetch_add(&state->bytes, bytes, __ATOMIC_RELAXED);
    return reader->out_of_memory ? HW_NO_MEMORY : NULL;
}

hw_error *hw_marks_measure(const hw_marks *marks, const hw_ranges *ranges, uint64_t *bytes) {
    measuring state = {.marks = marks, .ranges = ranges};
    hw_error *error = hw_readers_open(&state.readers, marks->heap);
    if (!error)
        error =
            hw_parallel(marks->heap->work->jobs, ranges->count / RANGES_PER_TASK + 1, measure_ranges, &state);
    hw_readers_release(&state.readers);
    *bytes = state.bytes;
    return error;
}
