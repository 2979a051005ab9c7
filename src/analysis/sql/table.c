#include "analysis/sql/table.h"

#include "base/clock.h"

#include <errno.h>

/* A plan is a look-up's index plus one, and above that the ordered column plus one. */
enum { ORDER_SHIFT = 8, CURSOR_ALIGNMENT = 64, LEAST_ROWS = 1000 };

typedef struct binding {
    sqlite3_vtab base;
    const hw_table *table;
    hw_sql *sql;
} binding;

hw_error *hw_sql_build(hw_sql *sql, unsigned parts) {
    double began = hw_now();
    if (!sql->objects) {
        HW_TRY(hw_objects_open(sql->target, &sql->objects));
        sql->owns_objects = true;
    }
    HW_TRY(hw_objects_need(sql->objects, parts));
    /* An index serves later statements too, so its time is not charged to this one. */
    sql->deadline += hw_now() - began;
    return NULL;
}

int hw_sql_status(hw_sql *sql, hw_error *error) {
    if (!error)
        return SQLITE_OK;
    if (sql->error)
        hw_error_free(error);
    else
        sql->error = error;
    return SQLITE_ERROR;
}

bool hw_sql_word(sqlite3_value *value, uint64_t *word) {
    *word = (uint64_t)sqlite3_value_int64(value);
    int type = sqlite3_value_type(value);
    if (type != SQLITE_TEXT)
        return type == SQLITE_INTEGER ||
               (type == SQLITE_FLOAT && sqlite3_value_double(value) == (double)(int64_t)*word);
    const char *text = (const char *)sqlite3_value_text(value);
    if (!text)
        return false;
    char *end;
    errno = 0;
    *word = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
    return end > text && !*end && !errno;
}

uint32_t hw_sql_object(const hw_sql *sql, sqlite3_value *value) {
    uint64_t address;
    if (!hw_sql_word(value, &address))
        return HW_NONE;
    uint64_t place = hw_heap_place(&sql->target->heap, address);
    uint32_t object = hw_tree_object(sql->objects->tree, place);
    return object != HW_NONE && hw_heap_address(&sql->target->heap, place) == address ? object : HW_NONE;
}

static int connect_table(sqlite3 *database, void *model, int count, const char *const *arguments,
                         sqlite3_vtab **out, char **message) {
    (void)count, (void)arguments, (void)message;
    HW_SCOPED_ARENA hw_arena scratch = {0};
    HW_SCOPED_MEMORY binding *self = malloc(sizeof *self);
    if (!self)
        return SQLITE_NOMEM;
    *self = *(const binding *)model;
    int status =
        sqlite3_declare_vtab(database, hw_arena_format(&scratch, "CREATE TABLE x(%s)", self->table->columns));
    if (status == SQLITE_OK)
        *out = &HW_TAKE(self)->base;
    return scratch.failed ? SQLITE_NOMEM : status;
}

static int disconnect_table(sqlite3_vtab *table) {
    free(table);
    return SQLITE_OK;
}

static int find_constraint(sqlite3_index_info *info, const hw_lookup *lookup, bool *is_awaited) {
    for (int i = 0; i < info->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        if (constraint->iColumn != lookup->column || constraint->op != lookup->operation ||
            strcasecmp(sqlite3_vtab_collation(info, i), "BINARY") != 0)
            continue;
        if (constraint->usable)
            return i;
        *is_awaited = true;
    }
    return -1;
}

static int plan(sqlite3_vtab *base, sqlite3_index_info *info) {
    const binding *self = (const binding *)base;
    const hw_table *table = self->table;
    const hw_target *target = self->sql->target;
    double rows = LEAST_ROWS + (target ? (double)target->marks.total.objects * table->rows_per_object : 0);
    hw_sql_search search = {.order = info->nOrderBy == 1 && !info->aOrderBy->desc ? info->aOrderBy->iColumn
                                                                                  : HW_NO_COLUMN};
    for (const hw_lookup *lookup = table->lookups; lookup->operation && !search.lookup; lookup++) {
        bool is_awaited = false;
        int constraint = find_constraint(info, lookup, &is_awaited);
        if (constraint < 0 && is_awaited && lookup->is_argument)
            return SQLITE_CONSTRAINT;
        if (constraint < 0)
            continue;
        search.lookup = lookup;
        info->aConstraintUsage[constraint] = (struct sqlite3_index_constraint_usage){1, true};
        info->idxNum = (int)(lookup - table->lookups) + 1;
        rows = lookup->rows < 1 ? rows * lookup->rows : lookup->rows;
    }
    info->orderByConsumed = search.order != HW_NO_COLUMN && table->can_order && table->can_order(&search);
    info->idxNum |= info->orderByConsumed ? (search.order + 1) << ORDER_SHIFT : 0;
    info->estimatedRows = (sqlite3_int64)rows;
    info->estimatedCost = rows + 1;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **out) {
    const binding *self = (const binding *)base;
    size_t size = (self->table->cursor_size / CURSOR_ALIGNMENT + 1) * CURSOR_ALIGNMENT;
    hw_rows *rows = aligned_alloc(CURSOR_ALIGNMENT, size);
    if (!rows)
        return SQLITE_NOMEM;
    memset(rows, 0, size);
    *rows = (hw_rows){.table = self->table, .sql = self->sql};
    *out = &rows->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor) {
    hw_rows *rows = (hw_rows *)cursor;
    if (rows->table->release)
        rows->table->release(rows);
    free(rows);
    return SQLITE_OK;
}

__attribute__((noinline)) static int ask_for_row(hw_rows *rows) {
    return hw_sql_status(rows->sql, rows->table->next(rows));
}

static int next_row(sqlite3_vtab_cursor *cursor) {
    hw_rows *rows = (hw_rows *)cursor;
    if (!rows->run)
        return ask_for_row(rows);
    rows->run--;
    return SQLITE_OK;
}

static int start_search(sqlite3_vtab_cursor *cursor, int chosen, const char *unused, int count,
                        sqlite3_value **keys) {
    (void)unused;
    hw_rows *rows = (hw_rows *)cursor;
    hw_sql_search search = {.order = (chosen >> ORDER_SHIFT) - 1};
    if (count) {
        search.lookup = &rows->table->lookups[(uint8_t)chosen - 1];
        search.key = *keys;
    }
    rows->run = rows->has_constant = 0;
    rows->is_over = count && sqlite3_value_type(*keys) == SQLITE_NULL;
    int status = rows->is_over ? SQLITE_OK : hw_sql_status(rows->sql, rows->table->start(rows, &search));
    return status != SQLITE_OK || rows->is_over ? status : next_row(cursor);
}

static int is_over(sqlite3_vtab_cursor *cursor) { return ((const hw_rows *)cursor)->is_over; }

__attribute__((noinline)) static int ask_for_column(hw_rows *rows, sqlite3_context *out, int column) {
    return hw_sql_status(rows->sql, rows->table->column(rows, column, out));
}

static int give_column(sqlite3_vtab_cursor *cursor, sqlite3_context *out, int column) {
    hw_rows *rows = (hw_rows *)cursor;
    if (!rows->has_constant || column != rows->constant_column)
        return ask_for_column(rows, out, column);
    hw_sql_number(out, rows->constant);
    return SQLITE_OK;
}

static int give_row_id(sqlite3_vtab_cursor *cursor, sqlite3_int64 *id) {
    hw_rows *rows = (hw_rows *)cursor;
    *id = (sqlite3_int64)rows->table->row_id(rows);
    return rows->sql->error ? SQLITE_ERROR : SQLITE_OK;
}

int hw_sql_add_table(hw_sql *sql, const hw_table *table) {
    /* With no way to create or update, a module is itself a table that can only be read. */
    static const sqlite3_module MODULE = {.xConnect = connect_table,
                                          .xBestIndex = plan,
                                          .xDisconnect = disconnect_table,
                                          .xOpen = open_cursor,
                                          .xClose = close_cursor,
                                          .xFilter = start_search,
                                          .xNext = next_row,
                                          .xEof = is_over,
                                          .xColumn = give_column,
                                          .xRowid = give_row_id};
    binding *model = malloc(sizeof *model);
    if (!model)
        return SQLITE_NOMEM;
    *model = (binding){.table = table, .sql = sql};
    return sqlite3_create_module_v2(sql->database, table->name, &MODULE, model, free);
}
