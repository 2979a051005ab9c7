/* What is reachable. */
#ifndef HW_GRAPH_MARKS_H
#define HW_GRAPH_MARKS_H

#include "base/bits.h"
#include "graph/heap.h"

static inline void hw_amount_add(hw_amount *sum, hw_amount more) {
    sum->objects += more.objects;
    sum->bytes += more.bytes;
}

/* An edge that no object's fields show, such as from a weak pointer's key to its value. */
typedef struct hw_link {
    uint64_t from, to; /* places */
} hw_link;

typedef struct hw_marks {
    hw_heap *heap;
    uint64_t *marked; /* a bit for each place */
    uint64_t *shared; /* for each place in the heap: set if more than one pointer leads there */
    uint64_t repeats; /* at least the pointers that led to an object which another had reached */
    HW_ARRAY(hw_amount) by_type;
    hw_amount total, guessed;

    hw_roots roots;          /* those that count and lead into the heap; their addresses are canonical */
    HW_ARRAY(hw_link) links; /* sorted */

    bool can_wake_all; /* some roots are waiting, and the other strong ones reach them all */

    uint64_t faults; /* pointers to nowhere, and objects that make no sense */
    uint64_t first_fault;
    hw_region storage;
} hw_marks;

/* Release the marks whether or not this fails. */
hw_error *hw_mark(hw_heap *heap, const hw_roots *roots, hw_marks *marks);
void hw_marks_release(hw_marks *marks);

static inline uint64_t hw_heap_words(const hw_marks *marks) { return marks->heap->heap_places / 64; }

/* Whether a reachable object of the heap starts there. The place may be any, or HW_NOWHERE. */
static inline bool hw_is_live(const hw_marks *marks, uint64_t place) {
    return place < marks->heap->heap_places && hw_bit(marks->marked, place);
}

/* The bytes of the marked objects that start within these ranges of addresses. */
hw_error *hw_marks_measure(const hw_marks *marks, const hw_ranges *ranges, uint64_t *bytes);

#endif
