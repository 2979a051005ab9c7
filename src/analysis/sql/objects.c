/* The table of objects. A cursor runs through all of them by address, or else through lists of them: those
 * of some types, which is also how grouping by type needs no sorting.
 *
 * The index is built only for a column that needs it: the trace has already counted each type's objects. */
#include "analysis/sql/table.h"

#include "analysis/naming.h"
#include "runtime/labels.h"

enum {
    ADDRESS,
    TYPE,
    NAME,
    KIND,
    BYTES,
    RETAINED,
    DOMINATOR,
    WHAT,
    REFERRERS,
    PARENT,
    DEPTH,
    COST_CENTRE,
    ERA
};

typedef struct chosen_type {
    const char *text; /* to sort by, and then the key */
    uint64_t key;
    uint32_t id;
} chosen_type;

typedef struct cursor {
    hw_rows rows;
    uint32_t object; /* in a list, as of the last time that it was needed */
    uint64_t place;  /* of that object; HW_NOWHERE until it is needed */

    bool scans, has_begun;
    hw_bit_cursor scan;
    hw_list list; /* the run is what is left of it; a type's has no items until they are needed */
    HW_ARRAY(chosen_type) types;
    size_t next_type;
    hw_u32s singles;
    bool has_label[HW_ERA + 1];
    hw_reader reader;
} cursor;

static const char *text_of(hw_target *target, uint32_t type, int column) {
    return column == NAME ? hw_target_names(target, type)->name : hw_brief_names(target, type).kind;
}

static bool fits(const hw_sql_search *search, const char *text) {
    const char *key = (const char *)sqlite3_value_text(search->key);
    if (!key || !text)
        return false;
    if (search->lookup->operation == SQLITE_INDEX_CONSTRAINT_GLOB)
        return !sqlite3_strglob(key, text);
    return search->lookup->operation == SQLITE_INDEX_CONSTRAINT_LIKE ? !sqlite3_strlike(key, text, 0)
                                                                     : !strcmp(key, text);
}

static int compare_types(const void *a, const void *b) {
    const chosen_type *left = a, *right = b;
    int order = strcmp(left->text ? left->text : "", right->text ? right->text : "");
    return order ? order : hw_compare(left->key, right->key);
}

/* `selected` may be NULL. */
static hw_error *choose_types(cursor *self, const hw_sql_search *search, const bool *selected) {
    hw_target *target = self->rows.sql->target;
    bool is_sorted = search->order == NAME || search->order == KIND;
    HW_EACH(each, &self->rows.sql->types) {
        uint32_t type = (uint32_t)each->value;
        if (selected ? selected[type]
                     : !search->lookup || fits(search, text_of(target, type, search->lookup->column)))
            HW_TRY(
                HW_APPEND(&self->types, (chosen_type){is_sorted ? text_of(target, type, search->order) : NULL,
                                                      each->key, type}));
    }
    if (is_sorted)
        HW_SORT(&self->types, compare_types);
    return NULL;
}

static hw_error *choose_matches(cursor *self, const hw_sql_search *search) {
    hw_sql *sql = self->rows.sql;
    HW_SCOPED(hw_selection_release) hw_selection selection = {0};
    char address[24];
    const char *what =
        sqlite3_value_type(search->key) == SQLITE_INTEGER
            ? sqlite3_snprintf(sizeof address, address, "0x%llx", sqlite3_value_int64(search->key))
            : (const char *)sqlite3_value_text(search->key);
    if (!what)
        return HW_NO_MEMORY;
    HW_TRY(hw_select(sql->target, what, &selection));
    HW_EACH(place, &selection.places) {
        HW_TRY(hw_sql_need(sql, 0));
        HW_TRY(HW_APPEND(&self->singles, hw_tree_number(sql->objects->tree, *place)));
    }
    self->list = (hw_list){self->singles.at, self->singles.count};
    return choose_types(self, search, selection.types);
}

static hw_error *start(hw_rows *rows, const hw_sql_search *search) {
    cursor *self = (cursor *)rows;
    hw_sql *sql = rows->sql;
    HW_TRY(hw_target_traced(sql->target));
    if (!self->reader.heap) {
        self->reader.heap = &sql->target->heap;
        HW_TRY(hw_reader_reset(&self->reader));
    }
    const hw_marks *marks = &sql->target->marks;
    self->types.count = self->next_type = self->list.count = self->singles.count = 0;
    self->scans = !search->lookup && search->order <= ADDRESS;
    self->scan = hw_bits_between(marks->marked, 0, hw_heap_words(marks));
    self->object = HW_NONE;
    self->has_begun = false;
    if (self->scans)
        return NULL;
    int column = search->lookup ? search->lookup->column : NAME;
    if (column == WHAT)
        return choose_matches(self, search);
    if (column == NAME || column == KIND)
        return choose_types(self, search, NULL);
    if (column == TYPE) {
        uint64_t type;
        bool exists = hw_sql_word(search->key, &type) && type < sql->types.count;
        return exists ? HW_APPEND(&self->types, (chosen_type){.id = (uint32_t)sql->types.at[type].value})
                      : NULL;
    }
    HW_TRY(hw_sql_need(sql, 0));
    uint32_t object = hw_sql_object(sql, search->key);
    if (object == HW_NONE)
        return NULL;
    if (column == DOMINATOR) {
        HW_TRY(hw_sql_need(sql, HW_WITH_DOMINATED));
        self->list = hw_list_of(&sql->objects->dominated, object);
        return NULL;
    }
    HW_TRY(HW_APPEND(&self->singles, object));
    self->list = (hw_list){self->singles.at, 1};
    return NULL;
}

static hw_error *next(hw_rows *rows) {
    cursor *self = (cursor *)rows;
    if (self->scans) {
        self->object++;
        rows->is_over = !hw_bit_next(&self->scan, &self->place);
        return NULL;
    }
    if (self->has_begun || !self->list.count) {
        if ((rows->is_over = self->next_type == self->types.count))
            return NULL;
        uint32_t type = self->types.at[self->next_type++].id;
        self->list = (hw_list){NULL, rows->sql->target->marks.by_type.at[type].objects};
        rows->has_constant = true;
        rows->constant_column = TYPE;
        rows->constant = rows->sql->type_ids[type];
    }
    self->has_begun = true;
    rows->run = self->list.count - 1;
    return NULL;
}

/* Brings `object` up to date. */
static hw_error *find_object(cursor *self) {
    hw_sql *sql = self->rows.sql;
    if (self->scans)
        return NULL;
    if (!self->list.at) {
        HW_TRY(hw_sql_need(sql, HW_WITH_INSTANCES));
        hw_list all = hw_list_of(&sql->objects->instances, self->types.at[self->next_type - 1].id);
        if (all.count != self->list.count)
            return hw_fail(HW_ERROR_TARGET, "the heap is damaged: some objects have no one type");
        self->list = all;
    }
    uint32_t object = self->list.at[self->list.count - 1 - self->rows.run];
    self->place = object == self->object ? self->place : HW_NOWHERE;
    self->object = object;
    return NULL;
}

static uint64_t place_of(cursor *self) {
    if (self->place == HW_NOWHERE)
        self->place = hw_tree_place(self->rows.sql->objects->tree, self->object);
    return self->place;
}

static uint64_t address_of(cursor *self) { return hw_heap_address(self->reader.heap, place_of(self)); }

static hw_error *give_label(cursor *self, hw_label_kind kind, sqlite3_context *out) {
    hw_runtime *runtime = self->rows.sql->target->runtime;
    const hw_label_ops *labels = runtime->ops->labels;
    if (!labels)
        return hw_fail(HW_ERROR_UNSUPPORTED, "a %s program records no cost centres or eras",
                       runtime->ops->title);
    if (!self->has_label[kind])
        HW_TRY(labels->prepare(runtime, kind));
    self->has_label[kind] = true;
    uint64_t label = labels->of_object(runtime, kind, address_of(self));
    if (kind == HW_ERA) {
        hw_sql_number(out, label);
        return NULL;
    }
    HW_SCOPED_ARENA hw_arena scratch = {0};
    hw_type_names names = {0};
    labels->name(runtime, kind, label, &scratch, &names);
    return hw_sql_passing_text(out, names.name, &scratch);
}

static hw_error *give_size(cursor *self, uint32_t type, sqlite3_context *out) {
    uint64_t size = hw_target_type(self->rows.sql->target, type)->type.shape.size;
    if (!size) {
        HW_TRY(find_object(self));
        hw_read_type(&self->reader, place_of(self), &size);
    }
    hw_sql_number(out, size);
    return self->reader.out_of_memory ? HW_NO_MEMORY : NULL;
}

static hw_error *column_by_type(cursor *self, int index, sqlite3_context *out) {
    hw_sql *sql = self->rows.sql;
    uint32_t type;
    if (self->next_type) {
        type = self->types.at[self->next_type - 1].id;
    } else if (sql->objects) {
        HW_TRY(find_object(self));
        type = hw_object_type(sql->objects, self->object);
    } else {
        const hw_cached_type *read = hw_read_type(&self->reader, self->place, &(uint64_t){0});
        if (!read)
            return self->reader.out_of_memory ? HW_NO_MEMORY : NULL;
        type = read->id;
    }
    if (index == BYTES)
        return give_size(self, type, out);
    if (index != TYPE)
        hw_sql_text(out, text_of(sql->target, type, index));
    else if (type < sql->target->marks.by_type.count)
        hw_sql_number(out, sql->type_ids[type]);
    return NULL;
}

static hw_error *column_by_index(cursor *self, int index, sqlite3_context *out) {
    static const unsigned NEEDS[ERA + 1] = {[RETAINED] = HW_WITH_RETAINED,
                                            [REFERRERS] = HW_WITH_REFERRERS,
                                            [PARENT] = HW_WITH_PATHS,
                                            [DEPTH] = HW_WITH_PATHS};
    HW_TRY(hw_sql_need(self->rows.sql, NEEDS[index]));
    hw_objects *objects = self->rows.sql->objects;
    uint32_t object = self->object;
    switch (index) {
    case RETAINED:
        hw_sql_number(out, objects->retained[object]);
        break;
    case DOMINATOR:
    case PARENT: {
        uint32_t above = (index == PARENT ? &objects->shortest : objects->tree)->parents[object];
        hw_sql_optional(out, above & HW_ROOTED ? 0 : hw_tree_address(objects->tree, above));
        break;
    }
    case REFERRERS:
        hw_sql_number(out, hw_referrers_of(objects, object).count);
        break;
    case DEPTH:
        hw_sql_number(out, objects->depths[object]);
        break;
    default:
        break;
    }
    return NULL;
}

static hw_error *column(hw_rows *rows, int index, sqlite3_context *out) {
    cursor *self = (cursor *)rows;
    if (index >= TYPE && index <= BYTES)
        return column_by_type(self, index, out);
    HW_TRY(find_object(self));
    if (index == COST_CENTRE || index == ERA)
        return give_label(self, index == ERA ? HW_ERA : HW_COST_CENTRE, out);
    if (index != ADDRESS)
        return column_by_index(self, index, out);
    hw_sql_number(out, address_of(self));
    return NULL;
}

static bool can_order(const hw_sql_search *search) {
    int by = search->lookup ? search->lookup->column : ADDRESS;
    if (by == WHAT || by == DOMINATOR)
        return false;
    return search->order == ADDRESS ? by <= TYPE : search->order <= KIND;
}

static uint64_t row_id(hw_rows *rows) {
    cursor *self = (cursor *)rows;
    hw_sql_status(rows->sql, find_object(self));
    return self->object;
}

static void release(hw_rows *rows) {
    cursor *self = (cursor *)rows;
    free(self->types.at);
    free(self->singles.at);
    hw_reader_release(&self->reader);
}

/* The first hidden column takes the argument of objects(WHAT). */
const hw_table hw_objects_table = {
    .name = "objects",
    .columns = "address ADDRESS, type INTEGER, name TEXT, kind TEXT, bytes INTEGER, retained INTEGER, "
               "dominator ADDRESS, what HIDDEN, referrers INTEGER HIDDEN, parent ADDRESS HIDDEN, "
               "depth INTEGER HIDDEN, cost_centre TEXT HIDDEN, era INTEGER HIDDEN",
    .cursor_size = sizeof(cursor),
    .rows_per_object = 1,
    .lookups = {{WHAT, SQLITE_INDEX_CONSTRAINT_EQ, 0.01, true},
                {ADDRESS, SQLITE_INDEX_CONSTRAINT_EQ, 1, false},
                {DOMINATOR, SQLITE_INDEX_CONSTRAINT_EQ, 3, false},
                {TYPE, SQLITE_INDEX_CONSTRAINT_EQ, 0.001, false},
                {NAME, SQLITE_INDEX_CONSTRAINT_EQ, 0.01, false},
                {NAME, SQLITE_INDEX_CONSTRAINT_GLOB, 0.05, false},
                {NAME, SQLITE_INDEX_CONSTRAINT_LIKE, 0.05, false},
                {KIND, SQLITE_INDEX_CONSTRAINT_EQ, 0.2, false}},
    .can_order = can_order,
    .start = start,
    .next = next,
    .column = column,
    .row_id = row_id,
    .release = release,
};
