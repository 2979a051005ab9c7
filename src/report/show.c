#include "heapwright/show.h"

#include "base/bytes.h"
#include "base/cleanup.h"
#include "report/json.h"
#include "report/text.h"

#include <inttypes.h>

enum { BYTES_PER_LINE = 16, LABEL_COLUMNS = 22, MAX_NESTING = 8, MAX_KEY = 64 };

static void write_byte(char *out, uint8_t byte) {
    static const char DIGITS[] = "0123456789abcdef";
    out[0] = DIGITS[byte >> 4];
    out[1] = DIGITS[byte & 15];
}

static void put_bytes(const hw_output *output, const hw_raw_field *field, int indent) {
    hw_put(output, HW_PLAIN, "%" PRIu64 " byte%s\n", field->number + field->omitted,
           hw_plural(field->number + field->omitted));
    for (uint64_t line = 0; line < field->number && !ferror(output->stream); line += BYTES_PER_LINE) {
        char digits[3 * BYTES_PER_LINE + 1] = "", text[BYTES_PER_LINE + 1] = "";
        memset(digits, ' ', sizeof digits - 1);
        for (uint64_t i = 0; i < BYTES_PER_LINE && line + i < field->number; i++) {
            uint8_t byte = field->bytes[line + i];
            write_byte(digits + 3 * i + 1, byte);
            text[i] = (char)(byte >= ' ' && byte <= '~' ? byte : '.');
        }
        hw_put(output, HW_DIM, "%*s%06" PRIx64 " ", indent + 2, "", line);
        hw_put(output, HW_PLAIN, "%s  %s\n", digits, text);
    }
    if (field->omitted)
        hw_put(output, HW_DIM, "%*s… %s more\n", indent + 2, "", hw_count_text(field->omitted).text);
}

static void put_scalar(const hw_output *output, const hw_raw_field *field) {
    bool is_pointer = field->kind == HW_DATUM_POINTER;
    if (field->kind == HW_DATUM_NUMBER)
        hw_put(output, HW_PLAIN, "%" PRIu64, field->number);
    else if (is_pointer && !field->number)
        hw_put(output, HW_PLAIN, "null");
    else if (field->kind != HW_DATUM_TEXT)
        hw_put(output, HW_PLAIN, "0x%" PRIx64, field->number);
    if (field->text)
        hw_put(output, is_pointer ? HW_NAME : HW_PLAIN, "%s%s", field->kind == HW_DATUM_TEXT ? "" : "  ",
               field->text);
    else if (is_pointer && field->number)
        hw_put(output, HW_WARNING, "  unreadable");
    if (field->is_shared)
        hw_put(output, HW_DIM, "  (shared)");
    hw_put(output, HW_PLAIN, "\n");
}

/* A list takes no line of its own: its elements go by its name and their numbers. */
static void put_object(const hw_output *output, const hw_raw_object *object) {
    struct {
        const hw_raw_field *opener;
        uint64_t elements;
    } groups[MAX_NESTING] = {0}, *group = groups;
    int indent = 2;
    hw_put(output, HW_BOLD, "\n0x%" PRIx64 "  ", object->address);
    hw_put(output, HW_NAME, "%s", object->name);
    if (strncmp(object->name, object->kind, strlen(object->kind)) != 0)
        hw_put(output, HW_PLAIN, ", %s", object->kind);
    hw_put(output, HW_PLAIN, ", %s bytes", hw_count_text(object->bytes).text);
    if (object->references > 1)
        hw_put(output, HW_PLAIN, ", shared by %s pointers", hw_count_text(object->references).text);
    hw_put(output, HW_PLAIN, "\n");
    for (const hw_raw_field *field = object->fields; field < object->fields + object->field_count; field++) {
        if (field->kind == HW_DATUM_END && group > groups) {
            if (group->opener->omitted)
                hw_put(output, HW_DIM, "%*s… %s more\n", indent, "",
                       hw_count_text(group->opener->omitted).text);
            indent -= group--->opener->kind == HW_DATUM_RECORD ? 2 : 0;
            continue;
        }
        char label[MAX_KEY];
        if (field->name || !group->opener)
            snprintf(label, sizeof label, "%s", field->name ? field->name : "");
        else
            snprintf(label, sizeof label, "%s[%" PRIu64 "]", group->opener->name, group->elements++);
        if (field->kind == HW_DATUM_RECORD)
            hw_put(output, HW_PLAIN, "%*s%s\n", indent, "", label);
        if (field->kind >= HW_DATUM_RECORD && group + 1 < groups + MAX_NESTING) {
            *++group = (__typeof__(*group)){field, 0};
            indent += field->kind == HW_DATUM_RECORD ? 2 : 0;
            continue;
        }
        hw_put(output, HW_PLAIN, "%*s%-*s ", indent, "", LABEL_COLUMNS - indent, label);
        if (field->kind == HW_DATUM_BYTES)
            put_bytes(output, field, indent);
        else
            put_scalar(output, field);
    }
}

static hw_error *print_text(const hw_show *show, const hw_output *output) {
    hw_put_heading(output, &show->about);
    hw_put_notes(output, &show->about);
    if (show->is_garbage)
        hw_put(output, HW_WARNING, "%s is garbage: no root leads to it.\n", show->what);
    if (show->matches > show->outermost)
        hw_put(output, HW_PLAIN, "%s matches %s objects, %s of them within other matches.\n", show->what,
               hw_count_text(show->matches).text, hw_count_text(show->matches - show->outermost).text);
    bool is_elided = false;
    for (size_t i = 0; i < show->value_count && show->mode == HW_SHOW_VALUES; i++) {
        hw_put(output, HW_BOLD, "\n0x%" PRIx64 "  ", show->values[i].address);
        hw_put(output, HW_NAME, "%s\n", show->values[i].name);
        fputs(show->values[i].text, output->stream); /* printf stops at 2 GB */
        hw_put(output, HW_PLAIN, "\n");
        is_elided |= show->values[i].is_elided;
    }
    for (size_t i = 0; i < show->object_count && !ferror(output->stream); i++)
        put_object(output, &show->objects[i]);

    uint64_t more = show->outermost - show->value_count;
    if (is_elided || show->unlisted || more)
        hw_put(output, HW_PLAIN, "\n");
    if (is_elided)
        hw_put(output, HW_DIM, "--depth and --width give what … stands for; 0 is no bound.\n");
    if (show->unlisted)
        hw_put(output, HW_DIM, "These point to %s more object%s; --depth 0 follows every pointer.\n",
               hw_count_text(show->unlisted).text, hw_plural(show->unlisted));
    if (more)
        hw_put(output, HW_DIM, "%s more match%s; --limit gives them.\n", hw_count_text(more).text,
               more == 1 ? "" : "es");
    return hw_finish_output(output->stream);
}

static hw_error *json_bytes(hw_json *json, const hw_raw_field *field) {
    HW_SCOPED_MEMORY char *digits = calloc(field->number + 1, 2);
    if (!digits)
        return HW_NO_MEMORY;
    for (uint64_t i = 0; i < field->number; i++)
        write_byte(digits + 2 * i, field->bytes[i]);
    hw_json_string(json, field->name, digits);
    return NULL;
}

/* What qualifies a field goes ahead of it, under a key that begins with its name. */
static void json_qualifier(hw_json *json, const hw_raw_field *field) {
    char key[MAX_KEY];
    snprintf(key, sizeof key, "%s_%s", field->name, field->omitted ? "omitted" : "meaning");
    if (field->omitted)
        hw_json_number(json, key, field->omitted);
    else if (field->kind == HW_DATUM_NUMBER || field->kind == HW_DATUM_WORD)
        hw_json_string(json, key, field->text);
}

static hw_error *json_fields(hw_json *json, const hw_raw_object *object) {
    uint64_t is_list = 0; /* a bit for each open group, the innermost lowest */
    for (const hw_raw_field *field = object->fields; field < object->fields + object->field_count; field++) {
        if (field->name)
            json_qualifier(json, field);
        switch (field->kind) {
        case HW_DATUM_NUMBER:
            hw_json_number(json, field->name, field->number);
            break;
        case HW_DATUM_WORD:
        case HW_DATUM_POINTER:
            hw_json_address(json, field->name, field->number);
            break;
        case HW_DATUM_TEXT:
            hw_json_string(json, field->name, field->text);
            break;
        case HW_DATUM_BYTES:
            HW_TRY(json_bytes(json, field));
            break;
        case HW_DATUM_RECORD:
        case HW_DATUM_LIST:
            is_list = is_list << 1 | (field->kind == HW_DATUM_LIST);
            (is_list & 1 ? hw_json_open_array : hw_json_open_object)(json, field->name);
            break;
        case HW_DATUM_END:
            (is_list & 1 ? hw_json_close_array : hw_json_close_object)(json);
            is_list >>= 1;
        }
    }
    return NULL;
}

static hw_error *json_objects(hw_json *json, const hw_show *show) {
    hw_json_open_array(json, "objects");
    for (const hw_raw_object *object = show->objects; object < show->objects + show->object_count; object++) {
        hw_json_open_object(json, NULL);
        hw_json_address(json, "address", object->address);
        hw_json_string(json, "kind", object->kind);
        hw_json_string(json, "name", object->name);
        hw_json_number(json, "bytes", object->bytes);
        hw_json_number(json, "references", object->references);
        hw_json_open_object(json, "fields");
        HW_TRY(json_fields(json, object));
        hw_json_close_object(json);
        hw_json_close_object(json);
    }
    hw_json_close_array(json);
    hw_json_number(json, "unlisted", show->unlisted);
    return NULL;
}

static hw_error *print_json(const hw_show *show, const hw_output *output) {
    hw_json json;
    HW_TRY(hw_json_begin(&json, output->stream, &show->about));
    hw_json_number(&json, "matches", show->matches);
    hw_json_number(&json, "outermost", show->outermost);
    hw_json_bool(&json, "garbage", show->is_garbage);
    hw_json_bool(&json, "unreadable", show->has_unreadable);
    hw_json_open_array(&json, "values");
    for (const hw_shown_value *value = show->values; value < show->values + show->value_count; value++) {
        hw_json_open_object(&json, NULL);
        hw_json_address(&json, "address", value->address);
        hw_json_string(&json, "name", value->name);
        hw_json_string(&json, "text", value->text);
        if (value->text)
            hw_json_bool(&json, "elided", value->is_elided);
        hw_json_close_object(&json);
    }
    hw_json_close_array(&json);
    hw_error *error = show->mode == HW_SHOW_RAW ? json_objects(&json, show) : NULL;
    return hw_first_error(error, hw_json_end(&json));
}

hw_error *hw_print_show(const hw_show *show, const hw_output *output) {
    if (show->mode != HW_SHOW_BYTES)
        return output->json ? print_json(show, output) : print_text(show, output);
    fwrite(show->bytes, 1, show->byte_count, output->stream);
    return hw_finish_output(output->stream);
}
