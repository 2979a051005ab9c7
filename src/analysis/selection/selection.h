/* What the user means by an address, a name, a glob, a kind, a label, a source span, a procedure or
 * thread:ID. */
#ifndef HW_ANALYSIS_SELECTION_SELECTION_H
#define HW_ANALYSIS_SELECTION_SELECTION_H

#include "analysis/target.h"

typedef struct hw_selection {
    bool *types;    /* by id: all of the type's objects match */
    hw_u64s places; /* single objects that match */
} hw_selection;

/* Fails if nothing that is alive matches. Release the selection either way. */
hw_error *hw_select(hw_target *target, const char *what, hw_selection *selection);
void hw_selection_release(hw_selection *selection);

/* Hexadecimal in either case, with or without "0x" and blanks around it. */
bool hw_parse_address(const char *text, uint64_t *address);

/* The same, if it starts with a digit, as a name such as Facade does not. */
bool hw_is_plainly_address(const char *text, uint64_t *address);

#endif
