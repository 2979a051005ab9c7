#include "report/json.h"

#include "report/text.h"

#include <inttypes.h>
#include <string.h>
#include <yajl/yajl_gen.h>

static void write_bytes(void *stream, const char *bytes, size_t length) {
    fwrite_unlocked(bytes, 1, length, stream);
}

static void check(hw_json *json, yajl_gen_status status) { json->failed |= status != yajl_gen_status_ok; }

static void put_string(hw_json *json, const char *text) {
    if (text)
        check(json, yajl_gen_string(json->generator, (const unsigned char *)text, strlen(text)));
}

static void put_number(hw_json *json, const char *key, const char *digits) {
    put_string(json, key);
    check(json, yajl_gen_number(json->generator, digits, strlen(digits)));
}

void hw_json_open_object(hw_json *json, const char *key) {
    put_string(json, key);
    check(json, yajl_gen_map_open(json->generator));
}

void hw_json_close_object(hw_json *json) { check(json, yajl_gen_map_close(json->generator)); }

void hw_json_open_array(hw_json *json, const char *key) {
    put_string(json, key);
    check(json, yajl_gen_array_open(json->generator));
}

void hw_json_close_array(hw_json *json) { check(json, yajl_gen_array_close(json->generator)); }

void hw_json_string(hw_json *json, const char *key, const char *value) {
    put_string(json, value ? key : NULL);
    put_string(json, value);
}

void hw_json_strings(hw_json *json, const char *key, const char *const *values, size_t count) {
    hw_json_open_array(json, key);
    for (size_t i = 0; i < count; i++)
        put_string(json, values[i]);
    hw_json_close_array(json);
}

void hw_json_number(hw_json *json, const char *key, uint64_t value) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, value);
    put_number(json, key, digits);
}

void hw_json_signed(hw_json *json, const char *key, int64_t value) {
    put_string(json, key);
    check(json, yajl_gen_integer(json->generator, value));
}

/* Not "%f", whose point follows the caller's locale. */
void hw_json_decimal(hw_json *json, const char *key, double value) {
    char digits[32];
    uint64_t thousandths = (uint64_t)((value < 0 ? -value : value) * 1000);
    snprintf(digits, sizeof digits, "%s%" PRIu64 ".%03" PRIu64, value < 0 ? "-" : "", thousandths / 1000,
             thousandths % 1000);
    put_number(json, key, digits);
}

void hw_json_bool(hw_json *json, const char *key, bool value) {
    put_string(json, key);
    check(json, yajl_gen_bool(json->generator, value));
}

void hw_json_null(hw_json *json, const char *key) {
    put_string(json, key);
    check(json, yajl_gen_null(json->generator));
}

void hw_json_address(hw_json *json, const char *key, uint64_t address) {
    char text[24];
    snprintf(text, sizeof text, "0x%" PRIx64, address);
    hw_json_string(json, key, text);
}

void hw_json_root(hw_json *json, hw_root_name root) {
    hw_json_open_object(json, "root");
    hw_json_string(json, "kind", root.kind);
    hw_json_string(json, "name", root.name);
    hw_json_close_object(json);
}

void hw_json_amount(hw_json *json, const char *key, hw_amount amount) {
    if (key)
        hw_json_open_object(json, key);
    hw_json_number(json, "objects", amount.objects);
    hw_json_number(json, "bytes", amount.bytes);
    if (key)
        hw_json_close_object(json);
}

static void *take_room(void *context, size_t size) {
    hw_json *json = context;
    size_t first = json->room_taken;
    json->room_taken += (size + sizeof *json->room - 1) / sizeof *json->room;
    return json->room_taken <= sizeof json->room / sizeof *json->room ? &json->room[first] : NULL;
}

/* Only a generator that gathers its own output asks for more. */
static void *refuse_more(void *context, void *memory, size_t size) {
    (void)context, (void)memory, (void)size;
    return NULL;
}

static void leave_room(void *context, void *memory) { (void)context, (void)memory; }

hw_error *hw_json_begin(hw_json *json, FILE *stream, const hw_about *about) {
    *json = (hw_json){.stream = stream};
    json->generator = yajl_gen_alloc(&(yajl_alloc_funcs){take_room, refuse_more, leave_room, json});
    if (!json->generator)
        return HW_NO_MEMORY;
    yajl_gen_config(json->generator, yajl_gen_print_callback, write_bytes, stream);
    hw_json_open_object(json, NULL);
    hw_json_number(json, "schema", 1);
    if (!about)
        return NULL;
    hw_json_open_object(json, "target");
    hw_json_string(json, "runtime", about->runtime);
    hw_json_string(json, "version", about->version);
    hw_json_string(json, "program", about->program);
    hw_json_number(json, "pid", (uint64_t)about->pid);
    hw_json_string(json, "state", about->state);
    if (about->time)
        hw_json_number(json, "time", about->time);
    if (about->signal)
        hw_json_number(json, "signal", (uint64_t)about->signal);
    hw_json_decimal(json, "pause_ms", about->pause_ms);
    hw_json_bool(json, "spooled", about->spooled);
    hw_json_bool(json, "complete", about->complete);
    hw_json_strings(json, "notes", about->notes, about->note_count);
    hw_json_close_object(json);
    return NULL;
}

void hw_json_totals(hw_json *json, const hw_about *about) {
    hw_json_amount(json, "total", about->total);
    hw_json_amount(json, "guessed", about->guessed);
}

hw_error *hw_json_end(hw_json *json) {
    hw_json_close_object(json);
    yajl_gen_free(json->generator);
    fputc('\n', json->stream);
    return json->failed ? hw_fail(HW_ERROR_RESOURCES, "the answer nests too deeply for JSON")
                        : hw_finish_output(json->stream);
}

void hw_json_put_escaped(FILE *stream, const char *text, const char *special) {
    for (size_t plain; text && *text; text += plain + !!text[plain]) {
        fwrite_unlocked(text, 1, plain = strcspn(text, special), stream);
        if (text[plain])
            fprintf(stream, "\\u%04x", text[plain]);
    }
}
