/* Haskell values. The libraries' types are known by their constructors' names and shapes; one that has the
 * name but not the shape is shown as any other constructor. */
#ifndef HW_RUNTIME_GHC_VALUES_VALUES_H
#define HW_RUNTIME_GHC_VALUES_VALUES_H

#include "runtime/ghc/closures.h"
#include "runtime/value.h"

extern const hw_value_ops hw_ghc_values;

/* A value's hint: which aspect of its closure is meant. Only the whole has an identity. */
enum ghc_aspect {
    GHC_WHOLE,
    GHC_BOUNDS,        /* of an array */
    GHC_ELEMENTS,      /* of an array */
    GHC_ONE_CHUNK,     /* of a lazy string */
    GHC_READY_CHUNKS,  /* those that are evaluated */
    GHC_LAZY_ELEMENTS, /* a thunk that stands for a stretch of a collection */
};

typedef struct ghc_closure {
    ghc_runtime *ghc;
    uint64_t address;
    ghc_info info;
    /* Of a constructor, function or thunk: its pointers, and then its other words. */
    const uint8_t *fields;
    uint32_t pointers, words;
    /* Of a constructor, and otherwise empty. Each is the tail of the last, and not yet safe to print. */
    const char *full_name, *qualified_name, *name;
} ghc_closure;

/* The closure at an untagged address, and the one that a pointer stands for. */
bool hw_ghc_closure_at(ghc_runtime *ghc, uint64_t address, ghc_closure *closure);
static inline bool ghc_closure_behind(ghc_runtime *ghc, uint64_t pointer, ghc_closure *closure) {
    return hw_ghc_closure_at(ghc, hw_ghc_resolve(ghc, pointer), closure);
}

bool hw_ghc_is_nullary(const ghc_closure *closure);

static inline uint64_t ghc_pointer(const ghc_closure *closure, uint32_t index) {
    return hw_load64(closure->fields + index * GHC_WORD);
}

static inline uint64_t ghc_unboxed(const ghc_closure *closure, uint32_t index) {
    return ghc_pointer(closure, closure->pointers + index);
}

static inline bool ghc_is(const ghc_closure *closure, const char *name, uint32_t pointers) {
    return closure->pointers == pointers && !strcmp(closure->name, name);
}

/* The elements of a byte array or of an array of pointers, in place. */
typedef struct ghc_array {
    const uint8_t *at;
    uint64_t count;
} ghc_array;

bool hw_ghc_array(ghc_runtime *ghc, uint64_t pointer, hw_role role, ghc_array *array);

/* A partial or a pending application. */
typedef struct ghc_application {
    uint64_t function;
    const uint8_t *arguments;
    ghc_bitmap bitmap; /* its count is that of the arguments given */
} ghc_application;

bool hw_ghc_application(const ghc_closure *closure, ghc_application *application);

/* view.c */
void hw_ghc_view_elements(ghc_array array, hw_view *view);
hw_part hw_ghc_unboxed_part(hw_arena *arena, uint64_t word);

/* library.c: false, having changed nothing, for a constructor that it does not know. */
bool hw_ghc_view_library(const ghc_closure *closure, enum ghc_aspect aspect, hw_view *view);

/* collections.c: each is given the root of its tree. */
typedef enum ghc_collection {
    GHC_MAP,
    GHC_SET,
    GHC_INT_MAP,
    GHC_INT_SET,
    GHC_SEQ,
    GHC_HASH_MAP
} ghc_collection;
bool hw_ghc_view_collection(const ghc_closure *root, ghc_collection collection, hw_view *view);

/* raw.c */
bool hw_ghc_dissect(hw_runtime *runtime, hw_value value, hw_anatomy *anatomy);

#endif
