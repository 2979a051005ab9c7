/* Copying a heap's structure without its contents. The copy starts blank and gets only what the runtime knows
 * to be structure, so an oversight loses an answer and never a secret. */
#ifndef HW_RUNTIME_REDACT_H
#define HW_RUNTIME_REDACT_H

#include "runtime/runtime.h"

typedef struct hw_reached {
    /* Gives each reachable object in turn, heap and static. `type` is NULL for a static one. */
    bool (*next)(struct hw_reached *reached, uint64_t *address, const hw_type **type, const hw_scan **scan);
    bool (*has)(const struct hw_reached *reached, uint64_t pointer);
    uint64_t bytes; /* in the heap */
} hw_reached;

typedef struct hw_redact_ops {
    /* Gives `copy` its segments, its captured ranges and the record from which the runtime will open it. */
    hw_error *(*copy_structure)(hw_runtime *runtime, hw_reached *reached, hw_work *work, hw_image *copy);
} hw_redact_ops;

#endif
