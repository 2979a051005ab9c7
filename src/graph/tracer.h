/* The one tracer: marks all that can be reached from the pointers that it is given, on all threads once
 * there is enough to do. */
#ifndef HW_GRAPH_TRACER_H
#define HW_GRAPH_TRACER_H

#include "graph/marks.h"

typedef struct hw_tracer hw_tracer;

/* Destroy it whether or not this fails. */
hw_error *hw_tracer_create(hw_marks *marks, hw_tracer **tracer);
void hw_tracer_destroy(hw_tracer *tracer);

hw_error *hw_tracer_add(hw_tracer *tracer, uint64_t pointer, uint32_t hint);
hw_error *hw_tracer_run(hw_tracer *tracer);

/* Brings the marks' totals and faults up to date. */
hw_error *hw_tracer_commit(hw_tracer *tracer);

/* Traces from one pointer and commits, or undoes it all if that meets a fault. */
hw_error *hw_tracer_try(hw_tracer *tracer, uint64_t pointer, uint32_t hint, bool *kept);

/* Unmarks what made no sense, and adds the static objects that hold heap ones to the roots. */
hw_error *hw_tracer_finish(hw_tracer *tracer);

#endif
