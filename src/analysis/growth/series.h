/* A straight line through each type's sizes, in constant space. */
#ifndef HW_ANALYSIS_GROWTH_SERIES_H
#define HW_ANALYSIS_GROWTH_SERIES_H

#include "analysis/growth/portrait.h"

/* A type that a sample lacks counts as 0, which adds nothing to these. */
typedef struct hw_sums {
    double size, size_squared, size_by_time;
} hw_sums;

/* All zeros is an empty one. */
typedef struct hw_series {
    uint64_t samples;
    double time, time_squared, last_time;
    hw_sums total;
    HW_ARRAY(hw_sums) types;
    hw_map index;
    hw_portrait *first, *last;
} hw_series;

void hw_series_release(hw_series *series);

/* Takes the portrait over, even on failure. */
hw_error *hw_series_add(hw_series *series, double seconds, hw_portrait *portrait);

/* Sets what follows from the samples. */
hw_error *hw_build_trends(const hw_series *series, hw_arena *arena, hw_trends *trends);

#endif
