/* One thread's share of a trace. */
#ifndef HW_GRAPH_TRACING_H
#define HW_GRAPH_TRACING_H

#include "graph/marks.h"
#include "graph/pool.h"

enum {
    HW_RECENT_STATICS = 1024, /* room for all of a runtime's preallocated characters and small numbers */
    HW_UNDO_WORDS = 512,      /* of the mark bitmap, that are saved or restored together */
};

typedef struct hw_tracing {
    hw_reader reader;
    const hw_marks *marks;
    hw_backlog backlog;
    bool alone; /* no other thread is marking */
    uint8_t
        *touched; /* during a try: for each HW_UNDO_WORDS of the bitmap, whether this thread marked there */
    uint64_t scanned_bytes, repeats;
    uint64_t faults, first_fault;
    hw_u64s nonsense; /* places */
    hw_roots static_roots;
    const hw_space *recent_space;
    uint64_t recent_statics[HW_RECENT_STATICS];
} hw_tracing;

/* Marks what the pointers lead to and adds it to the backlog. A long span goes there itself. */
void hw_trace_spans(hw_tracing *self, const hw_span *spans, size_t count);

/* Does a few microseconds of the backlog. False once that is empty. */
bool hw_trace_slice(hw_tracing *self);

#endif
