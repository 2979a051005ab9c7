/* Where the resident set goes. Open the target `with_ledger`. */
#ifndef HEAPWRIGHT_MEMORY_H
#define HEAPWRIGHT_MEMORY_H

#include "heapwright/target.h"

typedef enum hw_account {
    HW_LIVE_OBJECTS,
    HW_UNUSED_STACK,
    HW_GARBAGE,
    HW_NURSERY,
    HW_PINNED_WASTE,
    HW_BLOCK_ENDS,
    HW_FREE_BLOCKS,
    HW_GIVEN_BACK,
    HW_BOOKKEEPING,
    HW_RUNTIME_STACKS,
    HW_MALLOC, /* this and the rest lie outside the runtime's heap */
    HW_NATIVE_STACKS,
    HW_MAPPED_FILES,
    HW_ACCOUNTS
} hw_account;

typedef struct hw_memory_row {
    const char *name, *meaning;
    uint64_t bytes;
} hw_memory_row;

typedef struct hw_generation {
    uint64_t bytes, live;
} hw_generation;

/* How many units are empty, and how many are up to a quarter, a half, three quarters and wholly full. */
enum { HW_OCCUPANCY_CLASSES = 5 };
typedef struct hw_occupancy {
    uint64_t unit; /* in bytes; 0 if the runtime has no such thing */
    uint64_t counts[HW_OCCUPANCY_CLASSES];
} hw_occupancy;

typedef struct hw_memory {
    hw_about about;
    uint64_t resident; /* the sum of the rows */
    bool measured;     /* if not, as for a core file, every page that the target holds counts as resident */
    uint64_t swapped;
    uint64_t reserved; /* address space with no memory behind it */
    hw_memory_row rows[HW_ACCOUNTS];
    const hw_generation *generations; /* youngest first */
    size_t generation_count;
    hw_occupancy blocks, pinned_blocks; /* by their live bytes */
    hw_occupancy megablocks;            /* by their blocks in use */
    const char *const *explanations;
    size_t explanation_count;
    uint64_t movable; /* the live bytes that a copying collection would copy */
} hw_memory;

hw_error *hw_ask_memory(hw_target *target, hw_memory **memory);
hw_error *hw_print_memory(const hw_memory *memory, const hw_output *output);

#endif
