/* The live variables of a frame. */
#ifndef HW_RUNTIME_MERCURY_VARIABLES_H
#define HW_RUNTIME_MERCURY_VARIABLES_H

#include "runtime/mercury/frames.h"
#include "runtime/mercury/terms.h"

typedef struct mercury_variable {
    unsigned number; /* within its procedure */
    unsigned slot;   /* 0 if it is elsewhere */
    mercury_value value;
} mercury_variable;

/* Starts with `index` 0. Leaves out what is in registers, which mean something only at the label itself. */
bool hw_mercury_next_variable(mercury_runtime *mercury, const mercury_frame *frame, unsigned *index,
                              mercury_variable *variable);

#endif
