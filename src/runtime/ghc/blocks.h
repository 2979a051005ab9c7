/* The block allocator. Each megablock begins with a descriptor for each of its blocks, except where a
 * group runs on from the megablock before. */
#ifndef HW_RUNTIME_GHC_BLOCKS_H
#define HW_RUNTIME_GHC_BLOCKS_H

#include "runtime/ghc/ghc.h"

static inline uint64_t ghc_descriptor(uint64_t address) {
    return hw_round_down(address, GHC_MEGABLOCK) + address % GHC_MEGABLOCK / GHC_BLOCK * GHC_DESCRIPTOR_SIZE;
}

static inline bool ghc_is_descriptor(const ghc_runtime *ghc, uint64_t address) {
    return hw_range_has(ghc->heap, address) && !(address % GHC_DESCRIPTOR_SIZE) &&
           address % GHC_MEGABLOCK < GHC_FIRST_BLOCK * GHC_BLOCK;
}

static inline uint16_t ghc_block_flags(const ghc_runtime *ghc, uint64_t address) {
    return (uint16_t)ghc_word(ghc, ghc_descriptor(address) + GHC_BD_FLAGS);
}

typedef struct ghc_group {
    hw_range range;
    uint16_t flags;
} ghc_group;

/* Visits the groups of blocks that are in use, in address order. Works on a running process too. */
typedef struct ghc_groups {
    const ghc_runtime *ghc;
    uint64_t next;   /* block */
    uint64_t loaded; /* the megablock that `descriptors` is of */
    uint8_t descriptors[GHC_BLOCKS_PER_MEGABLOCK * GHC_DESCRIPTOR_SIZE];
} ghc_groups;

void hw_ghc_groups_begin(ghc_groups *groups, const ghc_runtime *ghc);
bool hw_ghc_next_group(ghc_groups *groups, ghc_group *group);

/* False if `address` is in no group that is in use. */
bool hw_ghc_group_at(const ghc_runtime *ghc, uint64_t address, ghc_group *group);

/* nursery.c: the blocks that no capability has come to since the last collection, merged. Works on a running
 * process too, but means nothing during a collection. */
hw_error *hw_ghc_unused_nursery(const ghc_runtime *ghc, hw_ranges *unused);

#endif
