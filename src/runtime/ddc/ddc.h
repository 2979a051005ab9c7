/* The runtime of DDC, the Disciple and later Discus compiler. It is found by its symbols, and has one thread.
 *
 * Objects lie end to end from a space's base to its top, garbage included, so one walk finds where each
 * starts. No pointer is believed that leads anywhere else. */
#ifndef HW_RUNTIME_DDC_DDC_H
#define HW_RUNTIME_DDC_DDC_H

#include "base/map.h"
#include "runtime/stack.h"
#include "runtime/value.h"

extern const hw_runtime_ops hw_ddc_ops;
extern const hw_value_ops hw_ddc_values;
extern const hw_stack_ops hw_ddc_stacks;

#define DDC_WORD ((uint64_t)8)

typedef enum ddc_layout {
    DDC_043,  /* no collector, no roots, no alignment */
    DDC_051,  /* two spaces and a shadow stack; aligned to 4 */
    DDC_2019, /* wider headers, names and compact regions; aligned to 8 */
} ddc_layout;

typedef enum ddc_global {
    DDC_BASE,
    DDC_TOP,
    DDC_MAX,
    DDC_BACK_BASE,
    DDC_BACK_MAX,
    DDC_ROOT_CHAIN,
    DDC_INFO_FRAMES,
    DDC_REGIONS,
    DDC_REGIONS_MAX,
    DDC_GLOBALS
} ddc_global;

/* What is known of one of the runtime's heap spaces. */
typedef struct ddc_space {
    uint64_t *starts; /* a bit for each granule at which an object does */
    uint64_t walked;  /* the address at which the walk stopped */
    bool is_back;     /* the one that a collection is copying into */
} ddc_space;

/* The outermost slot, stack word or register that holds an object. */
typedef struct ddc_holder {
    uint64_t level, slot, frame_map;
    uint64_t others;
} ddc_holder;

typedef struct ddc_runtime {
    hw_runtime base;
    ddc_layout layout;
    uint64_t globals[DDC_GLOBALS]; /* their addresses */
    uint64_t found_base;           /* 0.4.3 does not record its own */

    /* Once open. */
    ddc_space *spaces;            /* one for each of the base's */
    hw_map infos;                 /* from an index to its entry's address */
    HW_ARRAY(ddc_holder) holders; /* by a root's detail */
} ddc_runtime;

static inline ddc_runtime *ddc_of(hw_runtime *runtime) { return (ddc_runtime *)runtime; }
static inline const ddc_runtime *ddc_of_const(const hw_runtime *runtime) {
    return (const ddc_runtime *)runtime;
}

/* These two work on a running process too. */
static inline uint64_t ddc_word(const ddc_runtime *ddc, uint64_t address) {
    return hw_image_word(ddc->base.image, address);
}

static inline uint64_t ddc_value_of(const ddc_runtime *ddc, ddc_global global) {
    return ddc->globals[global] ? ddc_word(ddc, ddc->globals[global]) : 0;
}

/* locate.c */
hw_error *hw_ddc_recognise(hw_runtime *runtime, bool *recognised);
hw_moment hw_ddc_moment(hw_runtime *runtime);
hw_error *hw_ddc_plan(hw_runtime *runtime, hw_plan *plan);
bool hw_ddc_is_collecting(const ddc_runtime *ddc, uint64_t most_slots);
hw_range hw_ddc_back_space(const ddc_runtime *ddc);
/* Appends the used part of the front space, and of each compact region. */
hw_error *hw_ddc_used_ranges(ddc_runtime *ddc, hw_ranges *ranges);
/* The part of the front space that no object has been given yet. */
hw_error *hw_ddc_unused_range(ddc_runtime *ddc, hw_range *range);

/* spaces.c */
hw_error *hw_ddc_open_spaces(ddc_runtime *ddc);
hw_error *hw_ddc_list_objects(hw_runtime *runtime, hw_roots *objects);
uint64_t hw_ddc_canonical(const hw_runtime *runtime, uint64_t address);
/* Whether the walk found an object there. */
bool hw_ddc_is_start(const ddc_runtime *ddc, uint64_t address);

/* roots.c */
typedef struct ddc_frame {
    uint64_t entry, next, map;
    uint64_t slots, slot_count;
} ddc_frame;

/* Reads the shadow stack's entry at `frame->next`. False at the end, where that is 0, or if it is damaged. */
bool hw_ddc_next_frame(const ddc_runtime *ddc, ddc_frame *frame);
hw_error *hw_ddc_list_roots(ddc_runtime *ddc);
const char *hw_ddc_name_root(hw_runtime *runtime, const hw_root *root, hw_arena *arena);

#endif
