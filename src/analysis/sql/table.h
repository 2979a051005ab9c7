/* What the virtual tables and functions share.
 *
 * A table says which of its columns it can look rows up by, and table.c does the talking to SQLite. */
#ifndef HW_ANALYSIS_SQL_TABLE_H
#define HW_ANALYSIS_SQL_TABLE_H

#include "analysis/objects/objects.h"
#include "analysis/threads/crowd.h"
#include "base/sort.h"
#include "heapwright/query.h"

#include <sqlite3.h>

enum { HW_MAX_LOOKUPS = 8, HW_NO_COLUMN = -1 };

struct hw_sql {
    sqlite3 *database;
    hw_target *target; /* NULL while a statement is only checked */
    hw_objects *objects;
    bool owns_objects;
    /* The tracer numbers types as its threads meet them. SQL's ids are the same in every run: they count the
     * live types in the order of their keys. */
    hw_pairs types;     /* by SQL's id: the key, and the tracer's id */
    uint32_t *type_ids; /* the other way */
    hw_crowd crowd;     /* opened on first use */
    bool has_crowd, has_thread_sizes;
    hw_pairs type_indexes[2], root_indexes[2], thread_indexes[2]; /* one for each look-up */

    /* Of the statement under way. */
    const hw_sql_query *query;
    double deadline, next_break;
    uint64_t working_bytes; /* of SQLite's own, that have been seen to fit */
    hw_error *error;        /* the first that a table or function met */
    bool has_broken_stack;
};

/* Opens the index, and builds these parts of it. */
hw_error *hw_sql_build(hw_sql *sql, unsigned parts);
static inline hw_error *hw_sql_need(hw_sql *sql, unsigned parts) {
    return sql->objects && !(parts & ~sql->objects->parts) ? NULL : hw_sql_build(sql, parts);
}

/* Keeps the error, if there is one, for when the statement has failed. Gives SQLite's status. */
int hw_sql_status(hw_sql *sql, hw_error *error);

/* Fails if the statement is out of time or memory, or has been stopped. */
hw_error *hw_sql_may_go_on(hw_sql *sql);

/* Takes a whole number, or text such as '0x4200104a18'. */
bool hw_sql_word(sqlite3_value *value, uint64_t *word);

/* The object that starts exactly at that address, or HW_NONE. */
uint32_t hw_sql_object(const hw_sql *sql, sqlite3_value *address);

/* The text must outlive the statement. NULL is NULL. */
static inline void hw_sql_text(sqlite3_context *out, const char *text) {
    sqlite3_result_text(out, text, -1, SQLITE_STATIC);
}

/* Copies text that was made in `scratch`. */
static inline hw_error *hw_sql_passing_text(sqlite3_context *out, const char *text, const hw_arena *scratch) {
    sqlite3_result_text(out, text, -1, SQLITE_TRANSIENT);
    return scratch->failed ? HW_NO_MEMORY : NULL;
}

static inline void hw_sql_number(sqlite3_context *out, uint64_t number) {
    sqlite3_result_int64(out, (sqlite3_int64)number);
}

/* 0 is NULL. */
static inline void hw_sql_optional(sqlite3_context *out, uint64_t number) {
    if (number)
        hw_sql_number(out, number);
}

typedef struct hw_lookup {
    int column;
    int operation;    /* SQLITE_INDEX_CONSTRAINT_EQ or the like; 0 ends a list */
    double rows;      /* that it is expected to give; below 1, as a part of all */
    bool is_argument; /* the column has no meaning but this */
} hw_lookup;

typedef struct hw_sql_search {
    const hw_lookup *lookup; /* NULL for all rows */
    sqlite3_value *key;
    int order; /* the column that must ascend, or HW_NO_COLUMN */
} hw_sql_search;

/* The first member of each table's cursor, which starts zeroed. */
typedef struct hw_rows {
    sqlite3_vtab_cursor base;
    const struct hw_table *table;
    hw_sql *sql;
    bool is_over;

    /* So many further rows come with no call of `next`, and while `has_constant` one column needs no call
     * either. That is most of the cost of a pass over millions of rows. */
    uint64_t run;
    bool has_constant;
    int constant_column;
    uint64_t constant;
} hw_rows;

typedef struct hw_table {
    const char *name, *columns;
    size_t cursor_size;
    double rows_per_object;                /* an estimate */
    hw_lookup lookups[HW_MAX_LOOKUPS + 1]; /* the best first */
    /* Optional: whether this search, which has no key yet, can give its rows in its order. */
    bool (*can_order)(const hw_sql_search *search);

    /* Goes to before the first row. A cursor may be started many times. */
    hw_error *(*start)(hw_rows *rows, const hw_sql_search *search);
    hw_error *(*next)(hw_rows *rows);
    hw_error *(*column)(hw_rows *rows, int column, sqlite3_context *out);
    uint64_t (*row_id)(hw_rows *rows); /* fails through hw_sql_status */
    void (*release)(hw_rows *rows);    /* optional */
} hw_table;

extern const hw_table hw_objects_table, hw_edges_table, hw_types_table, hw_roots_table, hw_threads_table,
    hw_frames_table;

/* These give SQLite's status. */
int hw_sql_add_table(hw_sql *sql, const hw_table *table);
int hw_sql_add_functions(hw_sql *sql);

hw_error *hw_sql_need_crowd(hw_sql *sql);

#endif
