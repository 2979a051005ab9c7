/* V8's heap snapshot: JSON with two flat arrays of numbers. It is streamed, with one pass over the objects
 * for each part, and without yajl, which would be most of the cost.
 *
 * The nodes are the top, the roots, the objects by address, and then, with values, a string for each object.
 * The strings are the fixed ones, and then the names of the types, of the roots and of those values.
 * Pointers to static objects are left out: they may be values. */
#include "report/export/formats.h"

#include "analysis/objects/objects.h"
#include "analysis/value/preview.h"
#include "base/digits.h"
#include "base/figures.h"
#include "report/export/pens.h"

#include <inttypes.h>

enum { NODE_FIELDS = 7 };
/* memlab takes about 200 bytes of Node's heap for each, and that ends at 4 GB unless it is raised. */
enum { DEFAULT_NODES = 20000000 };
enum { STRING_NODE = 2, OBJECT_NODE = 3, CLOSURE_NODE = 5, SYNTHETIC_NODE = 9 };
enum { ELEMENT_EDGE = 1, PROPERTY_EDGE = 2, INTERNAL_EDGE = 3, SHORTCUT_EDGE = 5 };
enum { EMPTY, VALUE, LINK, FIXED_STRINGS };

static const char META[] =
    "{\"snapshot\":{\"meta\":{"
    "\"node_fields\":[\"type\",\"name\",\"id\",\"self_size\",\"edge_count\",\"trace_node_id\","
    "\"detachedness\"],"
    "\"node_types\":[[\"hidden\",\"array\",\"string\",\"object\",\"code\",\"closure\",\"regexp\",\"number\","
    "\"native\",\"synthetic\",\"concatenated string\",\"sliced string\",\"symbol\",\"bigint\"],"
    "\"string\",\"number\",\"number\",\"number\",\"number\",\"number\"],"
    "\"edge_fields\":[\"type\",\"name_or_index\",\"to_node\"],"
    "\"edge_types\":[[\"context\",\"element\",\"property\",\"internal\",\"hidden\",\"shortcut\",\"weak\"],"
    "\"string_or_number\",\"node\"],"
    "\"trace_function_info_fields\":[],\"trace_node_fields\":[],\"sample_fields\":[],"
    "\"location_fields\":[\"object_index\",\"script_id\",\"line\",\"column\"]},";

typedef struct writer {
    hw_target *target;
    hw_objects *objects;
    FILE *stream;
    bool with_values;
    hw_u32s roots; /* those whose objects are alive */
    uint64_t first_object, first_value, nodes, edges;
    uint64_t first_root_name, first_preview;
    uint8_t *degrees; /* a byte for each object: its edges, or UINT8_MAX for more */
    hw_region degree_storage;
} writer;

static void release_writer(writer *self) {
    hw_objects_close(self->objects);
    hw_region_release(&self->degree_storage);
    free(self->roots.at);
}

HW_INLINE void put_record(hw_pen *pen, bool is_first, const uint64_t *fields, size_t count, const char *end) {
    char *out = hw_pen_room(pen);
    for (size_t i = 0; i < count; i++) {
        *out = ',';
        out = hw_write_unsigned(out + (i || !is_first), fields[i]);
    }
    pen->end = hw_write_text(out, end);
}

/* V8 gives its objects odd ids. */
HW_INLINE void put_node(hw_pen *pen, unsigned type, uint64_t name, uint64_t node, uint64_t size,
                        uint64_t edges) {
    put_record(pen, !node, (uint64_t[]){type, name, 2 * node + 1, size, edges}, 5, ",0,0\n");
}

/* Only the first edge leads to the first root. */
HW_INLINE void put_edge(hw_pen *pen, unsigned type, uint64_t name, uint64_t node) {
    put_record(pen, node == 1, (uint64_t[]){type, name, node * NODE_FIELDS}, 3, "\n");
}

/* The text has no control characters. */
static void put_string(writer *self, const char *text) {
    fputs_unlocked(",\n\"", self->stream);
    for (; text && *text; text++) {
        if (*text == '"' || *text == '\\')
            fputc_unlocked('\\', self->stream);
        fputc_unlocked(*text, self->stream);
    }
    fputc_unlocked('"', self->stream);
}

static uint64_t count_edges_at(const writer *self, hw_reader *reader, uint64_t place, uint64_t *bytes) {
    hw_edge_cursor edges = hw_edges_at(self->objects, reader, place);
    uint64_t count = self->with_values;
    for (hw_edge edge; hw_next_edge(&edges, &edge);)
        count += edge.to != HW_NONE;
    *bytes = edges.bytes;
    return count;
}

static hw_error *measure_chunk(void *context, size_t chunk, unsigned worker) {
    writer *self = context;
    hw_reader *reader = &self->objects->readers.at[worker];
    uint64_t total = 0;
    uint32_t object;
    hw_bit_cursor each = hw_tree_chunk(self->objects->tree, chunk, &object);
    for (uint64_t place, bytes; hw_bit_next(&each, &place); object++) {
        uint64_t edges = count_edges_at(self, reader, place, &bytes);
        self->degrees[object] = (uint8_t)hw_min(edges, UINT8_MAX);
        total += edges;
        if (bytes > UINT32_MAX)
            return hw_fail(HW_ERROR_RESOURCES,
                           "the object at 0x%" PRIx64
                           " is past the 4 GiB that a heapsnapshot's readers can count",
                           hw_heap_address(&self->target->heap, place));
    }
    if (__atomic_add_fetch(&self->edges, total, __ATOMIC_RELAXED) > UINT32_MAX / 3)
        return hw_fail(HW_ERROR_RESOURCES, "there are more pointers than a heapsnapshot's readers can count");
    return reader->out_of_memory ? HW_NO_MEMORY : NULL;
}

static hw_error *write_object_nodes(void *context, hw_pen *pen) {
    const writer *self = context;
    hw_reader *reader = &self->objects->readers.at[pen->worker];
    uint32_t object;
    hw_bit_cursor each = hw_tree_chunk(self->objects->tree, pen->task, &object);
    for (uint64_t place; hw_bit_next(&each, &place); object++) {
        uint32_t id = hw_object_type(self->objects, object);
        const hw_type *type = &hw_target_type(self->target, id)->type;
        uint64_t bytes = type->shape.size, edges = self->degrees[object];
        if (!bytes || edges == UINT8_MAX)
            edges = count_edges_at(self, reader, place, &bytes);
        put_node(pen, type->role == HW_ROLE_FUNCTION ? CLOSURE_NODE : OBJECT_NODE, FIXED_STRINGS + id,
                 self->first_object + object, bytes, edges);
    }
    return reader->out_of_memory ? HW_NO_MEMORY : NULL;
}

static hw_error *write_object_edges(void *context, hw_pen *pen) {
    const writer *self = context;
    hw_reader *reader = &self->objects->readers.at[pen->worker];
    uint32_t object;
    hw_bit_cursor each = hw_tree_chunk(self->objects->tree, pen->task, &object);
    for (uint64_t place; hw_bit_next(&each, &place); object++) {
        if (!self->degrees[object])
            continue;
        hw_edge_cursor edges = hw_edges_at(self->objects, reader, place);
        for (hw_edge edge; hw_next_edge(&edges, &edge);)
            if (edge.to != HW_NONE)
                put_edge(pen, edge.is_link ? INTERNAL_EDGE : ELEMENT_EDGE, edge.is_link ? LINK : edge.slot,
                         self->first_object + edge.to);
        if (self->with_values)
            put_edge(pen, PROPERTY_EDGE, VALUE, self->first_value + object);
    }
    return reader->out_of_memory ? HW_NO_MEMORY : NULL;
}

static hw_error *write_root_nodes(void *context, hw_pen *pen) {
    const writer *self = context;
    put_node(pen, SYNTHETIC_NODE, EMPTY, 0, 0, self->roots.count);
    for (size_t i = 0; i < self->roots.count; i++)
        put_node(pen, OBJECT_NODE, self->first_root_name + i, 1 + i, 0, 1);
    return NULL;
}

static hw_error *write_root_edges(void *context, hw_pen *pen) {
    const writer *self = context;
    for (size_t i = 0; i < self->roots.count; i++)
        put_edge(pen, SHORTCUT_EDGE, self->first_root_name + i, 1 + i);
    HW_EACH(root, &self->roots) {
        uint32_t held = hw_tree_pointee(self->objects->tree, self->target->marks.roots.at[*root].address);
        put_edge(pen, ELEMENT_EDGE, 0, self->first_object + held);
    }
    return NULL;
}

static hw_error *write_value_nodes(void *context, hw_pen *pen) {
    const writer *self = context;
    for (uint64_t node = self->first_value; node < self->nodes; node++)
        put_node(pen, STRING_NODE, self->first_preview + node - self->first_value, node, 0, 0);
    return NULL;
}

static hw_error *write_numbers(writer *self) {
    FILE *stream = self->stream;
    unsigned jobs = self->target->work.jobs;
    size_t chunks = hw_tree_chunks(self->objects->tree);
    fputs("\"nodes\":[", stream);
    HW_TRY(hw_write_in_order(stream, 1, 1, write_root_nodes, self));
    HW_TRY(hw_write_in_order(stream, jobs, chunks, write_object_nodes, self));
    HW_TRY(hw_write_in_order(stream, 1, 1, write_value_nodes, self));
    fputs("],\n\"edges\":[", stream);
    HW_TRY(hw_write_in_order(stream, 1, 1, write_root_edges, self));
    HW_TRY(hw_write_in_order(stream, jobs, chunks, write_object_edges, self));
    fputs("],\n", stream);
    return NULL;
}

static hw_error *write_previews(writer *self) {
    const hw_marks *marks = &self->target->marks;
    hw_bit_cursor each = hw_bits_between(marks->marked, 0, hw_heap_words(marks));
    for (uint64_t place; !ferror(self->stream) && hw_bit_next(&each, &place);) {
        HW_SCOPED_ARENA hw_arena scratch = {0};
        put_string(self, hw_preview_object(self->target, hw_heap_address(marks->heap, place),
                                           HW_PREVIEW_COLUMNS, &scratch));
        if (scratch.failed)
            return HW_NO_MEMORY;
    }
    return NULL;
}

static hw_error *write_strings(writer *self) {
    hw_target *target = self->target;
    fputs("\"strings\":[\"\",\"value\",\"link\"", self->stream);
    for (uint32_t type = 0; type < target->marks.by_type.count; type++)
        put_string(self, target->marks.by_type.at[type].objects ? hw_target_names(target, type)->name : "");
    HW_SCOPED_ARENA hw_arena scratch = {0};
    HW_EACH(root, &self->roots) { put_string(self, hw_target_root_name(target, *root, &scratch).name); }
    if (self->with_values)
        HW_TRY(write_previews(self));
    fputs("]}\n", self->stream);
    return scratch.failed ? HW_NO_MEMORY : NULL;
}

/* Comes before any index is built. */
static hw_error *lay_out(writer *self, size_t limit) {
    const hw_marks *marks = &self->target->marks;
    for (uint32_t root = 0; root < marks->roots.count; root++)
        if (hw_bit(marks->marked, hw_heap_place(marks->heap, marks->roots.at[root].address)))
            HW_TRY(HW_APPEND(&self->roots, root));
    self->first_object = 1 + self->roots.count;
    self->first_value = self->first_object + marks->total.objects;
    self->nodes = self->first_value + (self->with_values ? marks->total.objects : 0);
    self->edges = 2 * self->roots.count;
    self->first_root_name = FIXED_STRINGS + marks->by_type.count;
    self->first_preview = self->first_root_name + self->roots.count;
    uint64_t possible = UINT32_MAX / NODE_FIELDS, most = hw_min(limit ? limit : DEFAULT_NODES, possible);
    if (self->nodes <= most)
        return NULL;
    return hw_fail(HW_ERROR_RESOURCES, "%s nodes are more than the %s that %s; use pprof or explore%s",
                   hw_count_text(self->nodes).text, hw_count_text(most).text,
                   limit && most < possible ? "--limit allows" : "a heapsnapshot's readers can load",
                   self->nodes <= possible ? ", or give --limit 0" : "");
}

hw_error *hw_export_heapsnapshot(hw_target *target, const hw_export_query *query, FILE *stream) {
    HW_TRY(hw_target_traced(target));
    HW_SCOPED(release_writer)
    writer self = {.target = target,
                   .stream = stream,
                   .with_values = query->with_values && target->runtime->ops->values};
    HW_TRY(lay_out(&self, query->limit));
    HW_TRY(hw_objects_open(target, &self.objects));
    HW_TRY(hw_region_allocate(&target->work, self.objects->tree->count + 1ULL, &self.degree_storage));
    self.degrees = self.degree_storage.bytes;
    HW_TRY(hw_begin_step(&target->work, "writing"));
    HW_TRY(hw_parallel(target->work.jobs, hw_tree_chunks(self.objects->tree), measure_chunk, &self));
    fprintf(stream, "%s\"node_count\":%" PRIu64 ",\"edge_count\":%" PRIu64 ",\"trace_function_count\":0},\n",
            META, self.nodes, self.edges);
    HW_TRY(write_numbers(&self));
    fputs("\"trace_function_infos\":[],\n\"trace_tree\":[],\n\"samples\":[],\n\"locations\":[],\n", stream);
    return write_strings(&self);
}
