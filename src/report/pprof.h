/* pprof's format, for stacks that each have a count and a weight. */
#ifndef HW_REPORT_PPROF_H
#define HW_REPORT_PPROF_H

#include "heapwright/profile.h"

typedef struct hw_pprof {
    const char *program;
    const char *counted, *weight, *unit; /* such as "samples", "cpu" and "nanoseconds" */
    uint64_t period;
    double seconds;
    const hw_profile_row *rows; /* their figures are not used */
    size_t row_count;
    const hw_profile_stack *stacks;
    const uint64_t *weights; /* by stack; if NULL, each of a stack's samples weighs one period */
    size_t stack_count;
} hw_pprof;

hw_error *hw_encode_pprof(const hw_pprof *profile, FILE *stream);

#endif
