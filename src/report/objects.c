#include "heapwright/objects.h"

#include "report/json.h"

static void json_row(hw_json *json, const hw_object_row *row) {
    hw_json_open_object(json, NULL);
    hw_json_address(json, "address", row->address);
    hw_json_string(json, "name", row->name);
    hw_json_string(json, "kind", row->kind);
    hw_json_string(json, "source", row->source);
    hw_json_number(json, "bytes", row->bytes);
    hw_json_number(json, "retained", row->retained);
    hw_json_number(json, "fields", row->fields);
    hw_json_number(json, "referrers", row->referrers);
    hw_json_number(json, "dominated", row->dominated);
    if (row->dominator)
        hw_json_address(json, "dominator", row->dominator);
    if (row->root.kind)
        hw_json_root(json, row->root);
    hw_json_string(json, "field", row->field);
    hw_json_string(json, "preview", row->preview);
    hw_json_close_object(json);
}

hw_error *hw_print_objects(const hw_object_list *list, FILE *stream) {
    hw_json json;
    HW_TRY(hw_json_begin(&json, stream, &list->about));
    hw_json_number(&json, "count", list->total);
    hw_json_number(&json, "offset", list->offset);
    hw_json_open_array(&json, "rows");
    for (size_t i = 0; i < list->row_count; i++)
        json_row(&json, &list->rows[i]);
    hw_json_close_array(&json);
    return hw_json_end(&json);
}
