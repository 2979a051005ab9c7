/* The state of a Mercury target, and what all of this folder shares.
 *
 * Cells have no headers, so everything starts from the stacks: a return address leads to a label's layout,
 * that to the frame's size and the types of its variables, and a variable's type to the cells behind it.
 * Nothing here needs a symbol. */
#ifndef HW_RUNTIME_MERCURY_MERCURY_H
#define HW_RUNTIME_MERCURY_MERCURY_H

#include "runtime/mercury/boehm.h"
#include "runtime/mercury/frames.h"
#include "runtime/mercury/labels.h"
#include "runtime/mercury/layout.h"
#include "runtime/mercury/types.h"

typedef enum mercury_model {
    MERCURY_UNKNOWN_MODEL,
    MERCURY_NONE,     /* a C function for each label; registers in the engine */
    MERCURY_REG,      /* the same, but some registers are the CPU's */
    MERCURY_ASM_FAST, /* as reg, but labels lie within their procedure's C function */
    MERCURY_OTHER_MODEL,
} mercury_model;

typedef struct mercury_grade {
    const char *name; /* such as "asm_fast.gc.debug.stseg"; NULL if it was stripped */
    mercury_model model;
    bool is_debug;
    bool has_other_engine; /* none at all, one for each thread, or one with other frames */
} mercury_grade;

struct mercury_runtime {
    hw_runtime base;
    mercury_grade grade;
    const hw_module *runtime_module;
    uint64_t engine; /* 0 in grades whose engine is not read */
    boehm_heap heap;
    mercury_stack det, nondet;
    mercury_top top;
    mercury_procedures procedures;
    mercury_labels labels;
    mercury_types types;
    hw_map variables;                        /* by label */
    hw_u64s entry_symbols;                   /* sorted; only where frames are native ones */
    HW_ARRAY(struct mercury_origin) origins; /* of roots */
};

static inline mercury_runtime *mercury_of(const hw_runtime *runtime) { return (mercury_runtime *)runtime; }

/* Each gives 0 where the image has nothing. */
static inline uint64_t mercury_word(const mercury_runtime *mercury, uint64_t address) {
    return hw_image_word(mercury->base.image, address);
}

static inline uint64_t mercury_unsigned(const mercury_runtime *mercury, uint64_t address, unsigned size) {
    uint64_t value = 0;
    return hw_image_read(mercury->base.image, address, &value, size) ? value : 0;
}

static inline int64_t mercury_signed(const mercury_runtime *mercury, uint64_t address, unsigned size) {
    unsigned spare = 64 - 8 * size;
    return (int64_t)(mercury_unsigned(mercury, address, size) << spare) >> spare;
}

/* The name at `address`, safe to print; NULL if there is none. */
static inline const char *mercury_name(const mercury_runtime *mercury, uint64_t address, hw_arena *arena) {
    const char *text = hw_image_string(mercury->base.image, address, HW_PAGE);
    return text ? hw_arena_escaped(arena, text, strlen(text)) : NULL;
}

static inline bool mercury_is_code(const hw_image *image, uint64_t address) {
    const hw_mapping *mapping = hw_mapping_at(image, address);
    return mapping && mapping->executable;
}

/* For caches, which can do without an entry: the failure is reported when the runtime's arena is checked. */
static inline void mercury_check(mercury_runtime *mercury, const hw_error *out_of_memory) {
    mercury->base.arena.failed |= !!out_of_memory;
}

/* identify.c */
hw_error *hw_mercury_recognise(hw_runtime *runtime, bool *recognised);
/* Whether the runtime has made stacks for a context besides the first. */
hw_error *hw_mercury_has_spawned(const mercury_runtime *mercury, bool *has_spawned);

/* roots.c */
hw_error *hw_mercury_list_roots(mercury_runtime *mercury);
const char *hw_mercury_name_root(hw_runtime *runtime, const hw_root *root, hw_arena *arena);

/* cells.c */
uint64_t hw_mercury_type_key(const hw_runtime *runtime, uint64_t address, uint32_t hint);
bool hw_mercury_describe(const hw_runtime *runtime, hw_type *type);
bool hw_mercury_scan(const hw_runtime *runtime, uint64_t address, const hw_type *type, hw_scan *scan);
void hw_mercury_name_type(hw_runtime *runtime, const hw_type *type, hw_arena *arena, hw_type_names *names);

/* threads.c */
hw_error *hw_mercury_list_entry_symbols(mercury_runtime *mercury);

/* demangle.c */
const char *hw_mercury_demangle(const char *symbol, hw_arena *arena);

extern const struct hw_value_ops hw_mercury_values;
extern const struct hw_stack_ops hw_mercury_stacks;

#endif
