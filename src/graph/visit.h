/* A pass over the reachable objects in address order, on all threads. */
#ifndef HW_GRAPH_VISIT_H
#define HW_GRAPH_VISIT_H

#include "graph/marks.h"

/* The objects of this many words of the mark bitmap make one chunk. */
enum { HW_CHUNK_WORDS = 4096 };

static inline size_t hw_chunk_count(const hw_marks *marks) {
    return hw_heap_words(marks) / HW_CHUNK_WORDS + 1;
}

static inline hw_bit_cursor hw_chunk_places(const hw_marks *marks, size_t chunk) {
    return hw_bits_between(marks->marked, chunk * HW_CHUNK_WORDS,
                           hw_min(hw_heap_words(marks), (chunk + 1) * HW_CHUNK_WORDS));
}

typedef struct hw_chunk {
    size_t index;
    hw_bit_cursor places;
    unsigned worker;   /* below the work's jobs; no two chunks are visited at once with the same one */
    hw_reader *reader; /* the worker's own; the pass fails if this runs out of memory */
} hw_chunk;

typedef hw_error *hw_chunk_visitor(void *context, hw_chunk chunk);

/* Stops at the first error. */
hw_error *hw_visit_chunks(const hw_marks *marks, hw_chunk_visitor *visit, void *context);

#endif
