/* Info tables, which lie just before the code that an info pointer addresses, and pointer bitmaps. */
#ifndef HW_RUNTIME_GHC_INFO_H
#define HW_RUNTIME_GHC_INFO_H

#include "runtime/ghc/ghc.h"

typedef struct ghc_info {
    uint64_t address;
    ghc_closure_type type;
    uint64_t layout; /* counts of pointers and other words, a bitmap, or a selector's field */
    int32_t srt;     /* a constructor's tag in its place */
} ghc_info;

static inline uint32_t ghc_pointer_words(const ghc_info *info) { return (uint32_t)info->layout; }
static inline uint32_t ghc_other_words(const ghc_info *info) { return (uint32_t)(info->layout >> 32); }

static inline uint64_t ghc_relative(const ghc_info *info, uint32_t offset) {
    return info->address + (uint64_t)(int64_t)(int32_t)offset;
}

/* The static closure that lists what a function's, thunk's or frame's code refers to; else 0. */
static inline uint64_t ghc_srt(const ghc_info *info) {
    return info->srt ? ghc_relative(info, (uint32_t)info->srt) : 0;
}

const hw_segment *hw_ghc_code_segment(const ghc_runtime *ghc, uint64_t address);

/* With `srt_word`, a table's own field only says whether code has an SRT. This is where its offset is, or 0
 * for a table that is not of code. */
uint64_t hw_ghc_srt_field(const ghc_runtime *ghc, uint64_t address, ghc_closure_type type);

/* `recent`, if given, remembers a segment of code from call to call. */
static inline bool ghc_info_at(const ghc_runtime *ghc, const hw_segment **recent, uint64_t address,
                               ghc_info *info) {
    uint64_t table = address - GHC_INFO_LAYOUT;
    const hw_segment *code = recent && *recent ? *recent : &ghc->usual_code;
    if (address % GHC_WORD)
        return false;
    if (table < code->start || table >= code->end)
        code = hw_ghc_code_segment(ghc, table);
    if (!code || address > code->end)
        return false;
    if (recent)
        *recent = code;
    const uint8_t *end = code->bytes + (address - code->start);
    uint32_t type = hw_load32(end - GHC_INFO_TYPE);
    *info =
        (ghc_info){address, type, hw_load64(end - GHC_INFO_LAYOUT), (int32_t)hw_load32(end - GHC_INFO_SRT)};
    if (!type || type >= ghc->release->closure_types)
        return false;
    uint64_t field = ghc->srt_word && info->srt ? hw_ghc_srt_field(ghc, address, type) : 0;
    if (field)
        info->srt = (int32_t)ghc_word(ghc, field);
    return true;
}

/* The table of the closure at an untagged address. */
static inline bool ghc_info_of(const ghc_runtime *ghc, const hw_segment **recent, uint64_t closure,
                               ghc_info *info) {
    const uint8_t *header = ghc_at(ghc, closure, GHC_WORD);
    return header && ghc_info_at(ghc, recent, hw_load64(header), info);
}

/* GHC_INVALID_OBJECT if there is no closure. */
static inline ghc_closure_type ghc_type_of(const ghc_runtime *ghc, uint64_t closure) {
    ghc_info info;
    return ghc_info_of(ghc, NULL, closure, &info) ? info.type : GHC_INVALID_OBJECT;
}

typedef struct ghc_type_facts {
    const char *name, *kind;
    hw_role role;
} ghc_type_facts;
extern const ghc_type_facts hw_ghc_closure_types[GHC_CLOSURE_TYPE_COUNT];

static inline bool ghc_is_constructor(ghc_closure_type type) {
    return type >= GHC_CONSTR && type <= GHC_CONSTR_NOCAF;
}
static inline bool ghc_is_function(ghc_closure_type type) {
    return type >= GHC_FUN && type <= GHC_FUN_STATIC;
}
static inline bool ghc_is_thunk(ghc_closure_type type) {
    return type >= GHC_THUNK && type <= GHC_THUNK_STATIC;
}

static inline bool ghc_is_frame(ghc_closure_type type) {
    return type != GHC_STACK && hw_ghc_closure_types[type].role == HW_ROLE_STACK;
}

/* "package:Module.Name", not yet safe to print; NULL if it is missing. */
const char *hw_ghc_constructor_name(const ghc_runtime *ghc, const ghc_info *info);

/* A clear bit marks a pointer. */
typedef struct ghc_bitmap {
    uint64_t count;
    uint64_t small;
    const uint8_t *large; /* if not NULL, the bits are here instead */
} ghc_bitmap;

static inline ghc_bitmap ghc_small_bitmap(uint64_t word) { return (ghc_bitmap){word % 64, word / 64, NULL}; }

static inline bool ghc_is_pointer(const ghc_bitmap *bitmap, uint64_t slot) {
    return !((bitmap->large ? hw_load64(bitmap->large + slot / 64 * GHC_WORD) : bitmap->small) >> slot % 64 &
             1);
}

bool hw_ghc_large_bitmap(const ghc_runtime *ghc, uint64_t address, ghc_bitmap *bitmap);

/* The arguments of a compiled or interpreted function, given a pointer to it. */
bool hw_ghc_argument_bitmap(const ghc_runtime *ghc, const hw_segment **recent, uint64_t function,
                            ghc_bitmap *bitmap);

/* Adds the pointers among the first `count` slots. */
void hw_ghc_scan_slots(hw_scan *scan, const uint8_t *slots, uint64_t count, const ghc_bitmap *bitmap);

#endif
