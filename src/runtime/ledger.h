/* What a runtime does with the memory that it manages.
 *
 * The runtime only divides its address space into parcels. Which pages are resident and which objects are
 * alive is worked out for it, and so is all that lies outside the parcels. A live capture for this has
 * `needs.ledger` set: `plan` must then copy whatever `parcels` reads. */
#ifndef HW_RUNTIME_LEDGER_H
#define HW_RUNTIME_LEDGER_H

#include "runtime/runtime.h"

typedef enum hw_use {
    HW_USE_OBJECTS,     /* what is not alive here is garbage that the next collection frees */
    HW_USE_NURSERY,     /* kept for new objects, however few are alive */
    HW_USE_PINNED,      /* freed only whole, so one live object keeps the parcel */
    HW_USE_STACKS,      /* the runtime's own stacks, where they are not objects that count */
    HW_USE_FREE,        /* holds nothing */
    HW_USE_BOOKKEEPING, /* block headers, mark bits, remembered sets */
    HW_USES
} hw_use;

/* A block, or a run of blocks with one use. Its ends need not be on page boundaries. */
typedef struct hw_parcel {
    hw_range range;
    uint64_t unfilled;  /* bytes at its end that no object was ever given */
    uint8_t use;        /* hw_use */
    uint8_t generation; /* 0 is the youngest */
    bool is_movable;    /* a collector may copy its objects elsewhere */
} hw_parcel;
typedef HW_ARRAY(hw_parcel) hw_parcels;

struct hw_memory;
typedef HW_ARRAY(const char *) hw_sentences;

typedef struct hw_ledger_ops {
    /* The units that the allocator hands out and takes from the system; 0 where there is none. */
    uint64_t block_size, megablock_size;

    /* Appends parcels that do not overlap, in any order. Without it, each space is one parcel. */
    hw_error *(*parcels)(hw_runtime *runtime, hw_parcels *parcels);

    /* The rest are optional. */

    /* The bytes of a live stack object that hold no frames. Called from many threads at once. */
    uint64_t (*unused_stack)(const hw_runtime *runtime, uint64_t address);
    /* Appends what a reader of this ledger should know about this runtime. */
    hw_error *(*explain)(hw_runtime *runtime, const struct hw_memory *memory, hw_arena *arena,
                         hw_sentences *sentences);
    /* What the runtime knows about leaks. */
    const struct hw_advisor *advisor;
} hw_ledger_ops;

#endif
