#include "base/queue.h"

static bool precedes(hw_queued a, hw_queued b) {
    return a.priority != b.priority ? a.priority < b.priority : a.value < b.value;
}

hw_error *hw_queue_push(hw_queue *queue, uint64_t priority, uint64_t value) {
    hw_queued added = {priority, value};
    HW_TRY(HW_APPEND(queue, added));
    size_t at = queue->count - 1;
    for (; at && precedes(added, queue->at[(at - 1) / 2]); at = (at - 1) / 2)
        queue->at[at] = queue->at[(at - 1) / 2];
    queue->at[at] = added;
    return NULL;
}

hw_queued hw_queue_pop(hw_queue *queue) {
    hw_queued first = queue->at[0], last = queue->at[--queue->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < queue->count; at = child) {
        child += child + 1 < queue->count && precedes(queue->at[child + 1], queue->at[child]);
        if (!precedes(queue->at[child], last))
            break;
        queue->at[at] = queue->at[child];
    }
    queue->at[at] = last;
    return first;
}
