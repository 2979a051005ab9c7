/* SQL over the heap's graph. Open the target `with_stacks` and `with_values`. */
#ifndef HEAPWRIGHT_QUERY_H
#define HEAPWRIGHT_QUERY_H

#include "heapwright/objects.h"

#include <signal.h>

/* A connection. It keeps indexes, and the views and tables that statements create. It can name no file.
 * `objects` is an index to share, or NULL. Close the connection before that and before its target. */
typedef struct hw_sql hw_sql;
hw_error *hw_sql_open(hw_target *target, hw_objects *objects, hw_sql **sql);
void hw_sql_close(hw_sql *sql);

/* The time that the command line and the explorer give a statement. */
enum { HW_SQL_SECONDS = 600 };

typedef struct hw_sql_query {
    const char *text;                  /* UTF-8; of several statements, the last gives the rows */
    size_t limit;                      /* rows; 0 for all */
    double seconds;                    /* after which it fails; 0 for never */
    const volatile sig_atomic_t *stop; /* may be NULL; setting it makes the query fail */
    /* If not NULL, this takes the place of the target's progress callback. It is called every few
     * milliseconds, and may ask the target and the index other questions. */
    hw_progress_fn *meanwhile;
    void *meanwhile_context;
} hw_sql_query;

typedef enum hw_cell_kind {
    HW_CELL_NULL,
    HW_CELL_INTEGER,
    HW_CELL_ADDRESS,
    HW_CELL_REAL,
    HW_CELL_TEXT, /* a blob too, in hexadecimal */
} hw_cell_kind;

typedef struct hw_sql_cell {
    hw_cell_kind kind;
    union {
        int64_t integer;  /* also an address */
        const char *text; /* also a real number's digits */
    };
} hw_sql_cell;

typedef struct hw_sql_rows {
    hw_about about;
    const char *const *columns; /* none if the statement gives no rows, as CREATE VIEW */
    size_t column_count;
    const hw_sql_cell *const *rows;
    size_t row_count;
    bool truncated; /* by the limit */
} hw_sql_rows;

/* Finds mistakes in the first statement, with no target. */
hw_error *hw_check_query(const char *text);

/* The length of the first statement with its semicolon, or 0 if it has not ended. */
size_t hw_statement_length(const char *text);

hw_error *hw_ask_query(hw_sql *sql, const hw_sql_query *query, hw_sql_rows **rows);

/* As JSON: {columns: [NAME], rows: [[CELL]], truncated}. */
hw_error *hw_print_query(const hw_sql_rows *rows, const hw_output *output);

#endif
