/* What is alive. */
#ifndef HEAPWRIGHT_CENSUS_H
#define HEAPWRIGHT_CENSUS_H

#include "heapwright/target.h"

typedef struct hw_census_query {
    /* "constructor" (the default), "kind", "closure-type", "module", "package", "source", "cost-centre",
     * "era" or "size". Several, with commas between, nest. */
    const char *by;
    const char *under; /* if not NULL, count only what matches this, and what that retains */
    size_t limit;      /* rows at all levels together, taken largest first; 0 for all */
    bool accounting;
} hw_census_query;

/* All strings but the name are NULL where unknown. */
typedef struct hw_census_row {
    const char *name;
    const char *package; /* of a constructor, thunk or function */
    const char *source;  /* of a thunk, function or cost centre */
    const char *type;    /* of a thunk or function */
    const char *label;   /* tells it from others of the same name, and is the same in every run */
    hw_amount amount;
    uint64_t guessed_bytes;               /* those whose module or package is a guess */
    const struct hw_census_row *children; /* by the next key, largest first */
    size_t child_count;
    size_t omitted_rows; /* among the children */
    hw_amount omitted;
} hw_census_row;

typedef struct hw_figure {
    const char *name;
    uint64_t value;
} hw_figure;

typedef struct hw_census {
    hw_about about;
    const char *by, *under;
    hw_amount total;           /* of the rows, shown or not */
    const hw_census_row *rows; /* largest first */
    size_t row_count;
    size_t omitted_rows;
    hw_amount omitted;
    const hw_figure *accounting; /* the same heap as the runtime's own statistics count it */
    size_t accounting_count;
} hw_census;

/* Finds the mistakes that need no target to be seen. */
hw_error *hw_check_census(const hw_census_query *query);

hw_error *hw_ask_census(hw_target *target, const hw_census_query *query, hw_census **census);
hw_error *hw_print_census(const hw_census *census, const hw_output *output);

#endif
