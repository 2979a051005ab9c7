#include "analysis/objects/diagram.h"

#include "analysis/naming.h"
#include "analysis/threads/procedures.h"
#include "analysis/value/preview.h"

/* One object's neighbours on one side get at most this part of the boxes. */
enum { FAN_PART = 5 };

void hw_diagram_release(hw_diagram *diagram) {
    free(diagram->boxes.at);
    free(diagram->arrows.at);
    hw_map_clear(&diagram->arrow_of_pair);
    hw_arena_release(&diagram->arena);
}

static hw_error *add_arrow(hw_diagram *diagram, uint32_t from, uint32_t to, const hw_edge *edge) {
    uint64_t pair = (uint64_t)from << 32 | to, index = diagram->arrows.count;
    if (!hw_map_get(&diagram->arrow_of_pair, pair, &index)) {
        HW_TRY(hw_map_put(&diagram->arrow_of_pair, pair, index));
        HW_TRY(HW_APPEND(&diagram->arrows, (hw_arrow){from, to, 0, edge->slot, edge->is_link}));
    }
    diagram->arrows.at[index].count++;
    return NULL;
}

/* Types that share a row of the census. */
typedef struct row {
    hw_amount amount;
    uint64_t weight; /* its bytes, or the most that one of its objects retains */
    uint32_t number, type;
} row;

static int compare_rows(const void *a, const void *b) {
    const row *left = a, *right = b;
    int order = hw_compare(right->weight, left->weight);
    return order ? order : hw_compare(left->number, right->number);
}

/* Sets each live type's box, or HW_NONE. */
static hw_error *choose_types(hw_objects *objects, size_t limit, hw_diagram *diagram, uint32_t *boxes) {
    HW_TRY(hw_objects_need(objects, HW_WITH_RETAINED));
    hw_target *target = objects->target;
    HW_SCOPED(hw_procedures_release) hw_procedures keys = {0};
    HW_SCOPED_ARRAY HW_ARRAY(row) rows = {0};
    const hw_marks *marks = &target->marks;
    for (uint32_t type = 0; type < marks->by_type.count; type++) {
        uint64_t number;
        if (!marks->by_type.at[type].objects)
            continue;
        HW_TRY(hw_number_name(&keys, &(hw_frame_names){.name = hw_row_key(target, type, &diagram->arena)},
                              &number));
        if (!rows.at || number == rows.count)
            HW_TRY(HW_APPEND(&rows, (row){.number = (uint32_t)number, .type = type}));
        hw_amount_add(&rows.at[number].amount, marks->by_type.at[type]);
        rows.at[number].weight = rows.at[number].amount.bytes;
        boxes[type] = (uint32_t)number;
    }
    for (uint32_t object = 0; rows.count && object < objects->tree->count; object++) {
        row *its = &rows.at[boxes[hw_object_type(objects, object)]];
        its->weight = hw_max(its->weight, objects->retained[object]);
    }
    HW_SORT(&rows, compare_rows);
    uint32_t *of_row = HW_NEW(&diagram->arena, uint32_t, rows.count + 1);
    if (!of_row)
        return HW_NO_MEMORY;
    for (uint32_t i = 0; i < rows.count; i++) {
        of_row[rows.at[i].number] = i < limit ? i : HW_NONE;
        if (i < limit)
            HW_TRY(HW_APPEND(&diagram->boxes, (hw_box){.name = hw_target_names(target, rows.at[i].type)->name,
                                                       .amount = rows.at[i].amount}));
    }
    for (uint32_t type = 0; type < marks->by_type.count; type++)
        boxes[type] = of_row[boxes[type]];
    diagram->omitted = rows.count - diagram->boxes.count;
    return NULL;
}

hw_error *hw_draw_types(hw_objects *objects, size_t limit, hw_diagram *diagram) {
    const hw_marks *marks = objects->tree->marks;
    uint32_t *boxes = HW_NEW(&diagram->arena, uint32_t, marks->by_type.count + 1);
    if (!boxes)
        return HW_NO_MEMORY;
    HW_TRY(choose_types(objects, limit, diagram, boxes));
    hw_bit_cursor each = hw_bits_between(marks->marked, 0, hw_heap_words(marks));
    uint32_t object = 0;
    for (uint64_t place; hw_bit_next(&each, &place); object++) {
        uint32_t from = boxes[hw_object_type(objects, object)];
        if (from == HW_NONE)
            continue;
        hw_edge_cursor edges = hw_edges_at(objects, objects->readers.at, place);
        for (hw_edge edge; hw_next_edge(&edges, &edge);)
            if (edge.to != HW_NONE && boxes[hw_object_type(objects, edge.to)] != HW_NONE)
                HW_TRY(add_arrow(diagram, from, boxes[hw_object_type(objects, edge.to)], &edge));
    }
    return objects->readers.at->out_of_memory || diagram->arena.failed ? HW_NO_MEMORY : NULL;
}

enum side { BELOW = 1, ABOVE = 2 };

typedef struct visit {
    uint32_t object;
    unsigned sides; /* to go on to */
    size_t depth;
} visit;

typedef struct explorer {
    hw_objects *objects;
    const hw_neighbourhood *query;
    hw_diagram *diagram;
    HW_ARRAY(visit) visits; /* by box */
    hw_map box_of_object;
} explorer;

static void release_explorer(explorer *self) {
    free(self->visits.at);
    hw_map_clear(&self->box_of_object);
}

static hw_error *admit(explorer *self, visit wanted, size_t *room) {
    if (!*room || self->visits.count >= self->query->limit ||
        hw_map_get(&self->box_of_object, wanted.object, NULL))
        return NULL;
    --*room;
    HW_TRY(hw_map_put(&self->box_of_object, wanted.object, self->visits.count));
    return HW_APPEND(&self->visits, wanted);
}

static hw_edge_cursor edges_of(const explorer *self, uint32_t object) {
    return hw_edges_at(self->objects, self->objects->readers.at, hw_tree_place(self->objects->tree, object));
}

static size_t fan_of(const explorer *self) { return self->query->limit / FAN_PART + 1; }

static hw_error *expand(explorer *self, visit from) {
    size_t room = from.sides & ABOVE ? fan_of(self) : 0;
    hw_list referrers = hw_referrers_of(self->objects, from.object);
    for (size_t i = 0; room && i < referrers.count; i++)
        HW_TRY(admit(self, (visit){referrers.at[i], ABOVE, from.depth + 1}, &room));
    room = from.sides & BELOW ? fan_of(self) : 0;
    hw_edge_cursor edges = edges_of(self, from.object);
    for (hw_edge edge; room && hw_next_edge(&edges, &edge);)
        if (edge.to != HW_NONE)
            HW_TRY(admit(self, (visit){edge.to, BELOW, from.depth + 1}, &room));
    return NULL;
}

static hw_error *add_object(explorer *self, uint32_t object) {
    hw_objects *objects = self->objects;
    hw_box box = {.name = hw_target_names(objects->target, hw_object_type(objects, object))->name,
                  .amount = {1, hw_object_bytes(objects, objects->readers.at, object)},
                  .address = hw_tree_address(objects->tree, object),
                  .retained = objects->retained[object],
                  .other_referrers = hw_referrers_of(objects, object).count};
    if (self->query->previews)
        box.preview =
            hw_preview_object(objects->target, box.address, HW_PREVIEW_COLUMNS, &self->diagram->arena);
    return HW_APPEND(&self->diagram->boxes, box);
}

static hw_error *connect_box(explorer *self, uint32_t from) {
    hw_box *boxes = self->diagram->boxes.at;
    hw_edge_cursor edges = edges_of(self, self->visits.at[from].object);
    for (hw_edge edge; hw_next_edge(&edges, &edge);) {
        uint64_t to;
        if (!hw_map_get(&self->box_of_object, edge.to, &to)) {
            boxes[from].other_fields += edge.to != HW_NONE;
            continue;
        }
        boxes[to].other_referrers--;
        HW_TRY(add_arrow(self->diagram, from, (uint32_t)to, &edge));
    }
    return NULL;
}

static hw_error *add_roots(explorer *self) {
    hw_target *target = self->objects->target;
    hw_diagram *diagram = self->diagram;
    size_t room = fan_of(self);
    for (uint32_t root = 0; root < target->marks.roots.count; root++) {
        uint64_t to;
        if (!hw_map_get(&self->box_of_object,
                        hw_tree_pointee(self->objects->tree, target->marks.roots.at[root].address), &to))
            continue;
        if (!room) {
            diagram->boxes.at[to].other_referrers++;
            continue;
        }
        room--;
        HW_TRY(add_arrow(diagram, (uint32_t)diagram->boxes.count, (uint32_t)to, &(hw_edge){0}));
        HW_TRY(HW_APPEND(&diagram->boxes,
                         (hw_box){.name = hw_target_root_name(target, root, &diagram->arena).name}));
    }
    return NULL;
}

hw_error *hw_draw_neighbourhood(hw_objects *objects, const hw_neighbourhood *query, hw_diagram *diagram) {
    hw_object_list *matches = NULL;
    HW_TRY(hw_ask_objects(objects, &(hw_objects_query){.what = query->what, .limit = 1}, &matches));
    uint32_t middle = matches->row_count ? hw_tree_pointee(objects->tree, matches->rows->address) : HW_NONE;
    diagram->omitted = matches->total - matches->row_count;
    hw_free(matches);
    HW_TRY(hw_objects_need(objects, HW_WITH_RETAINED | HW_WITH_REFERRERS));

    HW_SCOPED(release_explorer) explorer self = {.objects = objects, .query = query, .diagram = diagram};
    HW_TRY(admit(&self, (visit){middle, BELOW | ABOVE, 0}, &(size_t){middle != HW_NONE}));
    for (size_t i = 0; i < self.visits.count && self.visits.at[i].depth < query->depth; i++)
        HW_TRY(expand(&self, self.visits.at[i]));
    HW_EACH(each, &self.visits) { HW_TRY(add_object(&self, each->object)); }
    for (uint32_t box = 0; box < self.visits.count; box++)
        HW_TRY(connect_box(&self, box));
    HW_TRY(add_roots(&self));
    return objects->readers.at->out_of_memory || diagram->arena.failed ? HW_NO_MEMORY : NULL;
}
