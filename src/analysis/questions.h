/* Answers that are also parts of other answers, built in the caller's arena. */
#ifndef HW_ANALYSIS_QUESTIONS_H
#define HW_ANALYSIS_QUESTIONS_H

#include "analysis/answer.h"
#include "analysis/climb.h"

hw_error *hw_build_census(hw_target *target, const hw_census_query *query, hw_arena *arena,
                          hw_census *census);

hw_error *hw_build_retained(hw_target *target, const hw_retained_query *query, hw_arena *arena,
                            hw_retained *retained);

/* The same from groups of the dominator tree. Rows that retain less than `least_bytes` are left out. */
hw_error *hw_build_holders(const hw_groups *groups, size_t limit, uint64_t least_bytes, hw_arena *arena,
                           hw_retained *retained);

hw_error *hw_build_why(hw_target *target, const hw_why_query *query, hw_arena *arena, hw_why *why);

/* The same from groups of the shortest paths, for their selection. */
hw_error *hw_build_paths(const hw_groups *groups, hw_ancestry ancestry, const hw_why_query *query,
                         hw_arena *arena, hw_why *why);

/* `chain` has object numbers from the match up; `root` is an index into the marks' roots, or HW_MANY_ROOTS.
 * Sets all but the path's matches. */
hw_error *hw_build_path(const hw_groups *groups, const hw_u32s *chain, uint32_t root, hw_arena *arena,
                        hw_path *path);

#endif
