/* Labels, read from the calls that would register them: MR_insert_internal_label(name, address, layout).
 *
 * A debugging build of the standard library has too many to decode them all. So a pass over the bytes notes
 * what may load the address of some code, and instructions are decoded only around the loads of the labels
 * that a stack mentions. The callee need not be known: no other takes code and a label's layout. */
#ifndef HW_RUNTIME_MERCURY_REGISTRATION_H
#define HW_RUNTIME_MERCURY_REGISTRATION_H

#include "runtime/mercury/procedures.h"

typedef struct mercury_load {
    uint64_t value, instruction;
} mercury_load;

/* Those of one executable or library. All zeros is a new one. */
typedef struct mercury_registrations {
    HW_ARRAY(mercury_load) loads; /* sorted */
    bool is_indexed;
} mercury_registrations;

/* The last label within `range`, which lies in one module. Leaves `label` alone if there is none. */
hw_error *hw_mercury_last_registered(mercury_runtime *mercury, mercury_registrations *registrations,
                                     hw_range range, mercury_pair *label);

#endif
