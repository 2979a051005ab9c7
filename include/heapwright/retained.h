/* What would be freed if something went away: the dominator tree, with spines folded and siblings grouped. */
#ifndef HEAPWRIGHT_RETAINED_H
#define HEAPWRIGHT_RETAINED_H

#include "heapwright/target.h"

typedef struct hw_retained_query {
    const char *what; /* where to start; NULL for the roots */
    size_t limit;     /* rows at all levels together, taken largest first; 0 for all */
    bool with_values; /* the target must have been opened with values too */
} hw_retained_query;

typedef struct hw_retained_row {
    uint64_t address; /* of one of the row's heads */
    const char *name;
    const char *container; /* "Map", "list", ... if the row is the spine of one; else NULL */
    hw_root_name root;     /* both NULL below the top level */
    uint64_t heads;        /* separate structures that the row groups */
    uint64_t entries;      /* in those containers, where that is known; else 0 */
    hw_amount own;         /* the objects folded into the row */
    uint64_t retained;     /* own bytes, and all that lies below */
    bool has_field;        /* all heads hang from one field of the row above */
    unsigned field;        /* counting its pointers, from 0 */
    const char *value;     /* a preview of the object at the address, if asked for; else NULL */
    const struct hw_retained_row *children; /* largest first */
    size_t child_count;
} hw_retained_row;

typedef struct hw_retained {
    hw_about about;
    const hw_retained_row *rows;
    size_t row_count;
    size_t omitted_rows; /* at all levels */
    uint64_t retained;   /* by all top-level rows, shown or not */
} hw_retained;

hw_error *hw_ask_retained(hw_target *target, const hw_retained_query *query, hw_retained **retained);
hw_error *hw_print_retained(const hw_retained *retained, const hw_output *output);

#endif
