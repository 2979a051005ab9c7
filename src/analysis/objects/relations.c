/* An object's neighbours, a page at a time. No list is kept sorted: a queue picks a page's worth. */
#include "analysis/objects/objects.h"

#include "analysis/answer.h"
#include "analysis/value/preview.h"
#include "base/queue.h"

#include <inttypes.h>

enum { PREVIEW_COLUMNS = 120, LABELLED_FIELDS = 256 };

typedef struct lister {
    hw_objects *objects;
    const hw_objects_query *query;
    hw_selection selection;
    hw_queue largest; /* retained size, and the complement of the object */
    uint64_t wanted;  /* rows, with those to skip */
    HW_ARRAY(hw_edge) edges;
    hw_view view;
    hw_arena arena;
    hw_object_list list;
} lister;

static void release_lister(lister *self) {
    hw_selection_release(&self->selection);
    free(self->largest.at);
    free(self->edges.at);
    free(self->view.parts.at);
    hw_arena_release(&self->arena);
}

static hw_object_row describe(lister *self, uint32_t object) {
    hw_objects *objects = self->objects;
    hw_target *target = objects->target;
    const hw_type_names *names = hw_target_names(target, hw_object_type(objects, object));
    uint64_t place = hw_tree_place(objects->tree, object);
    hw_edge_cursor edges = hw_edges_at(objects, objects->readers.at, place);
    uint32_t dominator = objects->tree->parents[object];
    hw_object_row row = {.address = hw_heap_address(&target->heap, place),
                         .name = hw_arena_string(&self->arena, names->name),
                         .kind = hw_arena_string(&self->arena, names->kind),
                         .source = hw_arena_string(&self->arena, names->source),
                         .bytes = edges.bytes,
                         .retained = objects->retained[object],
                         .fields = edges.count,
                         .referrers = hw_referrers_of(objects, object).count,
                         .dominated = hw_list_of(&objects->dominated, object).count};
    if (!(dominator & HW_ROOTED))
        row.dominator = hw_tree_address(objects->tree, dominator);
    else if (dominator != HW_MANY_ROOTS)
        row.root = hw_target_root_name(target, dominator & ~HW_ROOTED, &self->arena);
    if (self->query->previews)
        row.preview = hw_preview_object(target, row.address, PREVIEW_COLUMNS, &self->arena);
    return row;
}

/* The queue's least is the one to beat once the queue is full. */
static bool is_beaten(const lister *self, uint32_t object) {
    return self->largest.count == self->wanted &&
           hw_retains_more(self->objects, ~(uint32_t)self->largest.at->value, object);
}

static hw_error *offer(lister *self, uint32_t object) {
    if (is_beaten(self, object))
        return NULL;
    if (self->largest.count == self->wanted)
        hw_queue_pop(&self->largest);
    return hw_queue_push(&self->largest, self->objects->retained[object], ~object);
}

/* The champions go first. That leaves about as many blocks worth a look as there are rows. */
static hw_error *offer_list(lister *self, const hw_lists *lists, uint32_t key) {
    const uint32_t *items = lists->items;
    uint64_t start = lists->starts[key], end = lists->starts[key + 1];
    uint64_t first_block = hw_round_up(start, HW_LIST_BLOCK) / HW_LIST_BLOCK, end_block = end / HW_LIST_BLOCK;
    self->list.total += end - start;
    for (uint64_t block = first_block; block < end_block; block++)
        HW_TRY(offer(self, items[lists->champions[block]]));
    for (uint64_t at = start; at < end; at++) {
        uint64_t block = at / HW_LIST_BLOCK;
        bool is_whole = block >= first_block && block < end_block;
        if (is_whole && is_beaten(self, items[lists->champions[block]]))
            at |= HW_LIST_BLOCK - 1;
        else if (!is_whole || at != lists->champions[block])
            HW_TRY(offer(self, items[at]));
    }
    return NULL;
}

static hw_error *offer_referrers(lister *self, uint32_t object) {
    uint32_t rank = hw_shared_rank(self->objects, object);
    if (rank != HW_NONE)
        return offer_list(self, &self->objects->referrers, rank);
    hw_list only = hw_referrers_of(self->objects, object);
    self->list.total = only.count;
    return only.count ? offer(self, *only.at) : NULL;
}

static hw_object_row *make_rows(lister *self, size_t count) {
    hw_object_row *rows = HW_NEW(&self->arena, hw_object_row, count);
    self->list.rows = rows;
    self->list.row_count = count;
    return rows;
}

static hw_error *write_largest(lister *self) {
    size_t count = self->largest.count - hw_min(self->largest.count, self->query->offset);
    hw_object_row *rows = make_rows(self, count);
    while (rows && count--)
        rows[count] = describe(self, ~(uint32_t)hw_queue_pop(&self->largest).value);
    return NULL;
}

static hw_error *list_matches(lister *self) {
    const hw_objects *objects = self->objects;
    for (uint32_t type = 0; type < objects->target->marks.by_type.count; type++)
        if (self->selection.types[type])
            HW_TRY(offer_list(self, &objects->instances, type));
    self->list.total += self->selection.places.count;
    HW_EACH(place, &self->selection.places) { HW_TRY(offer(self, hw_tree_number(objects->tree, *place))); }
    return write_largest(self);
}

/* The part of the holder's value that is this pointer, which knows the field's name and type. */
static const hw_part *part_for(const lister *self, const hw_edge *edge) {
    HW_EACH(part, &self->view.parts) {
        if (!part->text && part->value.word == edge->pointer)
            return part;
    }
    return NULL;
}

static hw_object_row describe_field(lister *self, uint32_t holder, const hw_edge *edge) {
    hw_target *target = self->objects->target;
    hw_runtime *runtime = target->runtime;
    const hw_part *part = part_for(self, edge);
    hw_object_row row = {.address = hw_heap_canonical(&target->heap, edge->pointer)};
    if (edge->to != HW_NONE)
        row = describe(self, edge->to);
    else if (self->query->previews && (part || (row.address && !runtime->has_hints)))
        row.preview = hw_preview(target, part ? part->value : (hw_value){edge->pointer, 0}, PREVIEW_COLUMNS,
                                 &self->arena);

    hw_role role = hw_target_type(target, hw_object_type(self->objects, holder))->type.role;
    if (runtime->ops->name_edge && (edge->is_link || role == HW_ROLE_STACK))
        row.field = runtime->ops->name_edge(runtime, hw_tree_address(self->objects->tree, holder),
                                            row.address, &self->arena);
    /* Two fields may hold one pointer, and then only their positions tell them apart. */
    size_t alike = 0;
    HW_EACH(other, &self->view.parts) { alike += !other->text && other->value.word == edge->pointer; }
    if (!row.field && part && alike == 1)
        row.field = hw_arena_string(&self->arena, part->label);
    if (!row.field)
        row.field = hw_arena_format(&self->arena, "%" PRIu64, edge->slot);
    return row;
}

static hw_error *list_fields(lister *self, uint32_t holder) {
    hw_objects *objects = self->objects;
    hw_runtime *runtime = objects->target->runtime;
    hw_edge_cursor cursor = hw_edges_at(objects, objects->readers.at, hw_tree_place(objects->tree, holder));
    self->list.total = cursor.count;
    for (hw_edge edge; cursor.slot < self->wanted && hw_next_edge(&cursor, &edge);)
        if (edge.slot >= self->query->offset)
            HW_TRY(HW_APPEND(&self->edges, edge));
    self->view = (hw_view){.arena = &self->arena, .width = LABELLED_FIELDS};
    if (self->query->previews && runtime->ops->values)
        runtime->ops->values->view(
            runtime, hw_value_of_object(objects->target, hw_tree_address(objects->tree, holder)),
            &self->view);
    hw_object_row *rows = make_rows(self, self->edges.count);
    for (size_t i = 0; rows && i < self->edges.count; i++)
        rows[i] = describe_field(self, holder, &self->edges.at[i]);
    return NULL;
}

static hw_error *list_related(lister *self) {
    const hw_objects *objects = self->objects;
    const hw_objects_query *query = self->query;
    uint32_t object = objects->tree->count;
    if (query->what || query->relation != HW_DOMINATED) {
        HW_TRY(hw_select(objects->target, query->what ? query->what : "", &self->selection));
        if (query->relation == HW_MATCHES)
            return list_matches(self);
        if (self->selection.places.count != 1)
            return hw_fail(HW_ERROR_USAGE, "'%s' is not one object; give an address", query->what);
        object = hw_tree_number(objects->tree, *self->selection.places.at);
    }
    if (query->relation == HW_FIELDS)
        return list_fields(self, object);
    HW_TRY(query->relation == HW_REFERRERS ? offer_referrers(self, object)
                                           : offer_list(self, &objects->dominated, object));
    return write_largest(self);
}

hw_error *hw_ask_objects(hw_objects *objects, const hw_objects_query *query, hw_object_list **out) {
    if (query->previews)
        HW_TRY(hw_target_has_values(objects->target));
    HW_TRY(hw_objects_need(objects, HW_WITH_CHAMPIONS));
    HW_SCOPED(release_lister)
    lister self = {.objects = objects, .query = query, .list.offset = query->offset};
    if (!query->limit || __builtin_add_overflow(query->offset, query->limit, &self.wanted))
        self.wanted = UINT64_MAX;
    HW_TRY(list_related(&self));
    self.arena.failed |= objects->readers.at->out_of_memory;
    hw_describe_target(objects->target, &self.arena, &self.list.about);
    return hw_finish_answer(&self.arena, &self.list, sizeof self.list, out);
}
