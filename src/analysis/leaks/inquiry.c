#include "analysis/leaks/inquiry.h"

#include <math.h>

/* A runtime and its libraries hold up to this much in the healthiest program. */
enum { LEAST_BYTES = 1000 * 1000 };

bool hw_matters(const hw_inquiry *inquiry, uint64_t bytes, unsigned percent) {
    return bytes >= LEAST_BYTES && bytes >= inquiry->target->marks.total.bytes / 100 * percent;
}

hw_purpose hw_purpose_of(const hw_inquiry *inquiry, uint32_t type) {
    if (type == HW_NONE || hw_type_at(inquiry, type)->role != HW_ROLE_DATA)
        return HW_OTHER_PURPOSE;
    if (!inquiry->purposes[type])
        inquiry->purposes[type] = 1 + inquiry->advisor->purpose(hw_target_names(inquiry->target, type));
    return inquiry->purposes[type] - 1;
}

hw_amount hw_count_role(const hw_inquiry *inquiry, hw_role role) {
    const hw_marks *marks = &inquiry->target->marks;
    hw_amount sum = {0};
    for (uint32_t type = 0; type < marks->by_type.count; type++)
        if (hw_type_at(inquiry, type)->role == role)
            hw_amount_add(&sum, marks->by_type.at[type]);
    return sum;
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

bool hw_is_fixed_to_root(const hw_inquiry *inquiry, uint32_t group, hw_root_kind kind) {
    for (; hw_group_at(inquiry, group)->type != HW_NONE; group = hw_group_at(inquiry, group)->parent)
        if (hw_is_mutable(hw_role_of_group(inquiry, group)))
            return false;
    return hw_is_root_group(inquiry, group, kind);
}

hw_error *hw_suspect(const hw_inquiry *inquiry, hw_suspects *suspects, uint32_t group) {
    uint64_t bytes = hw_open_bytes(inquiry, group);
    hw_u32s *groups = &suspects->groups;
    for (uint32_t above = group; bytes && groups->count && above; above = hw_group_at(inquiry, above)->parent)
        if (bsearch(&above, groups->at, groups->count, sizeof above, hw_compare_u32s))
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

static uint32_t dice(uint64_t seed) { return (uint32_t)hw_hash(hw_hash(seed)); }

/* One object is drawn from each stride, which is as long as the highest chance allows. */
hw_error *hw_sample_cohorts(const hw_inquiry *inquiry, const float *chances, hw_u64s *samples) {
    const uint64_t count = inquiry->tree->count;
    double highest = 0;
    for (size_t id = 0; id < inquiry->groups->cohorts.count; id++)
        highest = fmax(highest, chances[id]);
    if (!highest)
        return NULL;
    const uint64_t stride = (uint64_t)fmin(fmax(1 / highest, 1), (double)count);
    for (uint64_t start = 0; start < count; start += stride) {
        uint64_t object = stride > 1 ? start + (stride * dice(start) >> 32) : start;
        uint64_t cohort = inquiry->tree->labels[hw_min(object, count - 1)] & ~HW_CLASSIFIED;
        if (chances[cohort] && object < count &&
            (double)dice(~object) < chances[cohort] * (double)stride * 0x1p32)
            HW_TRY(HW_APPEND(samples, cohort << 32 | object));
    }
    return NULL;
}
