/* The holders as a part of other answers, built in the caller's arena. */
#ifndef HW_ANALYSIS_RETAINED_H
#define HW_ANALYSIS_RETAINED_H

#include "analysis/answer.h"
#include "analysis/groups/groups.h"

hw_error *hw_build_retained(hw_target *target, const hw_retained_query *query, hw_arena *arena,
                            hw_retained *retained);

/* The same from groups of the dominator tree. Rows that retain less than `least_bytes` are left out. */
hw_error *hw_build_holders(const hw_groups *groups, size_t limit, uint64_t least_bytes, hw_arena *arena,
                           hw_retained *retained);

#endif
