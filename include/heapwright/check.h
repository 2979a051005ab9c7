/* Limits for CI. For `no_findings`, open the target as for hw_ask_leaks. */
#ifndef HEAPWRIGHT_CHECK_H
#define HEAPWRIGHT_CHECK_H

#include "heapwright/leaks.h"
#include "heapwright/retained.h"

typedef enum hw_limit_kind { HW_MAX_LIVE, HW_MAX_COUNT, HW_MAX_FINDINGS } hw_limit_kind;

typedef struct hw_limit {
    hw_limit_kind kind;
    const char *what; /* to count */
    uint64_t most;    /* bytes, objects or findings */
} hw_limit;

typedef struct hw_outcome {
    hw_limit limit;
    uint64_t actual;
    bool passed;
    const char *note; /* why nothing matched, with the nearest names; else NULL */
    /* Where it failed, one of these is the evidence. */
    const hw_retained *holders;
    const hw_why *why;
    const hw_leaks *leaks;
} hw_outcome;

typedef struct hw_check {
    hw_about about;
    bool passed;
    const hw_outcome *outcomes; /* one for each limit */
    size_t outcome_count;
} hw_check;

/* `rows` bounds the evidence; 0 for all. */
hw_error *hw_ask_check(hw_target *target, const hw_limit *limits, size_t count, size_t rows,
                       hw_check **check);
hw_error *hw_print_check(const hw_check *check, const hw_output *output);

#endif
