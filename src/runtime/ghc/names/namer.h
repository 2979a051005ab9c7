/* The sources of names, best first. Each fills in what the name still lacks. */
#ifndef HW_RUNTIME_GHC_NAMES_NAMER_H
#define HW_RUNTIME_GHC_NAMES_NAMER_H

#include "base/map.h"
#include "base/sort.h"
#include "runtime/ghc/info.h"
#include "runtime/ghc/names.h"

enum { GHC_MAX_NAME = 4096 };

/* What has been found in one executable or library. */
typedef struct ghc_code_file {
    const hw_module *module;
    hw_segment data; /* initialised and writable */
    bool has_read_provenance, has_listed_landmarks, has_complained;
    hw_pairs provenance; /* from an info pointer to its buffer's offset in the data, and its index there */
    hw_u64s landmarks;   /* static closures that name their module, in order */
    uint64_t module_info, location_info;
} ghc_code_file;

typedef struct ghc_namer {
    ghc_runtime *ghc;
    ghc_code_file *files; /* by module */
    hw_map unpacked;      /* by the address of a buffer of provenance */
    uint64_t unpacked_bytes;
    hw_map next_constructors; /* by page */
    hw_map boundaries;        /* by the landmark before */
    hw_map packages;          /* by a module's name and vicinity */
    bool has_advised, has_read_flags;
    uint32_t heap_profile;
    hw_arena arena;
} ghc_namer;

static inline const char *ghc_text(hw_arena *arena, const char *outside) {
    return outside && *outside ? hw_arena_escaped(arena, outside, strnlen(outside, GHC_MAX_NAME)) : NULL;
}

static inline void ghc_fill(const char **field, const char *value) { *field = *field ? *field : value; }

/* code.c: made on first use; NULL if memory has run out. */
ghc_namer *hw_ghc_namer(ghc_runtime *ghc);

/* builtins.c: false if the table is not one of the runtime's that we can tell. */
bool hw_ghc_name_builtin(ghc_namer *namer, const ghc_info *info, hw_arena *arena, ghc_code_name *name);
bool hw_ghc_is_runtime_code(ghc_namer *namer, uint64_t address);

/* provenance.c */
void hw_ghc_name_by_provenance(ghc_namer *namer, ghc_code_file *file, uint64_t info, hw_arena *arena,
                               ghc_code_name *name);

/* Sets the source, file and line from "File.hs:12:5-31" or "File.hs:(12,5)-(14,9)". */
void hw_ghc_set_source(const char *source, hw_arena *arena, ghc_code_name *name);

/* demangle.c */
typedef struct ghc_symbol {
    const char *package, *module, *binding; /* safe to print; the binding is not qualified */
    bool is_local, is_constructor;
} ghc_symbol;
bool hw_ghc_demangle(const char *symbol, hw_arena *arena, ghc_symbol *parts);

/* position.c */
bool hw_ghc_guess_module(ghc_namer *namer, ghc_code_file *file, uint64_t address, hw_arena *arena,
                         const char **package, const char **module);
/* The first table of a constructor at or after the address; 0 if there is none nearby. */
uint64_t hw_ghc_next_constructor(ghc_namer *namer, uint64_t address);
/* Stricter than ghc_info_at, for an address that is not known to be an info pointer. */
bool hw_ghc_looks_like_table(const ghc_runtime *ghc, const hw_segment **recent, uint64_t address,
                             ghc_info *info);

#endif
