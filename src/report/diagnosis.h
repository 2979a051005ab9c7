/* The ledger and the findings, as parts of other reports. */
#ifndef HW_REPORT_DIAGNOSIS_H
#define HW_REPORT_DIAGNOSIS_H

#include "heapwright/leaks.h"
#include "heapwright/memory.h"
#include "report/tables.h"

/* Terminals are seldom narrower, and a pipe usually ends in a ticket. */
enum { HW_DEFAULT_COLUMNS = 100 };

/* paragraph.c */

/* What does not fit is dropped. */
typedef struct hw_sentence {
    char text[2048];
} hw_sentence;

void hw_say(hw_sentence *sentence, const char *format, ...) HW_PRINTF(2, 3);

/* Wraps text that starts at column `indent` to that margin, and ends the line. It is cut short
 * after `most_lines`, unless that is 0. Gives the number of lines. */
size_t hw_put_paragraph(const hw_output *output, hw_style style, size_t indent, size_t most_lines,
                        const char *text);

void hw_json_memory_rows(hw_json *json, const char *key, const hw_memory *memory);

/* Each with its path, unless `briefly`. */
void hw_put_findings(const hw_output *output, const hw_leaks *leaks, bool briefly);
void hw_json_findings(hw_json *json, const hw_leaks *leaks);

#endif
