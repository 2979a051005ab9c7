/* From what a user typed to a pid. */
#ifndef HW_IMAGE_FIND_H
#define HW_IMAGE_FIND_H

#include "base/error.h"

#include <stdbool.h>

/* Whether `name` is a number, and so neither a program nor a file. */
bool hw_is_pid(const char *name);

/* `name` is a pid, or a program that just one process runs. */
hw_error *hw_find_process(const char *name, int *pid);

#endif
