/* Names frames, and gives each procedure a small number. */
#ifndef HW_ANALYSIS_THREADS_PROCEDURES_H
#define HW_ANALYSIS_THREADS_PROCEDURES_H

#include "base/map.h"
#include "runtime/stack.h"

/* All zeros, but for `runtime`, is a new one. */
typedef struct hw_procedures {
    hw_runtime *runtime;
    HW_ARRAY(hw_frame_names) names; /* by number; the place is that of the first frame met */
    hw_map numbers[2];              /* by the runtime's word, and by native address */
    hw_map number_of_name;
    hw_arena arena;
} hw_procedures;

void hw_procedures_release(hw_procedures *procedures);

void hw_name_frame(hw_runtime *runtime, const hw_frame *frame, hw_arena *arena, hw_frame_names *names);

/* The strings must live as long as `procedures`. */
hw_error *hw_number_name(hw_procedures *procedures, const hw_frame_names *names, uint64_t *number);

hw_error *hw_number_new_procedure(hw_procedures *procedures, const hw_frame *frame, uint64_t *number);

static inline hw_error *hw_number_procedure(hw_procedures *procedures, const hw_frame *frame,
                                            uint64_t *number) {
    return hw_map_get(&procedures->numbers[frame->flags & HW_FRAME_NATIVE], frame->procedure, number)
               ? NULL
               : hw_number_new_procedure(procedures, frame, number);
}

/* Knows which procedures go by `what`: a name, with or without its module, or a glob. */
typedef struct hw_procedure_filter {
    HW_ARRAY(bool) matches; /* by number */
    const char *what;
} hw_procedure_filter;

hw_error *hw_frame_matches(hw_procedures *procedures, hw_procedure_filter *filter, const hw_frame *frame,
                           bool *matches);

/* Appends a root for each variable in the frames of the procedures that match. `found` says whether any
 * thread has such a frame. */
hw_error *hw_procedure_variables(hw_runtime *runtime, const char *what, hw_roots *variables, bool *found);

#endif
