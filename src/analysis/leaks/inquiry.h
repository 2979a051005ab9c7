/* The search for leaks works on the groups of the dominator tree, and looks at single objects only to test
 * a suspicion. A finding claims the groups that it explains, with all below them, and later detectors see
 * only what is still open: that is why one cause gives one finding. */
#ifndef HW_ANALYSIS_LEAKS_INQUIRY_H
#define HW_ANALYSIS_LEAKS_INQUIRY_H

#include "analysis/leaks/leaks.h"
#include "base/figures.h"
#include "runtime/advisor.h"

enum { HW_MANY_THREADS = 500 };

typedef struct hw_standing {
    uint64_t retained_objects;
    uint64_t open;      /* the part of the retained bytes which no finding below has claimed */
    uint64_t immutable; /* the part that lies behind no mutable cell, lock or thread */
    uint32_t heaviest;  /* the child that retains most, or 0 */
    bool is_claimed;
} hw_standing;

typedef struct hw_inquiry {
    hw_target *target;
    const hw_advisor *advisor;
    const hw_evidence *evidence;
    const hw_groups *groups;
    const hw_tree *tree;
    hw_arena *arena;
    hw_standing *of; /* by group */
    uint32_t group_count;
    uint8_t *purposes; /* by type: 1 + its purpose, once that has been asked */
    hw_reader *reader;
    hw_threads threads; /* may have no groups if there are fewer than HW_MANY_THREADS */
    HW_ARRAY(hw_finding) findings;
    uint64_t foreign_bytes; /* once that is a finding */
} hw_inquiry;

static inline const hw_group *hw_group_at(const hw_inquiry *inquiry, uint32_t group) {
    return &inquiry->groups->groups.at[group];
}

static inline const hw_type *hw_type_at(const hw_inquiry *inquiry, uint32_t type) {
    return &hw_target_type(inquiry->target, type)->type;
}

/* A root's group counts as internal. */
static inline hw_role hw_role_of_group(const hw_inquiry *inquiry, uint32_t group) {
    uint32_t type = hw_group_at(inquiry, group)->type;
    return type == HW_NONE ? HW_ROLE_INTERNAL : hw_type_at(inquiry, type)->role;
}

static inline uint32_t hw_type_of_object(const hw_inquiry *inquiry, uint32_t object) {
    return hw_label_type(hw_cohort_of(inquiry->groups, object)->label);
}

static inline uint32_t hw_group_of_object(const hw_inquiry *inquiry, uint32_t object) {
    return hw_cohort_of(inquiry->groups, object)->group;
}

static inline bool hw_is_mutable(hw_role role) {
    return role == HW_ROLE_CELL || role == HW_ROLE_LOCK || role == HW_ROLE_THREAD;
}

/* Whether so many bytes are worth a finding, which takes at least `percent` of the live heap. */
bool hw_matters(const hw_inquiry *inquiry, uint64_t bytes, unsigned percent);

/* `type` may be HW_NONE. Only the first call for a type changes anything. */
hw_purpose hw_purpose_of(const hw_inquiry *inquiry, uint32_t type);

/* All that is alive, claimed or not. */
hw_amount hw_count_role(const hw_inquiry *inquiry, hw_role role);

/* 0 within a claimed group. */
uint64_t hw_open_bytes(const hw_inquiry *inquiry, uint32_t group);
/* Gives the bytes that were open. */
uint64_t hw_claim(hw_inquiry *inquiry, uint32_t group);

/* Whether this is the group of a root of that kind. */
bool hw_is_root_group(const hw_inquiry *inquiry, uint32_t group, hw_root_kind kind);

/* Whether a root of that kind keeps the group, with nothing mutable in between. */
bool hw_is_fixed_to_root(const hw_inquiry *inquiry, uint32_t group, hw_root_kind kind);

/* Groups with one cause, which is reported by the largest. */
typedef struct hw_suspects {
    hw_u32s groups;
    uint64_t bytes, heads;
    uint32_t largest;
} hw_suspects;

/* Passes over a group that is claimed, or lies below the suspects so far. Add parents first. */
hw_error *hw_suspect(const hw_inquiry *inquiry, hw_suspects *suspects, uint32_t group);
void hw_claim_suspects(hw_inquiry *inquiry, const hw_suspects *suspects);

/* Takes each object with the chance that `chances` gives its cohort, at random but the same each time.
 * Appends the cohort << 32 | the object, in the order of the objects. */
hw_error *hw_sample_cohorts(const hw_inquiry *inquiry, const float *chances, hw_u64s *samples);

#endif
