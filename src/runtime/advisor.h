/* What the search for leaks needs to be told about one runtime and its libraries. All of it is required. */
#ifndef HW_RUNTIME_ADVISOR_H
#define HW_RUNTIME_ADVISOR_H

#include "runtime/runtime.h"

/* Finer than a finding's kind: each has a remedy of its own. */
typedef enum hw_cause {
    HW_LAZY_CELL,
    HW_LAZY_FIELD,
    HW_LAZY_ELEMENTS,
    HW_LAZY_ACCUMULATOR,
    HW_HOLDING_THUNK,
    HW_HOLDING_CLOSURE,
    HW_GENERATIONS,
    HW_CLOSURE_CHAIN,
    HW_TOP_LEVEL_VALUE,
    HW_UNREAD_CHANNEL,
    HW_BLOCKED_THREADS,
    HW_FINISHED_THREADS,
    HW_DEEP_STACK,
    HW_FORCED_CHAIN,
    HW_SLICES,
    HW_PINNED_BLOCKS,
    HW_EQUAL_VALUES,
    HW_WEAK_POINTERS,
    HW_HANDLES,
    HW_FOREIGN_MEMORY,
} hw_cause;

typedef struct hw_slice {
    uint64_t buffer; /* the object, or 0 if it is not in the heap */
    uint64_t length; /* in bytes */
} hw_slice;

typedef struct hw_advisor {
    const char *handles; /* what roots of that kind are called */

    /* What a programmer calls a cell, lock, slice or channel item of this type, such as "IORef"; else NULL.
     */
    const char *(*everyday_name)(const hw_type_names *names);
    bool (*is_channel_item)(const hw_type_names *names);
    bool (*is_slice)(const hw_type_names *names);
    /* The name of the queue whose unread list `cell` holds, if `holder` points to both its ends; else NULL.
     */
    const char *(*queue_of)(const hw_runtime *runtime, const hw_scan *holder, uint64_t cell);

    /* Whether a stack holds this thunk only as the action to run next. */
    bool (*is_next_action)(const hw_runtime *runtime, uint64_t stack, uint64_t thunk);

    hw_slice (*slice)(const hw_runtime *runtime, uint64_t address, const hw_type *type,
                      const hw_type_names *names);
    /* What a byte buffer holds; an empty range if the image lacks it. */
    hw_range (*payload)(const hw_runtime *runtime, uint64_t address);

    /* `subject` is the everyday name of the cell, container, channel or slice at fault; it may be NULL. */
    const char *(*remedy)(hw_cause cause, const char *subject);
} hw_advisor;

#endif
