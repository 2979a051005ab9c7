/* Folds a long sequence, such as the frames of a stack or the steps of a path, as it streams by.
 *
 * Adjacent items with one key are a run. A key that comes again after others closes a clique, which takes
 * in all since its first appearance; cliques that overlap are one. Memory goes with the number of keys. */
#ifndef HW_ANALYSIS_FOLD_H
#define HW_ANALYSIS_FOLD_H

#include "base/array.h"
#include "base/map.h"

typedef struct hw_fold_block {
    uint64_t level; /* the number of items ahead of it */
    uint64_t count;
    size_t first_member; /* its members end where the next block's begin; a clique has several */
} hw_fold_block;

typedef struct hw_fold_member {
    uint64_t key;
    uint64_t item; /* the caller's word for the first item with that key */
} hw_fold_member;

/* All zeros is an empty fold. */
typedef struct hw_fold {
    HW_ARRAY(hw_fold_block) blocks;
    HW_ARRAY(hw_fold_member) members;
    hw_map member_of_key;
    uint64_t last_key;
} hw_fold;

void hw_fold_release(hw_fold *fold);

/* `may_recur` is false for a key whose coming again means nothing, such as a higher-order function's. */
hw_error *hw_fold_add(hw_fold *fold, uint64_t key, uint64_t item, uint64_t count, bool may_recur);

/* The same as adding an item that may recur, if its key is a member of the last block; else false. */
static inline bool hw_fold_extend(hw_fold *fold, uint64_t key, uint64_t count) {
    uint64_t member;
    if (!hw_map_get(&fold->member_of_key, key, &member) ||
        member < fold->blocks.at[fold->blocks.count - 1].first_member)
        return false;
    fold->blocks.at[fold->blocks.count - 1].count += count;
    fold->last_key = key;
    return true;
}

static inline size_t hw_fold_member_count(const hw_fold *fold, const hw_fold_block *block) {
    return (block + 1 < fold->blocks.at + fold->blocks.count ? block[1].first_member : fold->members.count) -
           block->first_member;
}

#endif
