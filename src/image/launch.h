/* Starting a command, and finding the processes behind it.
 *
 * The command is our descendant, so tracing it needs no privilege. It is not our child: a keeper stands in
 * between, so that a tracer's waiting cannot swallow its exit status, and so that it has no orphans. It
 * shares our streams and process group, gets the signals that are sent to us, and runs on if we die.
 * Signal handlers are the whole process's, so only one command can run at a time. */
#ifndef HW_IMAGE_LAUNCH_H
#define HW_IMAGE_LAUNCH_H

#include "base/array.h"

typedef struct hw_child {
    int pid, keeper;
    int news_fd; /* from the keeper */
    const char *name;
    bool has_ended;
    int wait_status; /* once it has, as waitpid gives it */
} hw_child;

/* `command` ends with NULL and outlives the child. Release the child whether or not this fails. */
hw_error *hw_launch(char *const *command, hw_child *child);

/* Waits for the command to end, if it has not. */
void hw_child_release(hw_child *child);

/* Waits for at most so long, or for good if `seconds` is negative. True once the command has ended. */
bool hw_child_wait(hw_child *child, double seconds);

typedef struct hw_descendant {
    int pid;
    uint64_t resident;
    bool is_tool; /* a build tool or its compiler, which is seldom the program that is meant */
} hw_descendant;
typedef HW_ARRAY(hw_descendant) hw_descendants;

/* Replaces `found` by the command's processes: tools last, and otherwise the largest first. */
hw_error *hw_child_descendants(const hw_child *child, hw_descendants *found);

#endif
