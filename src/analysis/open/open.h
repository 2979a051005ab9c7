/* What opening a process and opening a file share. */
#ifndef HW_ANALYSIS_OPEN_OPEN_H
#define HW_ANALYSIS_OPEN_OPEN_H

#include "analysis/target.h"

hw_error *hw_open_process(hw_target *target, const char *name, const hw_options *options);
hw_error *hw_open_file(hw_target *target, const char *path, const hw_options *options);

/* Finds the runtime in the target's image, with the user's symbols. */
hw_error *hw_target_recognise(hw_target *target, const hw_options *options);

/* Whether the options ask for all that a snapshot holds. */
bool hw_may_be_saved(const hw_options *options);

hw_limits hw_limits_of(const hw_options *options);

#endif
