/* The first screen. Open the target `with_ledger` and `with_stacks`. */
#ifndef HEAPWRIGHT_OVERVIEW_H
#define HEAPWRIGHT_OVERVIEW_H

#include "heapwright/census.h"
#include "heapwright/leaks.h"
#include "heapwright/memory.h"
#include "heapwright/retained.h"
#include "heapwright/threads.h"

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
    uint64_t thread_count;

    /* Each is NULL where the runtime cannot say. */
    const hw_memory *memory;
    const hw_leaks *leaks;
    const hw_retained *holders;
    const hw_census *census;
    const hw_threads *threads;
} hw_overview;

enum { HW_ONE_SCREEN = 12 };

/* `limit` bounds the rows of each table; 0 for all. Findings take their room from the tables. */
hw_error *hw_ask_overview(hw_target *target, size_t limit, hw_overview **overview);
hw_error *hw_print_overview(const hw_overview *overview, const hw_output *output);

#endif
