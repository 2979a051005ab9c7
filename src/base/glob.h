#ifndef HW_BASE_GLOB_H
#define HW_BASE_GLOB_H

#include <stdbool.h>

/* As fnmatch, but `?` and brackets stand for a character of UTF-8, whatever the locale. */
bool hw_fits_glob(const char *pattern, const char *text);

/* For patterns of our own, in which `@(a|b)` is a choice. FNM_EXTMATCH would allocate, and so could fail. */
bool hw_fits_known(const char *pattern, const char *text);

#endif
