/* SQL functions of an object's address, which may have a tag. Each gives NULL where no live object starts. */
#include "analysis/sql/table.h"

#include "analysis/value/literal.h"
#include "analysis/value/preview.h"
#include "base/text.h"

enum { MAX_PREVIEW_COLUMNS = 100000, STRING_BATCH = 4096 };

typedef struct call {
    hw_sql *sql;
    sqlite3_context *out;
    uint64_t address;
    sqlite3_value *option; /* the second argument, or NULL */
    hw_arena scratch;
} call;

static hw_error *need_values(const hw_target *target) {
    const hw_runtime_ops *ops = target->runtime->ops;
    if (!ops->values)
        return hw_fail(HW_ERROR_UNSUPPORTED, "the values of a %s program cannot be read", ops->title);
    return hw_target_has_values(target);
}

static hw_error *preview(call *self) {
    hw_target *target = self->sql->target;
    HW_TRY(need_values(target));
    int64_t columns = self->option ? sqlite3_value_int64(self->option) : HW_PREVIEW_COLUMNS;
    if (columns < 1 || columns > MAX_PREVIEW_COLUMNS)
        return hw_fail(HW_ERROR_USAGE, "a preview is from 1 to %d columns wide", MAX_PREVIEW_COLUMNS);
    return hw_sql_passing_text(self->out,
                               hw_preview_object(target, self->address, (unsigned)columns, &self->scratch),
                               &self->scratch);
}

static hw_error *give_built(sqlite3_str *text, sqlite3_context *out) {
    int status = sqlite3_str_errcode(text), length = sqlite3_str_length(text);
    sqlite3_result_text(out, sqlite3_str_finish(text), length, sqlite3_free);
    return status == SQLITE_OK ? NULL : HW_NO_MEMORY;
}

static hw_error *path(call *self) {
    HW_TRY(hw_sql_need(self->sql, HW_WITH_PATHS));
    hw_path found;
    HW_TRY(hw_object_path(self->sql->objects, hw_tree_pointee(self->sql->objects->tree, self->address),
                          &self->scratch, &found));
    if (self->scratch.failed)
        return HW_NO_MEMORY;
    sqlite3_str *text = sqlite3_str_new(self->sql->database);
    for (const hw_step *step = found.steps; step < found.steps + found.step_count; step++) {
        sqlite3_str_appendall(text, step > found.steps ? " → " : "");
        for (size_t i = 0; i < step->clique_count; i++)
            sqlite3_str_appendf(text, "%s%s", i ? ", " : "[", step->clique[i]);
        sqlite3_str_appendall(text, step->clique_count ? "]" : step->name);
        if (step->repeat > 1)
            sqlite3_str_appendf(text, " ×%llu", (unsigned long long)step->repeat);
    }
    return give_built(text, self->out);
}

static void view_value(call *self, hw_value value, hw_view *view) {
    hw_runtime *runtime = self->sql->target->runtime;
    *view = (hw_view){.arena = &self->scratch, .width = 2, .parts = view->parts};
    view->parts.count = 0;
    runtime->ops->values->view(runtime, value, view);
}

/* False unless the list ends, and all of it is evaluated characters. */
static bool spell(call *self, hw_view *view, sqlite3_str *text) {
    /* A cycle comes back to the cell that was marked at the last power of two. */
    for (uint64_t cells = 1, marked = 0; view->form == HW_FORM_CONS && view->parts.count == 2; cells++) {
        if (view->address == marked || view->parts.at[0].text || view->parts.at[1].text)
            return false;
        marked = cells & (cells - 1) ? marked : view->address;
        if (cells % STRING_BATCH == 0 && !self->scratch.failed)
            hw_arena_release(&self->scratch);
        hw_value tail = view->parts.at[1].value;
        view_value(self, view->parts.at[0].value, view);
        if (view->form != HW_FORM_CHARACTER)
            return false;
        char encoded[HW_LONGEST_UTF8];
        sqlite3_str_append(text, encoded, (int)hw_encode_utf8(view->character, encoded));
        view_value(self, tail, view);
    }
    return view->form == HW_FORM_NIL;
}

static hw_error *contents(call *self) {
    hw_target *target = self->sql->target;
    HW_TRY(need_values(target));
    hw_view view = {0};
    hw_error *error = NULL;
    view_value(self, hw_value_of_object(target, self->address), &view);
    const char *bytes = view.byte_count ? (const char *)view.bytes : "";
    if (view.form == HW_FORM_STRING && view.encoding == HW_BINARY) {
        sqlite3_result_blob64(self->out, bytes, view.byte_count, SQLITE_TRANSIENT);
    } else if (view.form == HW_FORM_STRING) {
        sqlite3_result_text64(self->out, bytes, view.byte_count, SQLITE_TRANSIENT,
                              view.encoding == HW_UTF8 ? SQLITE_UTF8 : SQLITE_UTF16);
    } else if (view.form == HW_FORM_CONS) {
        sqlite3_str *text = sqlite3_str_new(self->sql->database);
        if (spell(self, &view, text))
            error = give_built(text, self->out);
        else
            sqlite3_free(sqlite3_str_finish(text));
    }
    free(view.parts.at);
    return !error && self->scratch.failed ? HW_NO_MEMORY : error;
}

static bool take_pointer(call *self, uint64_t pointer) {
    const hw_target *target = self->sql->target;
    uint64_t place = hw_heap_place(&target->heap, pointer);
    if (!hw_is_live(&target->marks, place))
        return false;
    self->address = hw_heap_address(&target->heap, place);
    return true;
}

/* Text may be hexadecimal that has lost its "0x". */
static bool take_address(call *self, sqlite3_value *value) {
    uint64_t pointer;
    if (hw_sql_word(value, &pointer) && take_pointer(self, pointer))
        return true;
    const char *text =
        sqlite3_value_type(value) == SQLITE_TEXT ? (const char *)sqlite3_value_text(value) : NULL;
    return text && hw_parse_address(text, &pointer) && take_pointer(self, pointer);
}

static void run(sqlite3_context *out, int count, sqlite3_value **arguments, hw_error *(*function)(call *)) {
    call self = {.sql = sqlite3_user_data(out), .out = out, .option = count > 1 ? arguments[1] : NULL};
    hw_error *error = hw_target_traced(self.sql->target);
    if (!error && take_address(&self, *arguments))
        error = function(&self);
    /* One call may be as long as a million of SQLite's steps. */
    if (hw_sql_status(self.sql, error ? error : hw_sql_may_go_on(self.sql)) != SQLITE_OK)
        sqlite3_result_error_code(out, SQLITE_ERROR);
    hw_arena_release(&self.scratch);
}

static void run_preview(sqlite3_context *out, int count, sqlite3_value **arguments) {
    run(out, count, arguments, preview);
}

static void run_path(sqlite3_context *out, int count, sqlite3_value **arguments) {
    run(out, count, arguments, path);
}

static void run_contents(sqlite3_context *out, int count, sqlite3_value **arguments) {
    run(out, count, arguments, contents);
}

int hw_sql_add_functions(hw_sql *sql) {
    static const struct {
        const char *name;
        int arguments;
        void (*run)(sqlite3_context *, int, sqlite3_value **);
    } FUNCTIONS[] = {{"preview", 1, run_preview},
                     {"preview", 2, run_preview},
                     {"path", 1, run_path},
                     {"contents", 1, run_contents}};
    int status = SQLITE_OK;
    for (size_t i = 0; status == SQLITE_OK && i < HW_COUNT(FUNCTIONS); i++)
        status =
            sqlite3_create_function(sql->database, FUNCTIONS[i].name, FUNCTIONS[i].arguments,
                                    SQLITE_UTF8 | SQLITE_DETERMINISTIC, sql, FUNCTIONS[i].run, NULL, NULL);
    return status;
}
