/* The census as a part of other answers, built in the caller's arena. */
#ifndef HW_ANALYSIS_CENSUS_CENSUS_H
#define HW_ANALYSIS_CENSUS_CENSUS_H

#include "analysis/answer.h"

hw_error *hw_build_census(hw_target *target, const hw_census_query *query, hw_arena *arena,
                          hw_census *census);

#endif
