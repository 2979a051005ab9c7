/* A heap as a web page: a report that stands alone, or an explorer whose page asks further questions.
 * Open the target `with_ledger` and `with_stacks`. */
#ifndef HEAPWRIGHT_PAGE_H
#define HEAPWRIGHT_PAGE_H

#include "heapwright/growth.h"

typedef struct hw_page_options {
    bool with_values;            /* the target must have been opened with values too */
    const hw_portrait *baseline; /* an earlier moment to compare with; may be NULL */
    size_t limit;                /* objects that an explorer lists at a time; 0 for all */
    /* Called while an explorer runs SQL, as in hw_sql_query, so that other questions need not wait. */
    hw_progress_fn *meanwhile;
    void *meanwhile_context;
} hw_page_options;

/* One HTML file of under 5 MB, which loads nothing. */
hw_error *hw_write_html(hw_target *target, const hw_page_options *options, FILE *stream);

/* Opening does all the work that grows with the heap. Close it before its target. `options` is not kept. */
typedef struct hw_explorer hw_explorer;
hw_error *hw_explorer_open(hw_target *target, const hw_page_options *options, hw_explorer **explorer);
void hw_explorer_close(hw_explorer *explorer);

/* The page lives as long as the explorer. It asks by fetching "QUESTION?what=WHAT&offset=N" beside it. */
const char *hw_explorer_page(const hw_explorer *explorer, size_t *length);

/* Writes one JSON object: the answer, or else {"error": MESSAGE}. `what` may be NULL. */
hw_error *hw_explorer_answer(hw_explorer *explorer, const char *question, const char *what, uint64_t offset,
                             FILE *stream);

/* What every answer begins with, on its own. */
hw_error *hw_ask_about(hw_target *target, hw_about **about);

#endif
