#ifndef HW_ANALYSIS_SNAPSHOT_REDACT_H
#define HW_ANALYSIS_SNAPSHOT_REDACT_H

#include "analysis/target.h"

/* Fills an empty image with the target's structure and names, and none of its data. */
hw_error *hw_redact(hw_target *target, hw_image *copy);

#endif
