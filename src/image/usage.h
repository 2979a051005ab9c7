/* Which of a running process's threads use a CPU. Nothing is stopped. */
#ifndef HW_IMAGE_USAGE_H
#define HW_IMAGE_USAGE_H

#include "base/array.h"

typedef struct hw_usage {
    int thread;
    bool is_running; /* or ready to */
    double seconds;  /* of CPU time so far, in steps of a clock tick */
} hw_usage;
typedef HW_ARRAY(hw_usage) hw_usages;

/* Replaces `usages`. There are none once the process has ended. */
hw_error *hw_read_usages(int pid, hw_usages *usages);

/* The id by which the thread knows itself, which is another in a container. */
int hw_inner_thread_id(int pid, int thread);

#endif
