/* Says why a process cannot be read, and what to do about it. */
#ifndef HW_IMAGE_ACCESS_H
#define HW_IMAGE_ACCESS_H

#include "base/error.h"

/* Refuses what is plain without trying. Replaces a thread's id with its process's. If the process's first
 * thread has exited and others live on, `stand_in` is one of those; else it is 0. */
hw_error *hw_check_traceable(int *pid, int *stand_in);

/* `cause` is the errno of a failed attempt to read or trace `thread`. */
hw_error *hw_explain_refusal(int pid, int thread, int cause) __attribute__((returns_nonnull));

#endif
