/* The questions that the page asks by name. Each is answered by its own JSON printer. */
#ifndef HW_REPORT_PAGE_QUESTIONS_H
#define HW_REPORT_PAGE_QUESTIONS_H

#include "heapwright/objects.h"
#include "heapwright/page.h"
#include "heapwright/query.h"

struct hw_explorer {
    hw_target *target;
    hw_objects *objects; /* NULL if the heap cannot be traced */
    hw_sql *sql;         /* opened on first use */
    hw_page_options options;
    bool is_live;
    char *page;
    size_t page_length;
};

typedef struct hw_question {
    const char *name, *what;
    uint64_t offset;
    size_t limit;
} hw_question;

hw_error *hw_answer_question(hw_explorer *explorer, const hw_question *question, FILE *stream);

/* Writes the error as an answer, and frees it. */
hw_error *hw_answer_with_error(hw_error *error, FILE *stream);

#endif
