/* Numbers, names and styles for a terminal. */
#ifndef HW_REPORT_TEXT_H
#define HW_REPORT_TEXT_H

#include "base/error.h"

#include <stdio.h>

/* Returned by value, so that several can go into one printf. */
typedef struct hw_short_text {
    char text[32];
} hw_short_text;

hw_short_text hw_size_text(uint64_t bytes);  /* "840 MB"; a megabyte is 10^6 bytes */
hw_short_text hw_count_text(uint64_t count); /* "1,234,567" */
hw_short_text hw_share_text(uint64_t part, uint64_t whole);

static inline const char *hw_plural(uint64_t count) { return count == 1 ? "" : "s"; }

typedef enum hw_style { HW_PLAIN, HW_BOLD, HW_DIM, HW_NAME, HW_WARNING } hw_style;

void hw_put(const hw_output *output, hw_style style, const char *format, ...) HW_PRINTF(3, 4);

/* Leaves out the start of a name that would not fit beside `taken` other columns. */
void hw_put_name(const hw_output *output, hw_style style, const char *name, size_t taken);

/* In single quotes if a shell would need them. */
void hw_put_argument(const hw_output *output, const char *argument);

/* The line that says what the target is, and how much of it is alive. */
void hw_put_heading(const hw_output *output, const hw_about *about);

/* Whatever qualifies the answer. */
void hw_put_notes(const hw_output *output, const hw_about *about);

hw_error *hw_finish_output(FILE *stream);

#endif
