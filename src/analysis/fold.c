#include "analysis/fold.h"

void hw_fold_release(hw_fold *fold) {
    free(fold->blocks.at);
    free(fold->members.at);
    hw_map_clear(&fold->member_of_key);
}

/* Joins the blocks from the one that has `member` on, and lists each of their keys once. */
static hw_error *close_clique(hw_fold *fold, uint64_t member) {
    hw_fold_block *last = &fold->blocks.at[fold->blocks.count - 1];
    if (last->first_member <= member)
        return NULL;
    for (; last->first_member > member; last--, fold->blocks.count--)
        last[-1].count += last->count;
    size_t kept = last[1].first_member;
    for (size_t i = kept; i < fold->members.count; i++) {
        uint64_t key = fold->members.at[i].key, first = i;
        hw_map_get(&fold->member_of_key, key, &first);
        bool is_listed = false;
        for (size_t j = last->first_member; first != i && j < kept && !is_listed; j++)
            is_listed = fold->members.at[j].key == key;
        if (is_listed)
            continue;
        if (first == i)
            HW_TRY(hw_map_put(&fold->member_of_key, key, kept));
        fold->members.at[kept++] = fold->members.at[i];
    }
    fold->members.count = kept;
    return NULL;
}

hw_error *hw_fold_add(hw_fold *fold, uint64_t key, uint64_t item, uint64_t count, bool may_recur) {
    hw_fold_block *last = fold->blocks.count ? &fold->blocks.at[fold->blocks.count - 1] : NULL;
    bool continues = last && key == fold->last_key;
    uint64_t member;
    bool is_known = !continues && hw_map_get(&fold->member_of_key, key, &member);
    fold->last_key = key;
    if (last && (continues || (is_known && may_recur))) {
        last->count += count;
        return continues ? NULL : close_clique(fold, member);
    }
    if (!is_known)
        HW_TRY(hw_map_put(&fold->member_of_key, key, fold->members.count));
    uint64_t level = last ? last->level + last->count : 0;
    HW_TRY(HW_APPEND(&fold->blocks, (hw_fold_block){level, count, fold->members.count}));
    return HW_APPEND(&fold->members, (hw_fold_member){key, item});
}
