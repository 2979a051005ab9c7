/* Streams one JSON object. A `key` is NULL within an array. */
#ifndef HW_REPORT_JSON_H
#define HW_REPORT_JSON_H

#include "base/error.h"

typedef struct hw_json {
    struct yajl_gen_t *generator;
    FILE *stream;
    bool failed;
    size_t room_taken;
    max_align_t room[64]; /* for the generator, since yajl does not check all its allocations */
} hw_json;

/* Opens the object, with the keys that every answer has. `about` is NULL for an answer about no target. */
hw_error *hw_json_begin(hw_json *json, FILE *stream, const hw_about *about);
hw_error *hw_json_end(hw_json *json);

void hw_json_open_object(hw_json *json, const char *key);
void hw_json_close_object(hw_json *json);
void hw_json_open_array(hw_json *json, const char *key);
void hw_json_close_array(hw_json *json);

/* Writes nothing for a NULL value. */
void hw_json_string(hw_json *json, const char *key, const char *value);
void hw_json_strings(hw_json *json, const char *key, const char *const *values, size_t count);
void hw_json_number(hw_json *json, const char *key, uint64_t value);
void hw_json_signed(hw_json *json, const char *key, int64_t value);
void hw_json_decimal(hw_json *json, const char *key, double value);
void hw_json_bool(hw_json *json, const char *key, bool value);
void hw_json_null(hw_json *json, const char *key);
void hw_json_address(hw_json *json, const char *key, uint64_t address);
void hw_json_root(hw_json *json, hw_root_name root);

/* The reachable heap, and the part of it that is a guess. */
void hw_json_totals(hw_json *json, const hw_about *about);

/* With a NULL key, the two members go into the open object. */
void hw_json_amount(hw_json *json, const char *key, hw_amount amount);

/* For JSON that is written without the generator: text that is safe to print, with each of the `special`
 * characters as \uXXXX. NULL is empty. */
void hw_json_put_escaped(FILE *stream, const char *text, const char *special);

#endif
