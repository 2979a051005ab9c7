/* Breadth first along the real pointers, where the tree shows only dominance. */
#ifndef HW_ANALYSIS_LEAKS_SEARCH_H
#define HW_ANALYSIS_LEAKS_SEARCH_H

#include "analysis/leaks/inquiry.h"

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
    hw_verdict (*judge)(struct hw_search *search, const hw_visit *visit);
    const hw_inquiry *inquiry;
    uint64_t sought; /* for the judge */
} hw_search;

void hw_search_release(hw_search *search);
hw_error *hw_search_from(hw_search *search, uint64_t place, uint32_t from);
hw_error *hw_search_from_roots(hw_search *search);
/* Sets `*found` to a visit, or to HW_NONE once there have been `limit` of them. */
hw_error *hw_search_on(hw_search *search, uint32_t *found);

#endif
