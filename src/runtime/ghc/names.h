/* Names of types, roots and edges. */
#ifndef HW_RUNTIME_GHC_NAMES_H
#define HW_RUNTIME_GHC_NAMES_H

#include "runtime/ghc/ghc.h"

/* "Module.Name" within "package:Module.Name". */
const char *hw_ghc_without_package(const char *constructor);

/* A capital does, and the case of a letter beyond ASCII is not known here. The symbols from U+2000 to U+2FFF,
 * which operators are made of, do not. */
static inline bool ghc_may_begin_module(const char *text) {
    unsigned char first = (unsigned char)*text;
    return (first >= 'A' && first <= 'Z') || (first >= 0xc3 && first != 0xe2);
}

/* The length of the module in "Module.Name"; 0 if there is none. */
size_t hw_ghc_module_length(const char *qualified);

/* What is known of some code. Strings are safe to print, and all but `name` are NULL where unknown. */
typedef struct ghc_code_name {
    const char *name; /* whole, for a row: "Shop.total", "catch frame", or a guess such as "Shop? @4a2f38" */
    const char *binding; /* "Shop.total", if the program says so */
    const char *module, *package;
    const char *type; /* of the value */
    const char *file;
    const char *source; /* the file with a span, such as "Shop.hs:12:5-31" */
    const char *label;  /* "@4a2f38": where its procedure starts in the file */
    unsigned line;      /* 0 where unknown */
    bool guessed;       /* the module and package are inferred from the code's position */
    bool in_runtime;    /* the runtime's own code, not compiled Haskell */
} ghc_code_name;

/* Names an info pointer, or any other address in code. Strings are in `arena`, or live as long as `ghc`.
 * Tables are indexed on first use, so call from one thread at a time, and once for each address. */
void hw_ghc_name_code(ghc_runtime *ghc, uint64_t address, hw_arena *arena, ghc_code_name *name);

/* Only what -finfo-table-map says of an info pointer. */
void hw_ghc_find_provenance(ghc_runtime *ghc, uint64_t info, hw_arena *arena, ghc_code_name *name);

void hw_ghc_release_names(ghc_runtime *ghc);

void hw_ghc_name_type(hw_runtime *runtime, const hw_type *type, hw_arena *arena, hw_type_names *names);
void hw_ghc_name_kind(hw_runtime *runtime, const hw_type *type, hw_type_names *names);
const char *hw_ghc_name_root(hw_runtime *runtime, const hw_root *root, hw_arena *arena);
const char *hw_ghc_name_edge(hw_runtime *runtime, uint64_t holder, uint64_t held, hw_arena *arena);

#endif
