/* The search for leaks works on the groups of the dominator tree, and looks at single objects only to test
 * a suspicion. A finding claims the groups that it explains, with all below them, and later detectors see
 * only what is still open: that is why one cause gives one finding. */
#ifndef HW_ANALYSIS_LEAKS_INQUIRY_H
#define HW_ANALYSIS_LEAKS_INQUIRY_H

#include "analysis/leaks/leaks.h"
#include "base/figures.h"
#include "runtime/advisor.h"

typedef struct hw_standing {
    uint64_t retained;
    uint64_t open;      /* the part of that which no finding below has claimed */
    uint64_t immutable; /* the part that lies behind no mutable cell, lock or thread */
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
    hw_reader *reader;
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

/* inquiry.c */

/* Whether so many bytes are worth a finding, which takes at least `percent` of the live heap. */
bool hw_matters(const hw_inquiry *inquiry, uint64_t bytes, unsigned percent);

/* 0 within a claimed group. */
uint64_t hw_open_bytes(const hw_inquiry *inquiry, uint32_t group);
/* Gives the bytes that were open. */
uint64_t hw_claim(hw_inquiry *inquiry, uint32_t group);

/* Whether this is the group of a root of that kind. */
bool hw_is_root_group(const hw_inquiry *inquiry, uint32_t group, hw_root_kind kind);

/* The live object that a pointer leads to, or HW_NONE. */
uint32_t hw_object_at(const hw_inquiry *inquiry, uint64_t pointer);

/* Groups with one cause, which is reported by the largest. */
typedef struct hw_suspects {
    hw_u32s groups;
    uint64_t bytes, heads;
    uint32_t largest;
} hw_suspects;

/* Passes over a group that is claimed, or lies below the suspects so far. Add parents first. */
hw_error *hw_suspect(const hw_inquiry *inquiry, hw_suspects *suspects, uint32_t group);
void hw_claim_suspects(hw_inquiry *inquiry, const hw_suspects *suspects);

/* Appends about `wanted` objects of each cohort that has a number in `wanted`, chosen at random but the
 * same each time, as the cohort << 32 | the object. They come sorted. */
hw_error *hw_sample_cohorts(const hw_inquiry *inquiry, const uint32_t *wanted, hw_u64s *samples);

/* search.c: breadth first along the real pointers, where the tree shows only dominance. */

typedef enum hw_verdict { HW_GO_ON, HW_LEAVE, HW_FOUND } hw_verdict;

typedef struct hw_visit {
    uint64_t place;
    uint32_t object;
    uint32_t from; /* a visit, or HW_ROOTED and a root */
} hw_visit;

typedef struct hw_search {
    HW_ARRAY(hw_visit) visits;
    hw_map seen; /* from an object to its visit */
    size_t next, limit;
    /* The reader holds the visit's object. */
    hw_verdict (*judge)(const struct hw_search *search, const hw_visit *visit);
    const hw_inquiry *inquiry;
    uint64_t sought; /* for the judge */
} hw_search;

void hw_search_release(hw_search *search);
hw_error *hw_search_from(hw_search *search, uint64_t place, uint32_t from);
hw_error *hw_search_from_roots(hw_search *search);
/* Sets `*found` to a visit, or to HW_NONE once there have been `limit` of them. */
hw_error *hw_search_on(hw_search *search, uint32_t *found);

/* trail.c */

typedef struct hw_trail {
    hw_path path;
    const char *holder;  /* of the path's last object, in words */
    const char *subject; /* the everyday name of what holds it directly; may be NULL */
    hw_role holder_role; /* HW_ROLE_STACK for a root */
    bool is_element;     /* of a container or an array */
} hw_trail;

/* A path to `object`, or to the first object of its group on the way there if `any_of_group`. */
hw_error *hw_find_trail(const hw_inquiry *inquiry, uint32_t object, bool any_of_group, hw_trail *trail);

static inline hw_error *hw_trail_to_group(const hw_inquiry *inquiry, uint32_t group, hw_trail *trail) {
    return hw_find_trail(inquiry, hw_group_at(inquiry, group)->example, true, trail);
}

/* Such as "a Map", "20 lists" or "20 × Main.Order". */
const char *hw_count_of(const hw_inquiry *inquiry, uint32_t type, uint64_t count);

/* Where a thunk's or a closure's code is, in parentheses after a blank; empty if that is unknown. */
const char *hw_origin(const hw_inquiry *inquiry, uint32_t type);

/* What the bulk below a group is, such as "a Map of 100,000 entries". */
const char *hw_describe_bulk(const hw_inquiry *inquiry, uint32_t group);

/* leaks.c: adds a finding. Its remedy follows from the cause and the trail's subject. */
hw_error *hw_report(hw_inquiry *inquiry, hw_cause cause, uint64_t bytes, const hw_trail *trail,
                    const char *summary);

static inline hw_finding *hw_last_finding(const hw_inquiry *inquiry) {
    return &inquiry->findings.at[inquiry->findings.count - 1];
}

/* The detectors. */
hw_error *hw_find_unread_channels(hw_inquiry *inquiry);
hw_error *hw_find_thread_pileups(hw_inquiry *inquiry);
hw_error *hw_find_deep_stacks(hw_inquiry *inquiry);
hw_error *hw_find_foreign_memory(hw_inquiry *inquiry);
hw_error *hw_find_weak_pileups(hw_inquiry *inquiry);
hw_error *hw_find_top_level_values(hw_inquiry *inquiry);
hw_error *hw_find_chains(hw_inquiry *inquiry);
hw_error *hw_find_slices(hw_inquiry *inquiry);
hw_error *hw_find_lazy_holders(hw_inquiry *inquiry);
hw_error *hw_find_pinned_fragmentation(hw_inquiry *inquiry);
hw_error *hw_find_duplicates(hw_inquiry *inquiry);

#endif
