/* The paths to some matches as a part of other answers, built in the caller's arena. */
#ifndef HW_ANALYSIS_WHY_WHY_H
#define HW_ANALYSIS_WHY_WHY_H

#include "analysis/answer.h"
#include "analysis/why/climb.h"

hw_error *hw_build_why(hw_target *target, const hw_why_query *query, hw_arena *arena, hw_why *why);

/* The same from groups of the shortest paths, for their selection. */
hw_error *hw_build_paths(const hw_groups *groups, hw_ancestry ancestry, const hw_why_query *query,
                         hw_arena *arena, hw_why *why);

#endif
