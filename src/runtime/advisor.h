/* What the search for leaks needs to be told about one runtime and its libraries. All of it is required. */
#ifndef HW_RUNTIME_ADVISOR_H
#define HW_RUNTIME_ADVISOR_H

#include "runtime/runtime.h"

/* Finer than a finding's kind: each has a remedy of its own. */
typedef enum hw_cause {
    HW_LAZY_CELL,
    HW_LAZY_FIELD,
    HW_LAZY_ELEMENTS,
    HW_LAZY_SPINE,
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

/* What a library's constructor is for. */
typedef enum hw_purpose {
    HW_OTHER_PURPOSE,
    HW_LIST_CELL,
    HW_CHANNEL_ITEM,
    HW_SLICE,         /* a part of a byte buffer */
    HW_BUFFER_OWNER,  /* stands between slices and the buffer that its first pointer leads to */
    HW_MUTABLE_BYTES, /* its buffer is written to */
} hw_purpose;

enum { HW_MOST_SLICES = 16 }; /* in one object */

/* A field that leads to a byte buffer. */
typedef struct hw_slice {
    uint64_t buffer;
    const hw_type *owner; /* of the object in between, or NULL */
    const char *name;     /* such as "Text"; NULL unless the field is a slice */
    uint64_t length;      /* in bytes; the most that it may be */
    uint64_t start;       /* the address of its first byte; 0 if that is uncertain */
} hw_slice;

typedef struct hw_advisor {
    const char *handles; /* what roots of that kind are called */

    /* What a programmer calls an object of this type, such as "IORef"; else NULL. */
    const char *(*everyday_name)(const hw_type_names *names);
    hw_purpose (*purpose)(const hw_type_names *names);
    /* The name of the queue that `cell` is an end of, if `holder` points to both; else NULL. Sets
     * `*is_bounded` if the holder shows that, and else leaves it. */
    const char *(*queue_of)(const hw_runtime *runtime, const hw_scan *holder, uint64_t cell,
                            bool *is_bounded);

    /* Whether a stack holds this thunk only as the action to run next. */
    bool (*is_next_action)(const hw_runtime *runtime, uint64_t stack, uint64_t thunk);

    /* Sets the name and length of those of a data object's `fields`, given in order, that are slices. `names`
     * is NULL unless the type's purpose is to be one. Called from many threads at once. */
    void (*read_slices)(const hw_runtime *runtime, uint64_t address, const hw_type *type,
                        const hw_type_names *names, hw_slice *fields, size_t count);
    /* What a byte buffer holds; an empty range if the image lacks it. */
    hw_range (*payload)(const hw_runtime *runtime, uint64_t address);

    /* `subject` is the everyday name of the cell, container, channel, slice or frame at fault; it may be
     * NULL. */
    const char *(*remedy)(hw_cause cause, const char *subject);
} hw_advisor;

#endif
