/* Addresses do not survive a collection, but the names on the way down the dominator tree do. A holder's
 * key is a hash of those, so equal keys in two portraits are the same holder. */
#ifndef HW_ANALYSIS_GROWTH_PORTRAIT_H
#define HW_ANALYSIS_GROWTH_PORTRAIT_H

#include "analysis/answer.h"
#include "heapwright/growth.h"

/* The groups that have the same names above them. Roots of one kind are one. Holder 0 is the top. */
typedef struct hw_holder {
    uint64_t key;
    uint32_t parent; /* comes before it */
    const char *name;
    const char *root; /* that its largest group lies under */
    uint64_t objects, retained;
} hw_holder;

typedef struct hw_named_amount {
    uint64_t key;
    const char *name;
    hw_amount amount;
} hw_named_amount;

/* What one holder has of one type. */
typedef struct hw_holding {
    uint64_t key, type_key;
    uint32_t holder;
    uint64_t bytes;
} hw_holding;

struct hw_portrait {
    hw_about about;
    const hw_holder *holders;
    const hw_named_amount *types; /* sorted */
    const hw_holding *holdings;   /* sorted */
    size_t holder_count, type_count, holding_count;
};

uint64_t hw_key_of_name(const char *name, uint64_t above);

/* diff.c */
hw_error *hw_build_diff(const hw_portrait *before, const hw_portrait *after, size_t limit, hw_arena *arena,
                        hw_diff *diff);

#endif
