/* The first screen: the runtime, the largest holders and the top of the census. */
#ifndef HEAPWRIGHT_OVERVIEW_H
#define HEAPWRIGHT_OVERVIEW_H

#include "heapwright/census.h"
#include "heapwright/retained.h"

typedef struct hw_setting {
    const char *name, *value;
} hw_setting;

typedef struct hw_overview {
    hw_about about;
    const hw_setting *settings;
    size_t setting_count;
    const uint64_t *collections; /* for each generation, youngest first */
    size_t generation_count;
    uint64_t resident; /* 0 if unknown */
    uint64_t threads;
    const hw_retained *holders;
    const hw_census *census;
} hw_overview;

/* `limit` bounds the rows of each table; 0 for all. */
hw_error *hw_ask_overview(hw_target *target, size_t limit, hw_overview **overview);
hw_error *hw_print_overview(const hw_overview *overview, const hw_output *output);

#endif
