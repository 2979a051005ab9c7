/* Names and styles for a terminal. */
#ifndef HW_REPORT_TEXT_H
#define HW_REPORT_TEXT_H

#include "base/error.h"
#include "base/figures.h"

#include <stdio.h>

/* Terminals are seldom narrower, and a pipe usually ends in a ticket. */
enum { HW_DEFAULT_COLUMNS = 100 };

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
