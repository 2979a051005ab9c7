/* A value in one short line. The target must have been opened `with_values`. */
#ifndef HW_ANALYSIS_VALUE_PREVIEW_H
#define HW_ANALYSIS_VALUE_PREVIEW_H

#include "analysis/target.h"
#include "runtime/value.h"

enum { HW_PREVIEW_COLUMNS = 60 };

/* Safe to print, and at most `columns` wide. NULL if the runtime cannot show values. Running out of memory
 * sets the arena's `failed`. */
const char *hw_preview(hw_target *target, hw_value value, unsigned columns, hw_arena *arena);

/* The same, for an object that the tracer found. */
const char *hw_preview_object(hw_target *target, uint64_t address, unsigned columns, hw_arena *arena);

/* The value that such an object stands for. The runtime must be able to show values. */
hw_value hw_value_of_object(hw_target *target, uint64_t address);

#endif
