/* A value as its language would write it. `let` names what is shared, and `…` marks what is left out. */
#ifndef HW_ANALYSIS_VALUE_NOTATION_H
#define HW_ANALYSIS_VALUE_NOTATION_H

#include "analysis/value/terms.h"

typedef struct hw_written {
    const char *text;
    bool is_elided;
    bool has_unreadable;
} hw_written;

/* With 0 columns, it is all one line. */
hw_error *hw_write_value(hw_runtime *runtime, hw_value value, const hw_bounds *bounds, unsigned columns,
                         hw_arena *arena, hw_written *written);

#endif
