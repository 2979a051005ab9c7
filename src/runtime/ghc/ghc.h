/* GHC's runtime, read with no symbols: everything is found by its shape. */
#ifndef HW_RUNTIME_GHC_GHC_H
#define HW_RUNTIME_GHC_GHC_H

#include "base/map.h"
#include "runtime/ghc/layout.h"
#include "runtime/ghc/versions.h"
#include "runtime/runtime.h"

extern const hw_runtime_ops hw_ghc_ops;

/* A thread that was running Haskell, whose saved stack pointer is therefore stale. */
typedef struct ghc_running {
    uint64_t stack;
    uint64_t top;     /* the first whole frame; its slots may be half overwritten */
    uint64_t trusted; /* from here on, frames are as their bitmaps say */
} ghc_running;

typedef struct ghc_runtime {
    hw_runtime base;

    /* identify.c */
    const ghc_release *release;
    const char *way;
    bool threaded, profiled, debugging;
    uint64_t extra_header; /* bytes that profiling adds */
    uint64_t srt_word;     /* bytes that an info table adds if it keeps its SRT's offset apart */
    struct {
        hw_register base, sp, hp;
    } pinned; /* where Haskell code keeps its register table, stack pointer and heap pointer */

    /* locate.c */
    hw_range heap;
    hw_range globals;    /* the runtime's zero-filled data */
    hw_ranges consulted; /* memory that these were found through */
    hw_u64s capabilities;
    uint64_t generations, generation_count, generation_size;
    uint64_t stable_pointers, stable_pointer_count;

    /* Once open. */
    const uint8_t *heap_bytes;
    hw_segment usual_code; /* the runtime's, which in most programs is all the Haskell code */
    bool collecting;
    HW_ARRAY(ghc_running) running;
    uint64_t main_thread;
    struct ghc_namer *namer; /* names/code.c makes it on first use */
    hw_map labels;           /* thread_labels.c: from a thread's id to its label's address */
    hw_map unyielding;       /* stalls.c: capabilities that were seen to ignore the scheduler */
    bool was_watched;
    struct ghc_record
        *record; /* record.c: what an image without the runtime's tables and code says instead */
} ghc_runtime;

static inline ghc_runtime *ghc_of(hw_runtime *runtime) { return (ghc_runtime *)runtime; }
static inline const ghc_runtime *ghc_of_const(const hw_runtime *runtime) {
    return (const ghc_runtime *)runtime;
}

static inline bool ghc_is_aarch64(const ghc_runtime *ghc) {
    return hw_cpu_of(ghc->base.image) == &hw_aarch64;
}

/* These two work on a running process too. */
static inline uint64_t ghc_word(const ghc_runtime *ghc, uint64_t address) {
    return hw_image_word(ghc->base.image, address);
}

static inline uint64_t ghc_generation_offset(const ghc_runtime *ghc, enum ghc_generation_field field) {
    field = field == GHC_GEN_COMPACT && !ghc->threaded ? GHC_GEN_UNTHREADED_COMPACT : field;
    return (field < 0 ? ghc->generation_size : 0) + (uint64_t)(int64_t)field;
}

static inline uint64_t ghc_generation_word(const ghc_runtime *ghc, uint64_t number,
                                           enum ghc_generation_field field) {
    return ghc_word(ghc,
                    ghc->generations + number * ghc->generation_size + ghc_generation_offset(ghc, field));
}

/* Bytes in place, of a heap or a static closure; NULL if any is missing. */
static inline const uint8_t *ghc_at(const ghc_runtime *ghc, uint64_t address, uint64_t size) {
    if (!hw_range_has(ghc->heap, address))
        return hw_image_at(ghc->base.image, address, size);
    return size <= ghc->heap.end - address ? ghc->heap_bytes + (address - ghc->heap.start) : NULL;
}

/* A closure's field, by its offset in a build without profiling; 0 if it is missing. */
static inline uint64_t ghc_field(const ghc_runtime *ghc, uint64_t closure, uint64_t offset) {
    const uint8_t *field = ghc_at(ghc, closure + ghc->extra_header + offset, GHC_WORD);
    return field ? hw_load64(field) : 0;
}

/* Untags a pointer, and follows it to the copy that a collection in progress has made. */
static inline uint64_t ghc_follow(const ghc_runtime *ghc, uint64_t pointer) {
    uint64_t address = pointer & ~GHC_TAG_MASK;
    if (!hw_range_has(ghc->heap, address))
        return address;
    uint64_t header = hw_load64(ghc->heap_bytes + (address - ghc->heap.start));
    return header & 1 ? header & ~GHC_TAG_MASK : address;
}

/* identify.c: the release and the way, from the code near `runtime_code`. */
hw_error *hw_ghc_identify(ghc_runtime *ghc, uint64_t runtime_code);
/* Sets the release and the way from their names, which must outlive the runtime. */
hw_error *hw_ghc_take_build(ghc_runtime *ghc, const char *version, const char *way);

/* The string whose address the instruction at `at` loads: mov $imm32, %r32 or lea rel32(%rip), %r64;
 * on AArch64, the add that completes an adrp. */
const char *hw_ghc_loaded_string(const hw_image *image, const hw_segment *code, uint64_t at);

/* locate.c */
bool hw_ghc_find_heap(ghc_runtime *ghc);
hw_error *hw_ghc_find_capabilities(ghc_runtime *ghc);
hw_error *hw_ghc_locate(ghc_runtime *ghc);

/* ops.c: makes the heap the runtime's one space. */
hw_error *hw_ghc_open_heap(ghc_runtime *ghc);
/* The same, and lists the static spaces. */
hw_error *hw_ghc_list_spaces(ghc_runtime *ghc);

/* moment.c */
hw_moment hw_ghc_moment(hw_runtime *runtime);

/* capture.c */
hw_error *hw_ghc_plan(hw_runtime *runtime, hw_plan *plan);
/* Whether a mapping holds code or closures that the runtime's own linker or interpreter put there. */
bool hw_ghc_is_linker_memory(const ghc_runtime *ghc, const hw_mapping *mapping);

/* roots.c, running.c */
hw_error *hw_ghc_list_roots(ghc_runtime *ghc);
hw_error *hw_ghc_add_thread(ghc_runtime *ghc, uint64_t thread);
hw_error *hw_ghc_add_weak_pointer(ghc_runtime *ghc, uint64_t weak);
hw_error *hw_ghc_recover_running(ghc_runtime *ghc);

#endif
