/* Values, without evaluating them. The target must have been opened `with_values`. */
#ifndef HEAPWRIGHT_SHOW_H
#define HEAPWRIGHT_SHOW_H

#include "heapwright/target.h"

typedef enum hw_show_mode {
    HW_SHOW_VALUES, /* as their language writes them */
    HW_SHOW_RAW,    /* every field of each object */
    HW_SHOW_BYTES,  /* the contents of one byte array or packed string */
} hw_show_mode;

/* For each number, 0 is no bound. */
typedef struct hw_show_query {
    const char *what;
    hw_show_mode mode;
    size_t limit;     /* matches */
    size_t depth;     /* levels */
    size_t width;     /* elements of each collection; a string gets ten times as many characters */
    size_t parts;     /* of one value, in all */
    unsigned columns; /* past which a value's lines are broken */
} hw_show_query;

typedef struct hw_shown_value {
    uint64_t address;
    const char *name;
    const char *text; /* only with HW_SHOW_VALUES */
    bool is_elided;
} hw_shown_value;

/* An object's fields are a flat list, in which some open and close groups. */
typedef enum hw_datum_kind {
    HW_DATUM_NUMBER,
    HW_DATUM_WORD, /* shown in hexadecimal */
    HW_DATUM_POINTER,
    HW_DATUM_TEXT,
    HW_DATUM_BYTES,
    HW_DATUM_RECORD, /* opens a group of named fields */
    HW_DATUM_LIST,   /* opens a group of fields whose names are NULL */
    HW_DATUM_END,
} hw_datum_kind;

typedef struct hw_raw_field {
    hw_datum_kind kind;
    const char *name;
    uint64_t number;  /* a pointer has lost its tags; for bytes, how many there are */
    const char *text; /* beside a number, what it means or points to; may be NULL there */
    const uint8_t *bytes;
    uint64_t omitted; /* bytes, or elements of a list */
    bool is_shared;   /* another of the listed pointers leads to the same object */
} hw_raw_field;

typedef struct hw_raw_object {
    uint64_t address, bytes;
    const char *kind, *name;
    uint64_t references; /* from the listed objects */
    const hw_raw_field *fields;
    size_t field_count;
} hw_raw_object;

typedef struct hw_show {
    hw_about about;
    const char *what;
    hw_show_mode mode;
    uint64_t matches;
    uint64_t outermost;           /* matches that are not within others; only those are shown */
    const hw_shown_value *values; /* those with the most bytes of matches first */
    size_t value_count;
    bool is_garbage;     /* the one match is no longer reachable */
    bool has_unreadable; /* some part is missing from the target, or is nonsense */

    const hw_raw_object *objects; /* each once, the nearest first */
    size_t object_count;
    uint64_t unlisted; /* objects that those point to, beyond the depth */

    const uint8_t *bytes;
    uint64_t byte_count;
} hw_show;

hw_error *hw_ask_show(hw_target *target, const hw_show_query *query, hw_show **show);
hw_error *hw_print_show(const hw_show *show, const hw_output *output);

#endif
