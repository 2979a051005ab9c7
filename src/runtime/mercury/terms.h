/* Taking typed words apart, one level at a time. Any thread may. */
#ifndef HW_RUNTIME_MERCURY_TERMS_H
#define HW_RUNTIME_MERCURY_TERMS_H

#include "runtime/mercury/types.h"

typedef struct mercury_value {
    mercury_type *type;
    uint64_t word;
} mercury_value;

typedef struct mercury_term {
    const mercury_functor *functor;
    uint64_t word;
    uint64_t cell;  /* 0 if it has none */
    uint64_t arity; /* for an array its size, and for a closure what it has captured */
    uint64_t words; /* of the cell, that it is known to use */
} mercury_term;

/* functors.c: reads a type's functors, once. */
void hw_mercury_expand(mercury_runtime *mercury, mercury_type *type);
const mercury_functor *hw_mercury_closure_functor(mercury_runtime *mercury, mercury_type *type,
                                                  uint64_t layout);
mercury_type *hw_mercury_argument_type(mercury_runtime *mercury, const mercury_functor *functor,
                                       const mercury_argument *argument, uint64_t cell);

/* False if the word is no value of its type. */
bool hw_mercury_decode(mercury_runtime *mercury, mercury_value value, mercury_term *term);

/* `address` is set to that of the argument if it is a whole word of the cell, and else to 0. */
mercury_value hw_mercury_argument(mercury_runtime *mercury, const mercury_term *term, uint64_t index,
                                  uint64_t *address);

/* Whether the value points to a cell that the tracer should visit, and if so with which hint. */
bool hw_mercury_refers(mercury_runtime *mercury, mercury_value value, uint32_t *hint);

/* Reads a location's word: `fetch` those of registers and slots, and the rest is done for it. */
typedef struct mercury_locator {
    mercury_scope scope; /* its variables are found through `parameters` */
    uint64_t parameters;
    bool (*fetch)(const struct mercury_locator *locator, unsigned kind, uint64_t number, uint64_t *word);
    const void *context;
} mercury_locator;

/* A type_info or another typeclass_info, within a typeclass_info. */
uint64_t hw_mercury_class_member(const mercury_runtime *mercury, uint64_t class_info, uint64_t number);

bool hw_mercury_locate(const mercury_locator *locator, uint64_t location, uint64_t *word);
mercury_type *hw_mercury_parameter(const mercury_scope *locator, unsigned number);

#endif
