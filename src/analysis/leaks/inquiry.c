#include "analysis/leaks/inquiry.h"

/* A runtime and its libraries hold up to this much in the healthiest program. */
enum { LEAST_BYTES = 1000 * 1000 };

bool hw_matters(const hw_inquiry *inquiry, uint64_t bytes, unsigned percent) {
    return bytes >= LEAST_BYTES && bytes >= inquiry->target->marks.total.bytes / 100 * percent;
}

uint64_t hw_open_bytes(const hw_inquiry *inquiry, uint32_t group) {
    for (uint32_t above = group; above; above = hw_group_at(inquiry, above)->parent)
        if (inquiry->of[above].is_claimed)
            return 0;
    return inquiry->of[group].open;
}

uint64_t hw_claim(hw_inquiry *inquiry, uint32_t group) {
    uint64_t bytes = hw_open_bytes(inquiry, group);
    inquiry->of[group].is_claimed = true;
    for (; group; group = hw_group_at(inquiry, group)->parent)
        inquiry->of[group].open -= bytes;
    return bytes;
}

bool hw_is_root_group(const hw_inquiry *inquiry, uint32_t group, hw_root_kind kind) {
    const hw_group *at = hw_group_at(inquiry, group);
    return group && at->type == HW_NONE && at->root != HW_MANY_ROOTS &&
           inquiry->target->marks.roots.at[at->root].kind == kind;
}

uint32_t hw_object_at(const hw_inquiry *inquiry, uint64_t pointer) {
    const hw_target *target = inquiry->target;
    uint64_t place = hw_heap_place(&target->heap, pointer);
    return place < target->heap.heap_places && hw_bit(target->marks.marked, place)
               ? hw_tree_number(inquiry->tree, place)
               : HW_NONE;
}

static int compare_groups(const void *a, const void *b) {
    return hw_compare(*(const uint32_t *)a, *(const uint32_t *)b);
}

hw_error *hw_suspect(const hw_inquiry *inquiry, hw_suspects *suspects, uint32_t group) {
    uint64_t bytes = hw_open_bytes(inquiry, group);
    hw_u32s *groups = &suspects->groups;
    for (uint32_t above = group; bytes && groups->count && above; above = hw_group_at(inquiry, above)->parent)
        if (bsearch(&above, groups->at, groups->count, sizeof above, compare_groups))
            return NULL;
    if (!bytes)
        return NULL;
    if (!groups->count || bytes > inquiry->of[suspects->largest].open)
        suspects->largest = group;
    suspects->bytes += bytes;
    suspects->heads += hw_group_at(inquiry, group)->heads;
    return HW_APPEND(groups, group);
}

void hw_claim_suspects(hw_inquiry *inquiry, const hw_suspects *suspects) {
    HW_EACH(group, &suspects->groups) { hw_claim(inquiry, *group); }
}

hw_error *hw_sample_cohorts(const hw_inquiry *inquiry, const uint32_t *wanted, hw_u64s *samples) {
    const hw_groups *groups = inquiry->groups;
    /* An object is taken if its number, scrambled, is below its cohort's bar. */
    HW_SCOPED_MEMORY uint64_t *bars = calloc(groups->cohorts.count + 1, sizeof *bars);
    if (!bars)
        return HW_NO_MEMORY;
    uint64_t highest = 0;
    for (size_t id = 0; id < groups->cohorts.count; id++) {
        bars[id] = ((uint64_t)wanted[id] << 32) / hw_max(groups->cohorts.at[id].amount.objects, 1);
        highest = hw_max(highest, bars[id]);
    }
    const uint32_t *labels = inquiry->tree->labels;
    for (uint32_t object = 0, count = highest ? inquiry->tree->count : 0; object < count; object++) {
        uint64_t cohort = labels[object] & ~HW_ROOTED;
        if (bars[cohort] && (uint32_t)hw_hash(hw_hash(object)) < bars[cohort])
            HW_TRY(HW_APPEND(samples, cohort << 32 | object));
    }
    HW_SORT(samples, hw_compare_keys);
    return NULL;
}
