/* Values, in terms that every runtime shares.
 *
 * A runtime describes one level of one value at a time, and never recurses: depth, sharing, cycles and
 * printing are the caller's. Nothing is evaluated. */
#ifndef HW_RUNTIME_VALUE_H
#define HW_RUNTIME_VALUE_H

#include "heapwright/show.h"
#include "runtime/runtime.h"

/* A word as it lies in a field or a slot: a pointer with its tags, or something unboxed. */
typedef struct hw_value {
    uint64_t word;
    uint64_t hint; /* the runtime's own, such as a type; 0 where objects describe themselves */
} hw_value;

typedef enum hw_form {
    HW_FORM_UNREADABLE, /* nonsense, or missing from the image */
    HW_FORM_ATOM,       /* `name` as it is: a number, or a constructor without fields */
    HW_FORM_CHARACTER,  /* `character` */
    HW_FORM_STRING,     /* `bytes` in quotes, after `name` if there is one */
    HW_FORM_APPLY,      /* name a b, or name(a, b) */
    HW_FORM_INFIX,      /* a name b */
    HW_FORM_TUPLE,      /* (a, b) */
    HW_FORM_RECORD,     /* name {label = a, label = b}; `name` may be NULL */
    HW_FORM_SEQUENCE,   /* name [a, b]; `name` may be NULL */
    HW_FORM_PAIRS,      /* name [(a, b), (c, d)] */
    HW_FORM_CONS,       /* a head and a tail; the printer makes lists and strings of these */
    HW_FORM_NIL,
    HW_FORM_OPAQUE, /* <name a b>: a thunk, a function or a thread, with what it captures */
} hw_form;

typedef enum hw_encoding { HW_BINARY, HW_UTF8, HW_UTF16 } hw_encoding;

typedef struct hw_part {
    hw_value value;
    const char *text;  /* if not NULL, this is all there is to the part, and `value` is unused */
    const char *label; /* in a record */
} hw_part;

/* Text is safe to print, and is allocated in `arena` or constant. */
typedef struct hw_view {
    /* Set by the caller. All else comes zeroed. */
    hw_arena *arena;
    uint64_t width; /* parts, or pairs, that are wanted; more may be given, but need not be looked for */

    hw_form form;
    const char *name;
    uint64_t address; /* by which sharing is seen: that of the object, behind indirections; 0 if unboxed */
    bool is_constant; /* the compiler shares equal ones, so its being shared is not worth showing */
    HW_ARRAY(hw_part) parts;
    uint64_t omitted; /* parts or pairs that were not given; HW_UNCOUNTED if there are some */
    uint32_t character;
    hw_encoding encoding;
    const uint8_t *bytes; /* in place in the image, or in `arena` */
    uint64_t byte_count;
} hw_view;

#define HW_UNCOUNTED UINT64_MAX

/* As with the arena's own functions, running out of memory sets its `failed`. */
static inline void hw_view_add(hw_view *view, hw_part part) {
    view->arena->failed |= !!HW_APPEND(&view->parts, part);
}

static inline void hw_view_add_word(hw_view *view, uint64_t word) {
    hw_view_add(view, (hw_part){.value = {word, 0}});
}

/* A field of an object as it lies in memory. The word is also the number of bytes, or of the elements
 * that a list leaves out. */
typedef struct hw_datum {
    hw_datum_kind kind;
    const char *name;
    hw_value value;
    const char *text; /* beside a number or a word, what it means; may be NULL there */
    const uint8_t *bytes;
} hw_datum;

typedef struct hw_anatomy {
    hw_arena *arena; /* these two are set by the caller, as in a view */
    uint64_t width;  /* elements that are wanted of a list; with 0, no fields are wanted at all */

    uint64_t address, size;
    const char *kind, *name;
    HW_ARRAY(hw_datum) fields;
} hw_anatomy;

static inline void hw_anatomy_add(hw_anatomy *anatomy, hw_datum_kind kind, const char *name, uint64_t word,
                                  const char *text) {
    anatomy->arena->failed |= !!HW_APPEND(&anatomy->fields, (hw_datum){kind, name, {word, 0}, text, NULL});
}

static inline void hw_anatomy_add_bytes(hw_anatomy *anatomy, const char *name, const uint8_t *bytes,
                                        uint64_t count) {
    anatomy->arena->failed |=
        !!HW_APPEND(&anatomy->fields, (hw_datum){HW_DATUM_BYTES, name, {count, 0}, NULL, bytes});
}

/* Opens a list of `count` elements, and says how many of them are wanted. */
static inline uint64_t hw_anatomy_open_list(hw_anatomy *anatomy, const char *name, uint64_t count) {
    uint64_t wanted = hw_min(count, anatomy->width);
    hw_anatomy_add(anatomy, HW_DATUM_LIST, name, count - wanted, NULL);
    return wanted;
}

static inline void hw_anatomy_close(hw_anatomy *anatomy) {
    hw_anatomy_add(anatomy, HW_DATUM_END, NULL, 0, NULL);
}

/* A list of consecutive words, or of pointers, in place in the image. */
static inline void hw_anatomy_add_words(hw_anatomy *anatomy, hw_datum_kind kind, const char *name,
                                        const uint8_t *words, uint64_t count) {
    for (uint64_t i = 0, wanted = hw_anatomy_open_list(anatomy, name, count); i < wanted; i++)
        hw_anatomy_add(anatomy, kind, NULL, hw_load64(words + i * sizeof(uint64_t)), NULL);
    hw_anatomy_close(anatomy);
}

typedef enum hw_syntax {
    HW_SYNTAX_HASKELL, /* Just 1, 1 : xs, (a, b) */
    HW_SYNTAX_MERCURY, /* yes(1), [1 | Xs], {a, b} */
} hw_syntax;

typedef struct hw_value_ops {
    hw_syntax syntax;
    bool shows_garbage; /* it can tell where an object starts even if nothing points there */

    /* Leaves the form unreadable where it meets nonsense. */
    void (*view)(hw_runtime *runtime, hw_value value, hw_view *view);

    /* The rest are optional. */

    /* The value for an object that the tracer found with this hint. By default it is those two. */
    hw_value (*of_object)(hw_runtime *runtime, uint64_t address, uint32_t hint);
    /* For `show --raw`. False if there is no object. */
    bool (*dissect)(hw_runtime *runtime, hw_value value, hw_anatomy *anatomy);
} hw_value_ops;

/* The fewest digits that read back as the same number. With `is_single`, as the same float. */
const char *hw_float_text(hw_arena *arena, double number, bool is_single);
/* The same, but with an exponent only where printf's %g would have one, and not by Haskell's rule. */
const char *hw_plain_float_text(hw_arena *arena, double number);

#endif
