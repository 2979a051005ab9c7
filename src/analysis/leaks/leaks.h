/* What `leaks` and the first screen both start from. */
#ifndef HW_ANALYSIS_LEAKS_LEAKS_H
#define HW_ANALYSIS_LEAKS_LEAKS_H

#include "analysis/groups.h"
#include "analysis/survey.h"
#include "heapwright/leaks.h"

typedef struct hw_evidence {
    hw_survey survey;
    hw_memory memory;
    hw_groups groups; /* of the dominator tree, from the roots */
} hw_evidence;

/* Release the evidence whether or not this fails. */
hw_error *hw_gather_evidence(hw_target *target, hw_arena *arena, hw_evidence *evidence);
void hw_evidence_release(hw_evidence *evidence);

bool hw_can_find_leaks(const hw_target *target);
hw_error *hw_build_leaks(const hw_evidence *evidence, size_t limit, hw_arena *arena, hw_leaks *leaks);

#endif
