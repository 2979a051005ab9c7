/* A priority queue. All zeros is an empty one. */
#ifndef HW_BASE_QUEUE_H
#define HW_BASE_QUEUE_H

#include "base/array.h"

typedef struct hw_queued {
    uint64_t priority, value;
} hw_queued;

/* The first element is the lowest: by priority, then by value. */
typedef HW_ARRAY(hw_queued) hw_queue;

hw_error *hw_queue_push(hw_queue *queue, uint64_t priority, uint64_t value);
hw_queued hw_queue_pop(hw_queue *queue);

#endif
