/* Objects field by field: the matches, and what they lead to, each once. */
#ifndef HW_ANALYSIS_VALUE_RAW_H
#define HW_ANALYSIS_VALUE_RAW_H

#include "analysis/target.h"
#include "analysis/value/terms.h"

/* Sets the objects of an answer that has its values. */
hw_error *hw_list_raw(hw_target *target, const hw_bounds *bounds, hw_arena *arena, hw_show *show);

hw_bounds hw_show_bounds(const hw_show_query *query);

#endif
