/* What a profiling runtime records of each single object. */
#ifndef HW_RUNTIME_LABELS_H
#define HW_RUNTIME_LABELS_H

#include "runtime/runtime.h"

typedef enum hw_label_kind {
    HW_COST_CENTRE, /* what allocated it */
    HW_ERA,         /* when */
} hw_label_kind;

typedef struct hw_label_ops {
    /* Comes first. Fails, with the remedy, if this program does not record that kind. */
    hw_error *(*prepare)(hw_runtime *runtime, hw_label_kind kind);
    /* Called from many threads at once. */
    uint64_t (*of_object)(const hw_runtime *runtime, hw_label_kind kind, uint64_t address);
    /* Sets the name, and the source if there is one. */
    void (*name)(hw_runtime *runtime, hw_label_kind kind, uint64_t label, hw_arena *arena,
                 hw_type_names *names);
} hw_label_ops;

#endif
