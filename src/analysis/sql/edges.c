/* The table of pointers between live objects. They are decoded from the image as they are asked for. */
#include "analysis/sql/table.h"

enum { SOURCE, SLOT, TARGET };

typedef struct cursor {
    hw_rows rows;
    uint32_t source;
    uint64_t place; /* of the source */
    hw_edge_cursor edges;
    hw_edge edge;
    hw_bit_cursor scan; /* of further sources */

    /* A search by target. The index has no slots, so a source is decoded only if one is wanted. */
    uint32_t target; /* HW_NONE in other searches */
    uint64_t target_address;
    hw_u32s referrers; /* sorted */
    size_t next_referrer;
    size_t unfound; /* of the source's edges to the target, up to the current one */
    bool is_decoded;

    hw_reader reader;
} cursor;

static hw_error *list_referrers(cursor *self) {
    hw_sql *sql = self->rows.sql;
    HW_TRY(hw_sql_need(sql, HW_WITH_REFERRERS));
    hw_list list = hw_referrers_of(sql->objects, self->target);
    self->referrers.count = self->next_referrer = 0;
    if (!HW_RESERVE(&self->referrers, list.count + 1))
        return HW_NO_MEMORY;
    memcpy(self->referrers.at, list.at, list.count * sizeof *list.at);
    self->referrers.count = list.count;
    HW_SORT(&self->referrers, hw_compare_u32s);
    return NULL;
}

static hw_error *start(hw_rows *rows, const hw_sql_search *search) {
    cursor *self = (cursor *)rows;
    hw_sql *sql = rows->sql;
    HW_TRY(hw_sql_need(sql, 0));
    if (!self->reader.heap) {
        self->reader.heap = &sql->target->heap;
        HW_TRY(hw_reader_reset(&self->reader));
    }
    const hw_marks *marks = &sql->target->marks;
    self->source = self->target = HW_NONE;
    self->edges = (hw_edge_cursor){0};
    self->scan = hw_bits_between(marks->marked, 0, search->lookup ? 0 : hw_heap_words(marks));
    uint32_t object = search->lookup ? hw_sql_object(sql, search->key) : HW_NONE;
    if (object == HW_NONE)
        return NULL;
    uint64_t address;
    hw_sql_word(search->key, &address);
    if (search->lookup->column == TARGET) {
        self->target = object;
        self->target_address = address;
        return list_referrers(self);
    }
    self->source = object;
    self->place = hw_heap_place(marks->heap, address);
    self->edges = hw_edges_at(sql->objects, &self->reader, self->place);
    return NULL;
}

static void next_referrer(cursor *self) {
    if ((self->rows.is_over = self->next_referrer == self->referrers.count))
        return;
    uint32_t source = self->referrers.at[self->next_referrer++];
    if (source != self->source) {
        self->source = source;
        self->place = hw_tree_place(self->rows.sql->objects->tree, source);
        self->is_decoded = false;
        self->unfound = 0;
    }
    self->unfound++;
}

static hw_error *next(hw_rows *rows) {
    cursor *self = (cursor *)rows;
    if (self->target != HW_NONE)
        next_referrer(self);
    while (self->target == HW_NONE) {
        if (hw_next_edge(&self->edges, &self->edge)) {
            if (self->edge.to != HW_NONE)
                break;
        } else if ((rows->is_over = !hw_bit_next(&self->scan, &self->place))) {
            break;
        } else {
            self->source++;
            self->edges = hw_edges_at(rows->sql->objects, &self->reader, self->place);
        }
    }
    return self->reader.out_of_memory ? HW_NO_MEMORY : NULL;
}

static const hw_edge *current_edge(cursor *self) {
    if (self->target == HW_NONE)
        return &self->edge;
    if (!self->is_decoded)
        self->edges = hw_edges_at(self->rows.sql->objects, &self->reader, self->place);
    self->is_decoded = true;
    while (self->unfound && hw_next_edge(&self->edges, &self->edge))
        self->unfound -= self->edge.to == self->target;
    return &self->edge;
}

static hw_error *column(hw_rows *rows, int index, sqlite3_context *out) {
    cursor *self = (cursor *)rows;
    const hw_heap *heap = &rows->sql->target->heap;
    if (index == SOURCE)
        hw_sql_number(out, hw_heap_address(heap, self->place));
    else if (index == TARGET)
        hw_sql_number(out, self->target != HW_NONE
                               ? self->target_address
                               : hw_heap_address(heap, hw_heap_place(heap, self->edge.pointer)));
    else if (!current_edge(self)->is_link)
        hw_sql_number(out, self->edge.slot);
    return NULL;
}

static bool can_order(const hw_sql_search *search) { return search->order == SOURCE; }

static uint64_t row_id(hw_rows *rows) {
    cursor *self = (cursor *)rows;
    return (uint64_t)self->source << 32 | current_edge(self)->slot;
}

static void release(hw_rows *rows) {
    cursor *self = (cursor *)rows;
    free(self->referrers.at);
    hw_reader_release(&self->reader);
}

const hw_table hw_edges_table = {
    .name = "edges",
    .columns = "source ADDRESS, slot INTEGER, target ADDRESS",
    .cursor_size = sizeof(cursor),
    .rows_per_object = 1.2,
    .lookups = {{SOURCE, SQLITE_INDEX_CONSTRAINT_EQ, 2, false},
                {TARGET, SQLITE_INDEX_CONSTRAINT_EQ, 2, false}},
    .can_order = can_order,
    .start = start,
    .next = next,
    .column = column,
    .row_id = row_id,
    .release = release,
};
