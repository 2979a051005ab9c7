/* Our own process as a target, for the length of one call. */
#ifndef HW_ANALYSIS_SELF_SELF_H
#define HW_ANALYSIS_SELF_SELF_H

#include "heapwright/self.h"

#include "analysis/target.h"
#include "runtime/inside.h"

typedef struct hw_self {
    hw_target *target;
    hw_process process;
    hw_inside inside;
} hw_self;

#define HW_SCOPED_SELF HW_SCOPED(hw_self_release)

/* These two take all zeros, which must be released whether or not they fail. */

/* Finds the runtime, and leaves it unopened. */
hw_error *hw_self_recognise(hw_self *self);
/* Opens the runtime and the heap for questions about values. Nothing is marked. */
hw_error *hw_self_begin(hw_self *self);

/* Leaves all zeros. */
void hw_self_release(hw_self *self);

/* Other threads may take more memory for the heap, which only a new look at the process shows. */
enum { HW_SELF_TRIES = 5 };

hw_error *hw_self_unreadable(uint64_t address);

#endif
