/* What `leaks` and the first screen both start from. */
#ifndef HW_ANALYSIS_LEAKS_LEAKS_H
#define HW_ANALYSIS_LEAKS_LEAKS_H

#include "analysis/groups/groups.h"
#include "analysis/memory/survey.h"
#include "heapwright/leaks.h"
#include "heapwright/threads.h"

typedef struct hw_evidence {
    hw_survey survey;
    hw_memory memory;
    hw_groups groups;          /* of the dominator tree, from the roots */
    const hw_threads *threads; /* from hw_group_threads, if the caller has them anyway */
} hw_evidence;

/* Release the evidence whether or not this fails. */
hw_error *hw_gather_evidence(hw_target *target, hw_arena *arena, hw_evidence *evidence);
void hw_evidence_release(hw_evidence *evidence);

/* All groups, in as much detail as findings need. */
hw_error *hw_group_threads(hw_target *target, bool with_deadlocks, hw_arena *arena, hw_threads *threads);

bool hw_can_find_leaks(const hw_target *target);
hw_error *hw_build_leaks(const hw_evidence *evidence, size_t limit, hw_arena *arena, hw_leaks *leaks);

/* Both steps in one. */
hw_error *hw_find_leaks(hw_target *target, size_t limit, hw_arena *arena, hw_leaks *leaks);

#endif
