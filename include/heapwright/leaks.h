/* Named causes of growth. Open the target `with_ledger` and `with_stacks`; `with_values` lets equal large
 * byte arrays be found too. */
#ifndef HEAPWRIGHT_LEAKS_H
#define HEAPWRIGHT_LEAKS_H

#include "heapwright/why.h"

typedef struct hw_finding {
    const char *kind; /* "thunk-chain", "caf", ... */
    uint64_t bytes;
    bool is_estimate;
    const char *holder; /* such as "a field of Main.Stats in a TVar" */
    const char *summary, *remedy;
    hw_path path; /* to one example; it has no steps for memory outside the heap */
} hw_finding;

typedef struct hw_leaks {
    hw_about about;
    const hw_finding *findings; /* largest first; no byte is in two of them */
    size_t finding_count;
    size_t omitted_findings;
} hw_leaks;

/* `limit` bounds the findings; 0 for all. */
hw_error *hw_ask_leaks(hw_target *target, size_t limit, hw_leaks **leaks);
hw_error *hw_print_leaks(const hw_leaks *leaks, const hw_output *output);

#endif
