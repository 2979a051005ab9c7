/* What is alive. */
#ifndef HEAPWRIGHT_CENSUS_H
#define HEAPWRIGHT_CENSUS_H

#include "heapwright/target.h"

typedef struct hw_census_query {
    const char *by; /* "constructor" (the default), "kind", "closure-type", "module" or "package" */
    size_t limit;   /* rows; 0 for all */
    bool accounting;
} hw_census_query;

typedef struct hw_census_row {
    const char *name;
    const char *package; /* NULL unless the row is a constructor */
    hw_amount amount;
} hw_census_row;

typedef struct hw_figure {
    const char *name;
    uint64_t value;
} hw_figure;

typedef struct hw_census {
    hw_about about;
    const char *by;
    const hw_census_row *rows; /* largest first */
    size_t row_count;
    size_t omitted_rows;
    hw_amount omitted;
    const hw_figure *accounting; /* the same heap as the runtime's own statistics count it */
    size_t accounting_count;
} hw_census;

hw_error *hw_ask_census(hw_target *target, const hw_census_query *query, hw_census **census);
hw_error *hw_print_census(const hw_census *census, const hw_output *output);

#endif
