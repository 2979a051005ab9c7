/* Someone who asks for a Map wants whole maps, not their subtrees, and the largest first. */
#ifndef HW_ANALYSIS_VALUE_OUTERMOST_H
#define HW_ANALYSIS_VALUE_OUTERMOST_H

#include "analysis/target.h"
#include "heapwright/show.h"

/* Counts the objects of these types into `show`, and appends up to `limit` that no other leads to. One
 * member stands for a ring. */
hw_error *hw_find_outermost(hw_target *target, const bool *types, uint64_t limit, hw_show *show,
                            hw_u64s *addresses);

#endif
