#include "base/array.h"
#include "base/bytes.h"
#include "report/json.h"
#include "report/stackmap_records.h"
#include "report/text.h"

#include <inttypes.h>

enum { FIGURE_COLUMNS = 45 };

typedef struct row {
    uint64_t key;
    const hw_stackmap_function *function;
} row;

/* The functions to print, and after `shown` those that the limit leaves out. */
typedef struct listing {
    HW_ARRAY(row) rows;
    size_t shown;
} listing;

static int compare_rows(const void *a, const void *b) {
    const row *first = a, *second = b;
    return first->key != second->key ? hw_compare(first->key, second->key)
                                     : hw_compare((uintptr_t)first->function, (uintptr_t)second->function);
}

static hw_error *list_functions(const hw_stackmap *map, const hw_stackmap_view *view, listing *list) {
    for (size_t i = 0; i < map->function_count; i++)
        HW_TRY(HW_APPEND(&list->rows, (row){UINT64_MAX - map->functions[i].bytes, &map->functions[i]}));
    if (view->summary)
        HW_SORT(&list->rows, compare_rows);
    list->shown = view->limit ? hw_min(view->limit, list->rows.count) : list->rows.count;
    return NULL;
}

static void json_table(hw_json *json, const hw_stackmap_table *table) {
    hw_json_open_object(json, NULL);
    hw_json_number(json, "version", table->version);
    hw_json_number(json, "offset", table->offset);
    hw_json_number(json, "bytes", table->bytes);
    hw_json_number(json, "function_count", table->function_count);
    hw_json_number(json, "record_count", table->record_count);
    hw_json_open_array(json, "constants");
    for (size_t i = 0; i < table->constant_count; i++)
        hw_json_address(json, NULL, table->constants[i]);
    hw_json_close_array(json);
    hw_json_close_object(json);
}

static void json_function(hw_json *json, const hw_stackmap *map, const hw_stackmap_function *function,
                          bool summary) {
    hw_json_open_object(json, NULL);
    if (function->name)
        hw_json_string(json, "name", function->name);
    else
        hw_json_null(json, "name");
    hw_json_address(json, "address", function->address);
    if (function->stack_size == HW_DYNAMIC_STACK)
        hw_json_null(json, "stack_size");
    else
        hw_json_number(json, "stack_size", function->stack_size);
    hw_json_number(json, "table", function->table);
    hw_json_number(json, "bytes", function->bytes);
    if (function->code_bytes)
        hw_json_number(json, "code_bytes", function->code_bytes);
    hw_json_number(json, "record_count", function->record_count);
    if (!summary) {
        hw_json_open_array(json, "records");
        hw_json_records(json->stream, map, function);
        hw_json_close_array(json);
    }
    hw_json_close_object(json);
}

static hw_error *print_json(const hw_stackmap *map, const listing *list, bool summary, FILE *stream) {
    hw_json json;
    HW_TRY(hw_json_begin(&json, stream, NULL));
    hw_json_string(&json, "file", map->file);
    hw_json_string(&json, "format", map->format);
    hw_json_string(&json, "cpu", map->cpu);
    hw_json_string(&json, "byte_order", map->big_endian ? "big" : "little");
    hw_json_number(&json, "bytes", map->bytes);
    hw_json_open_array(&json, "tables");
    for (size_t i = 0; i < map->table_count; i++)
        json_table(&json, &map->tables[i]);
    hw_json_close_array(&json);
    hw_json_open_array(&json, "functions");
    for (size_t i = 0; i < list->shown; i++)
        json_function(&json, map, list->rows.at[i].function, summary);
    hw_json_close_array(&json);
    hw_json_number(&json, "omitted_functions", list->rows.count - list->shown);
    return hw_json_end(&json);
}

static void put_count(const hw_output *output, uint64_t count, const char *noun, const char *after) {
    hw_put(output, HW_PLAIN, "%s %s%s%s", hw_count_text(count).text, noun, hw_plural(count), after);
}

static void put_heading(const hw_output *output, const hw_stackmap *map) {
    hw_put(output, HW_BOLD, "%s", map->file);
    hw_put(output, HW_PLAIN, " (%s%s%s%s): ", map->format, map->cpu ? ", " : "", map->cpu ? map->cpu : "",
           map->big_endian ? ", big-endian" : "");
    put_count(output, map->table_count, "table", ", ");
    put_count(output, map->function_count, "function", ", ");
    put_count(output, map->record_count, "record", ", ");
    hw_put(output, HW_BOLD, "%s", hw_size_text(map->bytes).text);
    hw_put(output, HW_PLAIN, "\n");
}

static void put_table(const hw_output *output, size_t index, const hw_stackmap_table *table) {
    hw_put(output, HW_PLAIN, "\n");
    hw_put(output, HW_BOLD, "table %zu", index);
    hw_put(output, HW_PLAIN, " at byte %" PRIu64 ": version %u, ", table->offset, table->version);
    put_count(output, table->function_count, "function", ", ");
    put_count(output, table->constant_count, "constant", ", ");
    put_count(output, table->record_count, "record", "\n");
    for (size_t i = 0; i < table->constant_count; i++)
        hw_put(output, HW_PLAIN, "  constant %zu = 0x%" PRIx64 " (%" PRId64 ")\n", i, table->constants[i],
               (int64_t)table->constants[i]);
}

static void put_function(const hw_output *output, const hw_stackmap *map,
                         const hw_stackmap_function *function) {
    hw_put(output, HW_PLAIN, "\n");
    hw_put(output, HW_NAME, "%s", function->name ? function->name : "function");
    hw_put(output, HW_PLAIN, " at 0x%" PRIx64 ": ", function->address);
    if (function->stack_size == HW_DYNAMIC_STACK)
        hw_put(output, HW_PLAIN, "dynamic stack size, ");
    else
        hw_put(output, HW_PLAIN, "stack size %" PRIu64 ", ", function->stack_size);
    put_count(output, function->record_count, "record", "\n");
    hw_put_records(output->stream, map, function);
}

static void put_dump(const hw_output *output, const hw_stackmap *map, size_t shown) {
    if (!map->cpu)
        hw_put(output, HW_DIM, "Registers go by their DWARF numbers; for a raw section, --cpu names them.\n");
    size_t next = 0;
    for (size_t table = 0; table < map->table_count && (next < shown || shown == map->function_count);
         table++) {
        put_table(output, table, &map->tables[table]);
        for (; next < shown && map->functions[next].table == table && !ferror(output->stream); next++)
            put_function(output, map, &map->functions[next]);
    }
    size_t omitted = map->function_count - shown;
    if (omitted)
        hw_put(output, HW_DIM, "\n%s more function%s\n", hw_count_text(omitted).text, hw_plural(omitted));
}

static void put_figures(const hw_output *output, hw_style style, const hw_stackmap_function *function,
                        uint64_t total) {
    hw_put(output, style, "%9s %7s %13s %11s  ", hw_size_text(function->bytes).text,
           hw_share_text(function->bytes, total).text, hw_count_text(function->record_count).text,
           function->code_bytes ? hw_size_text(function->code_bytes).text : "");
}

static void put_summary(const hw_output *output, const hw_stackmap *map, const listing *list) {
    hw_put(output, HW_DIM, "\n%9s %7s %13s %11s  function\n", "bytes", "share", "records", "code");
    hw_stackmap_function rest = {0}, overhead = {.bytes = map->bytes};
    for (size_t i = 0; i < list->rows.count; i++) {
        const hw_stackmap_function *function = list->rows.at[i].function;
        overhead.bytes -= function->bytes;
        if (i >= list->shown) {
            rest.bytes += function->bytes;
            rest.record_count += function->record_count;
            rest.code_bytes += function->code_bytes;
            continue;
        }
        put_figures(output, HW_PLAIN, function, map->bytes);
        if (function->name)
            hw_put_name(output, HW_NAME, function->name, FIGURE_COLUMNS);
        else
            hw_put(output, HW_NAME, "function %zu at 0x%" PRIx64, (size_t)(function - map->functions),
                   function->address);
        hw_put(output, HW_PLAIN, "\n");
    }
    size_t omitted = list->rows.count - list->shown;
    if (omitted) {
        put_figures(output, HW_DIM, &rest, map->bytes);
        hw_put(output, HW_DIM, "%s more function%s\n", hw_count_text(omitted).text, hw_plural(omitted));
    }
    hw_put(output, HW_DIM, "%9s %7s %27sheaders and constants\n", hw_size_text(overhead.bytes).text,
           hw_share_text(overhead.bytes, map->bytes).text, "");
}

hw_error *hw_print_stackmap(const hw_stackmap *map, const hw_stackmap_view *view, const hw_output *output) {
    HW_SCOPED_ARRAY listing list = {0};
    HW_TRY(list_functions(map, view, &list));
    if (output->json)
        return print_json(map, &list, view->summary, output->stream);
    put_heading(output, map);
    if (view->summary)
        put_summary(output, map, &list);
    else
        put_dump(output, map, list.shown);
    return hw_finish_output(output->stream);
}
