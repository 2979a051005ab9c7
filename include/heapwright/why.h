/* Why something is alive: shortest paths from the roots, merged over all matches. */
#ifndef HEAPWRIGHT_WHY_H
#define HEAPWRIGHT_WHY_H

#include "heapwright/target.h"

typedef struct hw_why_query {
    const char *what;
    size_t limit;     /* paths; 0 for all */
    bool with_values; /* the target must have been opened with values too */
} hw_why_query;

typedef struct hw_step {
    const char *name;
    uint64_t repeat;
    uint64_t address;          /* of the step's first object; 0 for the root */
    const char *via;           /* the part that holds the next step, such as a stack's frame; may be NULL */
    bool has_field;            /* that part is a field, or an array's slot */
    uint64_t field;            /* counting pointers, from 0 */
    const char *value;         /* a preview of the object at the address, if asked for; else NULL */
    const char *const *clique; /* the members, if the step is a recursion through several types */
    size_t clique_count;
} hw_step;

/* Stands for all matches whose paths have the same form. The steps are those of the longest. */
typedef struct hw_path {
    hw_amount matches;
    hw_root_name root;
    const hw_step *steps; /* the root first */
    size_t step_count;
} hw_path;

typedef struct hw_why {
    hw_about about;
    const char *what;
    hw_amount matches;
    const hw_path *paths; /* most bytes first */
    size_t path_count;
    size_t omitted_paths;
} hw_why;

hw_error *hw_ask_why(hw_target *target, const hw_why_query *query, hw_why **why);
hw_error *hw_print_why(const hw_why *why, const hw_output *output);

#endif
