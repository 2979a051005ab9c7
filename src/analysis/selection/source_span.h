/* Places in source files, as compilers record them and as users type them. */
#ifndef HW_ANALYSIS_SELECTION_SOURCE_SPAN_H
#define HW_ANALYSIS_SELECTION_SOURCE_SPAN_H

#include <stdbool.h>
#include <stddef.h>

typedef struct hw_source_span {
    size_t file_length;
    unsigned long first_line, last_line; /* both 0 for a whole file */
    bool has_columns;
} hw_source_span;

/* FILE, FILE:LINE, FILE:LINE-LINE, FILE:LINE:COLUMNS or FILE:(LINE,COLUMN)-(LINE,COLUMN). */
hw_source_span hw_parse_span(const char *text);

/* 0 for no match; else higher for a closer one. `what` may leave out folders. */
unsigned hw_span_closeness(const char *what, const char *source);

#endif
