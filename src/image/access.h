/* Says why a process cannot be read, and what to do about it. */
#ifndef HW_IMAGE_ACCESS_H
#define HW_IMAGE_ACCESS_H

#include "base/error.h"

/* Refuses what is plain without trying. Replaces a thread's id with its process's. */
hw_error *hw_check_traceable(int *pid);

/* `cause` is the errno of a failed attempt to read or trace `thread`. */
hw_error *hw_explain_refusal(int pid, int thread, int cause) __attribute__((returns_nonnull));

#endif
