/* The tables whose rows are in an array: types, roots and threads. A cursor has their positions, sorted by
 * the column that it searches. */
#include "analysis/sql/table.h"

typedef struct cursor {
    hw_rows rows;
    hw_pairs *index; /* of keys and positions */
    size_t next, row;
    bool has_key;
    uint64_t key;
} cursor;

/* Sets `key` to that column of the row. False if there is no such row. */
typedef bool key_reader(const hw_sql *sql, size_t row, int column, uint64_t *key);

/* `indexes` has one for each look-up. The first serves for all rows. */
static hw_error *start_list(hw_rows *rows, const hw_sql_search *search, size_t count, key_reader *read_key,
                            hw_pairs *indexes) {
    cursor *self = (cursor *)rows;
    const hw_lookup *lookups = rows->table->lookups, *lookup = search->lookup ? search->lookup : lookups;
    self->index = &indexes[lookup - lookups];
    if (!self->index->count) {
        HW_SCOPED_ARRAY hw_pairs index = {0};
        for (uint64_t row = 0, key; row < count; row++)
            if (read_key(rows->sql, row, lookup->column, &key))
                HW_TRY(HW_APPEND(&index, (hw_pair){key, row}));
        HW_TRY(hw_sort_pairs(&index));
        *self->index = index;
        index.at = NULL;
    }
    self->has_key = search->lookup;
    rows->is_over = self->has_key && !hw_sql_word(search->key, &self->key);
    self->next = self->has_key ? HW_COUNT_BELOW(self->index, self->key) : 0;
    return NULL;
}

static hw_error *next(hw_rows *rows) {
    cursor *self = (cursor *)rows;
    rows->is_over =
        self->next == self->index->count || (self->has_key && self->index->at[self->next].key != self->key);
    if (!rows->is_over)
        self->row = self->index->at[self->next++].value;
    return NULL;
}

static uint64_t row_id(hw_rows *rows) { return ((const cursor *)rows)->row; }

enum { ID, OBJECTS, BYTES, SIZE, INFO, ROLE, NAME };

static bool type_key(const hw_sql *sql, size_t row, int column, uint64_t *key) {
    *key = column == ID ? row : sql->types.at[row].key;
    return true;
}

static hw_error *start_types(hw_rows *rows, const hw_sql_search *search) {
    hw_sql *sql = rows->sql;
    HW_TRY(hw_target_traced(sql->target));
    return start_list(rows, search, sql->types.count, type_key, sql->type_indexes);
}

static hw_error *type_column(hw_rows *rows, int index, sqlite3_context *out) {
    static const char *const ROLES[] = {[HW_ROLE_DATA] = "data",     [HW_ROLE_FUNCTION] = "function",
                                        [HW_ROLE_THUNK] = "thunk",   [HW_ROLE_INDIRECTION] = "indirection",
                                        [HW_ROLE_BYTES] = "bytes",   [HW_ROLE_ARRAY] = "array",
                                        [HW_ROLE_CELL] = "cell",     [HW_ROLE_LOCK] = "lock",
                                        [HW_ROLE_THREAD] = "thread", [HW_ROLE_STACK] = "stack",
                                        [HW_ROLE_WEAK] = "weak",     [HW_ROLE_INTERNAL] = "internal"};
    hw_target *target = rows->sql->target;
    uint32_t id = (uint32_t)rows->sql->types.at[row_id(rows)].value;
    const hw_type *type = &hw_target_type(target, id)->type;
    if (index == ROLE) {
        hw_sql_text(out, ROLES[type->role]);
    } else if (index < NAME) {
        hw_amount amount = target->marks.by_type.at[id];
        uint64_t numbers[] = {row_id(rows), amount.objects, amount.bytes, type->shape.size, type->key};
        if (index != SIZE || type->shape.size)
            hw_sql_number(out, numbers[index]);
    } else {
        const hw_type_names *names = hw_target_names(target, id);
        const char *texts[] = {names->name,    names->kind,   names->closure_type, names->module,
                               names->package, names->source, names->binding,      names->label};
        if (index - NAME < (int)HW_COUNT(texts))
            hw_sql_text(out, texts[index - NAME]);
        else
            hw_sql_number(out, names->guessed);
    }
    return NULL;
}

const hw_table hw_types_table = {
    .name = "types",
    .columns =
        "id INTEGER, objects INTEGER, bytes INTEGER, size INTEGER, info ADDRESS, role TEXT, name TEXT, "
        "kind TEXT, closure_type TEXT, module TEXT, package TEXT, source TEXT, binding TEXT, "
        "label TEXT, guessed INTEGER",
    .cursor_size = sizeof(cursor),
    .lookups = {{ID, SQLITE_INDEX_CONSTRAINT_EQ, 1, false}, {INFO, SQLITE_INDEX_CONSTRAINT_EQ, 1, false}},
    .start = start_types,
    .next = next,
    .column = type_column,
    .row_id = row_id,
};

enum { ROOT_KIND, ROOT_NAME, ROOT_TARGET, ROOT_THREAD, ROOT_GUESSED };

static bool root_key(const hw_sql *sql, size_t row, int column, uint64_t *key) {
    const hw_marks *marks = &sql->target->marks;
    const hw_root *root = &marks->roots.at[row];
    *key = column == ROOT_TARGET ? root->address : root->detail;
    return (column == ROOT_TARGET || root->kind == HW_ROOT_THREAD) &&
           hw_bit(marks->marked, hw_heap_place(marks->heap, root->address));
}

static hw_error *start_roots(hw_rows *rows, const hw_sql_search *search) {
    hw_sql *sql = rows->sql;
    HW_TRY(hw_target_traced(sql->target));
    return start_list(rows, search, sql->target->marks.roots.count, root_key, sql->root_indexes);
}

static hw_error *root_column(hw_rows *rows, int index, sqlite3_context *out) {
    hw_target *target = rows->sql->target;
    uint32_t row = (uint32_t)row_id(rows);
    HW_SCOPED_ARENA hw_arena scratch = {0};
    uint64_t key;
    if (index == ROOT_NAME)
        return hw_sql_passing_text(out, hw_target_root_name(target, row, &scratch).name, &scratch);
    if (index == ROOT_KIND)
        hw_sql_text(out, hw_target_root_kind(target, row));
    else if (index == ROOT_GUESSED)
        hw_sql_number(out, target->marks.roots.at[row].strength == HW_GUESS);
    else if (root_key(rows->sql, row, index, &key))
        hw_sql_number(out, key);
    return NULL;
}

const hw_table hw_roots_table = {
    .name = "roots",
    .columns = "kind TEXT, name TEXT, target ADDRESS, thread INTEGER, guessed INTEGER",
    .cursor_size = sizeof(cursor),
    .lookups = {{ROOT_TARGET, SQLITE_INDEX_CONSTRAINT_EQ, 1, false},
                {ROOT_THREAD, SQLITE_INDEX_CONSTRAINT_EQ, 1, false}},
    .start = start_roots,
    .next = next,
    .column = root_column,
    .row_id = row_id,
};

enum { THREAD_ID, LABEL, STATE, ADDRESS, OS_THREAD, STACK_BYTES, RETAINED, WAITS_FOR, HOLDER };

hw_error *hw_sql_need_crowd(hw_sql *sql) {
    if (sql->has_crowd)
        return NULL;
    HW_TRY(hw_target_has_stacks(sql->target));
    hw_crowd_release(&sql->crowd);
    HW_TRY(hw_crowd_open(sql->target, &sql->crowd));
    HW_TRY(hw_crowd_find_locks(&sql->crowd));
    sql->has_crowd = true;
    return NULL;
}

static bool thread_key(const hw_sql *sql, size_t row, int column, uint64_t *key) {
    const hw_thread *thread = &sql->crowd.threads.at[row];
    *key = column == THREAD_ID ? thread->id : thread->address;
    return column == THREAD_ID || thread->address;
}

static hw_error *start_threads(hw_rows *rows, const hw_sql_search *search) {
    hw_sql *sql = rows->sql;
    HW_TRY(hw_sql_need_crowd(sql));
    return start_list(rows, search, sql->crowd.threads.count, thread_key, sql->thread_indexes);
}

/* Of several things that a thread waits for, the first. */
static hw_error *give_wait(const hw_crowd *crowd, size_t row, int index, sqlite3_context *out) {
    HW_SCOPED_ARENA hw_arena scratch = {0};
    hw_thread_info info;
    HW_TRY(hw_crowd_describe(crowd, row, &scratch, &info));
    if (info.wait_count && index == WAITS_FOR)
        hw_sql_optional(out, info.waits_for->address);
    else if (info.wait_count && info.waits_for->is_held)
        hw_sql_number(out, info.waits_for->holder);
    return NULL;
}

static hw_error *thread_column(hw_rows *rows, int index, sqlite3_context *out) {
    hw_sql *sql = rows->sql;
    size_t row = row_id(rows);
    const hw_thread *thread = &sql->crowd.threads.at[row];
    if (index >= WAITS_FOR)
        return give_wait(&sql->crowd, row, index, out);
    if (index == RETAINED && !sql->target->marks.total.objects)
        return NULL;
    if (index == RETAINED && !sql->has_thread_sizes) {
        HW_TRY(hw_crowd_measure(&sql->crowd));
        sql->has_thread_sizes = true;
    }
    if (index == LABEL || index == STATE)
        hw_sql_text(out, index == LABEL ? thread->label : thread->state);
    else if (index == ADDRESS || index == OS_THREAD)
        hw_sql_optional(out, index == ADDRESS ? thread->address : (uint64_t)thread->os_thread);
    else if (index == RETAINED)
        hw_sql_number(out, sql->crowd.retained[row]);
    else
        hw_sql_number(out, index == THREAD_ID ? thread->id : thread->stack_bytes);
    return NULL;
}

const hw_table hw_threads_table = {
    .name = "threads",
    .columns = "id INTEGER, label TEXT, state TEXT, address ADDRESS, os_thread INTEGER, stack_bytes INTEGER, "
               "retained INTEGER, waits_for ADDRESS, holder INTEGER",
    .cursor_size = sizeof(cursor),
    .lookups = {{THREAD_ID, SQLITE_INDEX_CONSTRAINT_EQ, 1, false},
                {ADDRESS, SQLITE_INDEX_CONSTRAINT_EQ, 1, false}},
    .start = start_threads,
    .next = next,
    .column = thread_column,
    .row_id = row_id,
};
