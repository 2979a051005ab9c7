/* A connection, and the running of statements. */
#include "analysis/sql/table.h"

#include "analysis/answer.h"
#include "base/clock.h"
#include "base/figures.h"
#include "base/headroom.h"
#include "base/text.h"

enum { STEPS_BETWEEN_CHECKS = 1000 };
#define SECONDS_BETWEEN_BREAKS 0.003
static const char STEP[] = "running the statement";

/* A result is kept whole, so past this size it must be seen to fit. */
#define UNCHECKED_BYTES (64 * HW_MIB)

static const hw_table *const TABLES[] = {&hw_objects_table, &hw_edges_table,   &hw_types_table,
                                         &hw_roots_table,   &hw_threads_table, &hw_frames_table};

/* `seen` is how many bytes are known to fit, and `step` how many more may come at once. */
static bool can_grow_to(const hw_sql *sql, uint64_t bytes, uint64_t step, uint64_t *seen) {
    if (bytes <= hw_max(*seen, UNCHECKED_BYTES))
        return true;
    *seen = bytes + UNCHECKED_BYTES;
    uint64_t most = sql->target->work.max_memory;
    return most ? bytes <= most : hw_headroom_allows(2 * (step + UNCHECKED_BYTES));
}

hw_error *hw_sql_may_go_on(hw_sql *sql) {
    const hw_sql_query *query = sql->query;
    double now = hw_now();
    if (!query || now < sql->next_break)
        return NULL;
    if (query->seconds > 0 && now > sql->deadline)
        return hw_fail(HW_ERROR_RESOURCES, "the statement was stopped after %g s", query->seconds);
    /* A string that is being built doubles. */
    uint64_t working = (uint64_t)sqlite3_memory_used();
    if (!can_grow_to(sql, working, working / 2, &sql->working_bytes))
        return hw_fail(HW_ERROR_RESOURCES, "the statement has outgrown memory at %s",
                       hw_size_text(working).text);
    if ((query->stop && *query->stop) ||
        (query->meanwhile && !query->meanwhile(query->meanwhile_context, STEP)))
        return hw_fail(HW_ERROR_CANCELLED, "the statement was interrupted");
    if (!query->meanwhile)
        HW_TRY(hw_begin_step(&sql->target->work, STEP));
    sql->next_break = hw_now() + SECONDS_BETWEEN_BREAKS;
    return NULL;
}

static int must_stop(void *sql) { return hw_sql_status(sql, hw_sql_may_go_on(sql)); }

/* Nothing may name a file or change a setting. */
static int authorise(void *context, int action, const char *first, const char *second, const char *database,
                     const char *view) {
    (void)context, (void)database, (void)view;
    if (action == SQLITE_PRAGMA)
        return strncasecmp(first, "table_", strlen("table_")) ? SQLITE_DENY : SQLITE_OK;
    if (action == SQLITE_FUNCTION)
        return !strcasecmp(second, "load_extension") || !strcasecmp(second, "fts3_tokenizer") ? SQLITE_DENY
                                                                                              : SQLITE_OK;
    return action == SQLITE_ATTACH || action == SQLITE_CREATE_VTABLE ? SQLITE_DENY : SQLITE_OK;
}

static const char *hint_for(const char *message) {
    static const char QUOTES[] = "; type straight quotes";
    static const char *const HINTS[][2] = {
        {"‘", QUOTES},
        {"’", QUOTES},
        {"“", QUOTES},
        {"\u00a0", "; a no-break space is not a blank"},
        {"no such table", "; the tables are objects, edges, types, roots, threads and frames"},
        {"no such column", "; PRAGMA table_xinfo(TABLE) lists them"}};
    for (size_t i = 0; i < HW_COUNT(HINTS); i++)
        if (strstr(message, HINTS[i][0]))
            return HINTS[i][1];
    return "";
}

static hw_error *failure(hw_sql *sql) {
    if (sql->error)
        return HW_TAKE(sql->error);
    int status = sqlite3_errcode(sql->database);
    const char *message = sqlite3_errmsg(sql->database);
    if (status == SQLITE_AUTH)
        return hw_fail(HW_ERROR_USAGE, "SQL: a statement may not use files or change settings");
    if (status == SQLITE_NOMEM || status == SQLITE_FULL || status == SQLITE_IOERR ||
        status == SQLITE_CANTOPEN)
        return hw_fail(HW_ERROR_RESOURCES, "SQL: %s", message);
    return hw_fail(HW_ERROR_USAGE, "SQL: %s%s", message, hint_for(message));
}

static hw_error *open_database(hw_sql *sql) {
    /* What outgrows SQLite's cache goes to a private file that has no name. */
    int status = sqlite3_open_v2("", &sql->database,
                                 SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL);
    for (size_t i = 0; status == SQLITE_OK && i < HW_COUNT(TABLES); i++)
        status = hw_sql_add_table(sql, TABLES[i]);
    if (status != SQLITE_OK || hw_sql_add_functions(sql) != SQLITE_OK)
        return HW_NO_MEMORY;
    sqlite3_db_config(sql->database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_limit(sql->database, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_set_authorizer(sql->database, authorise, NULL);
    sqlite3_progress_handler(sql->database, STEPS_BETWEEN_CHECKS, must_stop, sql);
    return NULL;
}

static hw_error *number_types(hw_sql *sql) {
    const hw_marks *marks = &sql->target->marks;
    for (uint32_t type = 0; type < marks->by_type.count; type++)
        if (marks->by_type.at[type].objects)
            HW_TRY(HW_APPEND(&sql->types, (hw_pair){hw_target_type(sql->target, type)->type.key, type}));
    HW_TRY(hw_sort_pairs(&sql->types));
    if (!(sql->type_ids = calloc(marks->by_type.count + 1, sizeof *sql->type_ids)))
        return HW_NO_MEMORY;
    for (uint32_t id = 0; id < sql->types.count; id++)
        sql->type_ids[sql->types.at[id].value] = id;
    return NULL;
}

hw_error *hw_sql_open(hw_target *target, hw_objects *objects, hw_sql **out) {
    hw_sql *sql = malloc(sizeof *sql);
    if (!sql)
        return HW_NO_MEMORY;
    *sql = (hw_sql){.target = target, .objects = objects};
    hw_error *error = open_database(sql);
    if (!error && target)
        error = number_types(sql);
    if (error)
        hw_sql_close(sql);
    else
        *out = sql;
    return error;
}

void hw_sql_close(hw_sql *sql) {
    if (!sql)
        return;
    sqlite3_close(sql->database);
    if (sql->owns_objects)
        hw_objects_close(sql->objects);
    hw_crowd_release(&sql->crowd);
    free(sql->types.at);
    free(sql->type_ids);
    for (size_t i = 0; i < HW_COUNT(sql->type_indexes); i++) {
        free(sql->type_indexes[i].at);
        free(sql->root_indexes[i].at);
        free(sql->thread_indexes[i].at);
    }
    hw_error_free(sql->error);
    free(sql);
}

/* Moves `text` on. The statement is NULL if only blanks and comments were there. */
static hw_error *prepare(hw_sql *sql, const char **text, sqlite3_stmt **statement) {
    return sqlite3_prepare_v2(sql->database, *text, -1, statement, text) == SQLITE_OK ? NULL : failure(sql);
}

/* SQLite would take either without a word: the first hides all that follows a comment, and the second
 * matches no name. */
static hw_error *check_encoding(const char *text) {
    const char *comment = strstr(text, "--"), *end = comment ? strpbrk(comment, "\r\n") : NULL;
    if (end && end[strspn(end, "\r")] && !strchr(text, '\n'))
        return hw_fail(HW_ERROR_USAGE, "SQL: lines end in CR alone; save it with LF or CRLF");
    return hw_is_utf8(text) ? NULL
                            : hw_fail(HW_ERROR_USAGE, "SQL: a statement is not in UTF-8; save it as that");
}

hw_error *hw_check_query(const char *text) {
    HW_TRY(check_encoding(text));
    hw_sql *sql = NULL;
    sqlite3_stmt *statement = NULL;
    hw_error *error = hw_sql_open(NULL, NULL, &sql);
    if (sql)
        error = prepare(sql, &text, &statement);
    sqlite3_finalize(statement);
    hw_sql_close(sql);
    return error;
}

/* Passes over a quotation or a comment, or else one byte. */
static const char *skip_token(const char *at) {
    static const char *const BRACKETS[][2] = {{"'", "'"}, {"\"", "\""}, {"`", "`"},
                                              {"[", "]"}, {"--", "\n"}, {"/*", "*/"}};
    for (size_t i = 0; i < HW_COUNT(BRACKETS); i++) {
        if (strncmp(at, BRACKETS[i][0], strlen(BRACKETS[i][0])) != 0)
            continue;
        const char *end = strstr(at + strlen(BRACKETS[i][0]), BRACKETS[i][1]);
        return end ? end + strlen(BRACKETS[i][1]) : at + strlen(at);
    }
    return at + 1;
}

/* SQLite has the last word, since a trigger holds statements, but asking it at every semicolon of a long
 * quotation would take quadratic time. */
size_t hw_statement_length(const char *text) {
    for (const char *at = text; *(at += strcspn(at, ";'\"`[-/")); at = skip_token(at)) {
        size_t length = (size_t)(at + 1 - text);
        HW_SCOPED_MEMORY char *first = *at == ';' ? strndup(text, length) : NULL;
        if (first && sqlite3_complete(first))
            return length;
    }
    return 0;
}

typedef struct collector {
    hw_sql *sql;
    sqlite3_stmt *statement;
    bool *is_address; /* by column */
    HW_ARRAY(const hw_sql_cell *) rows;
    uint64_t bytes, allowed;
    hw_sql_rows answer;
    hw_arena arena;
} collector;

static void release_collector(collector *self) {
    sqlite3_finalize(self->statement);
    free((void *)self->rows.at);
    hw_arena_release(&self->arena);
    self->sql->query = NULL;
}

static hw_error *describe_columns(collector *self) {
    size_t count = (size_t)sqlite3_column_count(self->statement);
    const char **columns = HW_NEW(&self->arena, const char *, count);
    self->is_address = HW_NEW(&self->arena, bool, count);
    self->answer = (hw_sql_rows){.columns = columns, .column_count = count};
    self->rows.count = 0;
    for (int i = 0; !self->arena.failed && i < (int)count; i++) {
        const char *name = sqlite3_column_name(self->statement, i),
                   *type = sqlite3_column_decltype(self->statement, i);
        if (!name)
            return HW_NO_MEMORY;
        columns[i] = hw_arena_escaped(&self->arena, name, strlen(name));
        self->is_address[i] = (type && !strcmp(type, "ADDRESS")) || !sqlite3_strlike("%address", name, 0);
    }
    return self->arena.failed ? HW_NO_MEMORY : NULL;
}

static hw_error *charge(collector *self, uint64_t bytes) {
    self->bytes += bytes;
    if (can_grow_to(self->sql, self->bytes, bytes, &self->allowed))
        return NULL;
    return hw_fail(HW_ERROR_RESOURCES, "the result has outgrown memory at %s; ask for fewer rows",
                   hw_size_text(self->bytes).text);
}

static const char *hexadecimal(hw_arena *arena, const uint8_t *bytes, size_t count) {
    char *text = HW_NEW(arena, char, 2 * count + 1);
    for (size_t i = 0; text && i < 2 * count; i++)
        text[i] = "0123456789abcdef"[i % 2 ? bytes[i / 2] & 15 : bytes[i / 2] >> 4];
    return text;
}

static hw_error *take_cell(collector *self, int column, hw_sql_cell *cell) {
    int type = sqlite3_column_type(self->statement, column);
    if (type == SQLITE_INTEGER)
        *cell = (hw_sql_cell){self->is_address[column] ? HW_CELL_ADDRESS : HW_CELL_INTEGER,
                              {.integer = sqlite3_column_int64(self->statement, column)}};
    if (type == SQLITE_INTEGER || type == SQLITE_NULL)
        return NULL;
    const void *bytes = type == SQLITE_BLOB ? sqlite3_column_blob(self->statement, column)
                                            : sqlite3_column_text(self->statement, column);
    size_t count = (size_t)sqlite3_column_bytes(self->statement, column);
    if (!bytes && type != SQLITE_BLOB)
        return HW_NO_MEMORY;
    HW_TRY(charge(self, 4 * count));
    cell->kind = type == SQLITE_FLOAT && !strstr(bytes, "Inf") ? HW_CELL_REAL : HW_CELL_TEXT;
    cell->text = type == SQLITE_BLOB ? hexadecimal(&self->arena, bytes, count)
                                     : hw_arena_escaped(&self->arena, bytes, count);
    return NULL;
}

static hw_error *collect(collector *self) {
    HW_TRY(describe_columns(self));
    size_t limit = self->sql->query->limit, count = self->answer.column_count;
    int status;
    while ((status = sqlite3_step(self->statement)) == SQLITE_ROW) {
        if ((self->answer.truncated = limit && self->rows.count == limit))
            return NULL;
        hw_sql_cell *cells = HW_NEW(&self->arena, hw_sql_cell, count);
        if (self->arena.failed)
            return HW_NO_MEMORY;
        HW_TRY(charge(self, (count + 2) * sizeof *cells));
        for (size_t i = 0; i < count; i++)
            HW_TRY(take_cell(self, (int)i, &cells[i]));
        HW_TRY(HW_APPEND(&self->rows, cells));
    }
    return status == SQLITE_DONE ? NULL : failure(self->sql);
}

hw_error *hw_ask_query(hw_sql *sql, const hw_sql_query *query, hw_sql_rows **out) {
    if (sql->query)
        return hw_fail(HW_ERROR_USAGE, "another statement is running");
    HW_TRY(check_encoding(query->text));
    HW_SCOPED(release_collector) collector self = {.sql = sql};
    hw_error_free(HW_TAKE(sql->error));
    sql->query = query;
    sql->deadline = hw_now() + query->seconds;
    sql->working_bytes = 0;
    sql->has_broken_stack = false;
    for (const char *text = query->text; *text;) {
        sqlite3_finalize(HW_TAKE(self.statement));
        HW_TRY(prepare(sql, &text, &self.statement));
        if (self.statement)
            HW_TRY(collect(&self));
    }
    self.answer.rows = (const hw_sql_cell *const *)hw_arena_copy(&self.arena, (const void *)self.rows.at,
                                                                 self.rows.count, sizeof(hw_sql_cell *));
    self.answer.row_count = self.rows.count;
    hw_describe_target(sql->target, &self.arena, &self.answer.about);
    if (sql->has_broken_stack)
        hw_answer_lacks(&self.answer.about, "Some stacks could not be read to the bottom.", &self.arena);
    return hw_finish_answer(&self.arena, &self.answer, sizeof self.answer, (void *)out);
}
