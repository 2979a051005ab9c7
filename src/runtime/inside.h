/* A runtime that is read in place, by one of its own threads, while the others run. Only GHC's can be. */
#ifndef HW_RUNTIME_INSIDE_H
#define HW_RUNTIME_INSIDE_H

#include "runtime/value.h"

/* The runtime's operations, narrowed to what belongs to a value. It must outlive the runtime. */
typedef struct hw_inside {
    hw_runtime_ops ops;
    hw_value_ops values;
} hw_inside;

/* Makes the heap one segment of the image. */
hw_error *hw_inside_claim_heap(hw_runtime *runtime);

/* Takes the place of `open`, and lists no roots. Clearing `header_is_key` afterwards makes a trace slower,
 * but lets it wait for an object that another thread has locked. */
hw_error *hw_inside_open(hw_runtime *runtime, hw_inside *inside);

typedef struct hw_glance {
    uint64_t address; /* behind indirections */
    uint64_t key;     /* of its type; 0 if there is no object */
    bool is_thunk;    /* static, or under evaluation, too */
} hw_glance;

hw_glance hw_inside_glance(const hw_runtime *runtime, uint64_t pointer);

/* After the runtime's own `open`: the threads that were running its code, the caller among them. */
size_t hw_inside_running_threads(const hw_runtime *runtime);

#endif
