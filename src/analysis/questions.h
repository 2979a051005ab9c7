/* Answers that are also parts of other answers, built in the caller's arena. */
#ifndef HW_ANALYSIS_QUESTIONS_H
#define HW_ANALYSIS_QUESTIONS_H

#include "analysis/answer.h"

hw_error *hw_build_census(hw_target *target, const hw_census_query *query, hw_arena *arena,
                          hw_census *census);

/* Rows that retain less than `least_bytes` are left out. */
hw_error *hw_build_retained(hw_target *target, const hw_retained_query *query, uint64_t least_bytes,
                            hw_arena *arena, hw_retained *retained);

#endif
