/* Files that others name, and small text files such as those in /proc. */
#ifndef HW_BASE_FILE_H
#define HW_BASE_FILE_H

#include "base/error.h"

#include <dirent.h>

/* To read; -1 unless it is a regular file. A path from a target may name anything, and merely opening a
 * device can have effects. */
int hw_open_regular(const char *path);

/* Reads the start of the file at the formatted path, and ends it with NUL. On failure errno says why. */
bool hw_read_text(char *text, size_t size, const char *path_format, ...) HW_PRINTF(3, 4);

/* The same for a thread's status file, less its list of groups, which can be longer than any buffer. */
bool hw_read_status(char *text, size_t size, int pid, int thread);

/* The folder that lists a process's threads. NULL, with errno, on failure. */
DIR *hw_open_threads(int pid);

/* What follows `label` and any blanks on the line that starts with it; NULL if there is none. */
const char *hw_field(const char *text, const char *label);

/* The decimal number there, or 0. */
uint64_t hw_field_number(const char *text, const char *label);

/* The state letter in a process's or a thread's status file; 0 if there is none. */
char hw_status_state(const char *status);

/* A status that could not be read counts as exited. */
bool hw_status_has_exited(const char *status);

#endif
