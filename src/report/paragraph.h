/* Sentences that are built up, and wrapped to the terminal. */
#ifndef HW_REPORT_PARAGRAPH_H
#define HW_REPORT_PARAGRAPH_H

#include "report/text.h"

/* What does not fit is dropped. */
typedef struct hw_sentence {
    char text[2048];
} hw_sentence;

void hw_say(hw_sentence *sentence, const char *format, ...) HW_PRINTF(2, 3);

/* Wraps text that starts at column `indent` to that margin, and ends the line. It is cut short
 * after `most_lines`, unless that is 0. Gives the number of lines. */
size_t hw_put_paragraph(const hw_output *output, hw_style style, size_t indent, size_t most_lines,
                        const char *text);

#endif
