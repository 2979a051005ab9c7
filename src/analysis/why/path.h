/* One chain of objects as a path: named steps, with repeats folded. */
#ifndef HW_ANALYSIS_WHY_PATH_H
#define HW_ANALYSIS_WHY_PATH_H

#include "analysis/groups/groups.h"
#include "heapwright/why.h"

/* `chain` has object numbers from the match up; `root` is an index into the marks' roots, or HW_MANY_ROOTS.
 * Sets all but the path's matches. */
hw_error *hw_build_path(const hw_groups *groups, const hw_u32s *chain, uint32_t root, hw_arena *arena,
                        hw_path *path);

#endif
