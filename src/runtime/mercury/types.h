/* Types without variables, each made once from the runtime's type information.
 *
 * The tracer's threads meet new ones as they go. Making or expanding one takes a lock; using one does not. */
#ifndef HW_RUNTIME_MERCURY_TYPES_H
#define HW_RUNTIME_MERCURY_TYPES_H

#include "runtime/mercury/layout.h"
#include "runtime/mercury/procedures.h"

/* How a word of some type is to be read. */
typedef enum mercury_form {
    MERCURY_UNTYPED, /* may point to a cell, which may point to others */
    MERCURY_FOREIGN, /* the same, under its type's name */
    MERCURY_TYPE_INFO,
    MERCURY_STRING,
    MERCURY_BITMAP,
    MERCURY_ARRAY,
    MERCURY_CLOSURE,
    MERCURY_TUPLE,
    MERCURY_REFERENCE,
    MERCURY_UNION,
    MERCURY_WRAPPER, /* one functor with one argument, which is represented as that */
    MERCURY_ALIAS,
    /* These are never pointers. */
    MERCURY_SIGNED,
    MERCURY_UNSIGNED,
    MERCURY_CHARACTER,
    MERCURY_FLOAT,
    MERCURY_ENUM,
    MERCURY_FOREIGN_ENUM,
    MERCURY_DUMMY,
    MERCURY_MACHINE_WORD,
} mercury_form;

typedef struct mercury_type mercury_type;

typedef struct mercury_argument {
    mercury_type *type;   /* NULL if it is existential, and so differs from cell to cell */
    uint64_t description; /* the type with its variables */
    int32_t word;         /* in the cell */
    uint8_t shift, bits;  /* of a packed one; `bits` is 0 for a whole word */
} mercury_argument;

/* One shape of a type's values. Its address is the tracer's key for cells of that shape. */
typedef struct mercury_functor {
    mercury_type *type;
    const char *name;
    uint64_t description; /* the functor's, or a closure's layout; may be 0 */
    uint32_t secondary_tag, arity;
    uint32_t words;      /* that its cell must have; 0 if its values are no cells */
    uint32_t type_words; /* of those, the type_infos and typeclass_infos of existential arguments */
    mercury_argument *arguments;
} mercury_functor;

/* The functors that share a primary tag. */
typedef struct mercury_tag {
    mercury_functor *functors;
    uint32_t count;
    uint8_t kind; /* such as MR_SECTAG_LOCAL */
    uint8_t bits;
} mercury_tag;

struct mercury_type {
    uint32_t id, arity;
    mercury_form form;
    uint8_t bits; /* of an integer */
    uint64_t constructor;
    const char *module, *base_name;
    const char *name; /* with its arguments */
    mercury_type **arguments;

    /* Set by hw_mercury_expand. A type that is no union has one functor, under tag 0. */
    bool is_expanded;
    mercury_tag tags[MR_TAG_MASK + 1];
};

typedef struct mercury_types {
    mercury_type **by_id; /* never moves; the first is the type of untyped words */
    uint32_t count;
    uint64_t allowance; /* of functors and arguments, which damaged descriptions could multiply */
    hw_map by_hash, by_description, closures;
    hw_arena arena;
    pthread_mutex_t lock; /* recursive */
} mercury_types;

/* Gives the types that variables stand for. */
typedef struct mercury_scope {
    mercury_type *(*variable)(const struct mercury_scope *scope, unsigned number);
    mercury_runtime *mercury;
} mercury_scope;

hw_error *hw_mercury_open_types(mercury_types *types);
void hw_mercury_release_types(mercury_types *types);

/* The type that a type_info describes, or a pseudo one within `scope`, which may be NULL. What cannot be
 * made out, in whole or in part, is untyped. */
mercury_type *hw_mercury_type(mercury_runtime *mercury, uint64_t description, const mercury_scope *scope);

/* The hint for the cell that a word of this type points to; without a word, for values of the type. */
static inline uint32_t mercury_hint(const mercury_type *type, uint64_t word) {
    return type->id << MR_TAG_BITS | (uint32_t)(word & MR_TAG_MASK);
}
mercury_type *hw_mercury_hinted(const mercury_types *types, uint64_t hint);

#endif
