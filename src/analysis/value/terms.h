/* The part of a value that will be shown: a graph with each object in it once. It is explored breadth
 * first, so that whichever bound is met, what is left out is the deepest. */
#ifndef HW_ANALYSIS_VALUE_TERMS_H
#define HW_ANALYSIS_VALUE_TERMS_H

#include "runtime/value.h"

typedef struct hw_bounds {
    uint64_t depth;      /* levels; all the cells of a list are on one */
    uint64_t width;      /* elements of each collection */
    uint64_t characters; /* of each string */
    uint64_t terms;      /* in all */
} hw_bounds;

/* No bound, with room to do arithmetic on it. */
#define HW_UNBOUNDED ((uint64_t)1 << 48)

/* Stands for the tail of a list that is too long. */
#define HW_NO_TERM UINT32_MAX

typedef struct hw_term {
    hw_view view;
    uint64_t hint;      /* of the value that was viewed */
    uint32_t *children; /* a term for each part; NULL if those were left out */
    uint32_t depth;
    uint32_t references;
    uint32_t binding; /* the number of its name, if it is shared; else 0 */
} hw_term;

typedef struct hw_terms {
    HW_ARRAY(hw_term) all; /* the first is the value itself */
    uint32_t bindings;
    hw_arena arena;
} hw_terms;

/* Release the terms whether or not this fails. */
hw_error *hw_terms_explore(hw_runtime *runtime, hw_value value, const hw_bounds *bounds, hw_terms *terms);
void hw_terms_release(hw_terms *terms);

#endif
