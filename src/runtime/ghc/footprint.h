/* What running Haskell code may hold outside its registers and whole frames, read from the code itself. */
#ifndef HW_RUNTIME_GHC_FOOTPRINT_H
#define HW_RUNTIME_GHC_FOOTPRINT_H

#include "runtime/ghc/info.h"

/* In bytes. */
typedef struct ghc_footprint {
    uint64_t below_sp; /* code fills a frame before it moves the stack pointer */
    uint64_t below_hp; /* fields of objects that no register points to yet */
    uint64_t spills;   /* above the native stack pointer */
} ghc_footprint;

/* Widens `footprint` to what this x86-64 code stores. */
void hw_ghc_note_stores(const uint8_t *code, const uint8_t *end, ghc_footprint *footprint);

/* Widens `footprint` to what the code that leads to `pc` stores, and appends the static closures that it
 * refers to. `entry` is the table of its function or thunk, and has no type if none was found. */
hw_error *hw_ghc_read_footprint(const ghc_runtime *ghc, uint64_t pc, ghc_footprint *footprint,
                                ghc_info *entry, hw_u64s *statics);

#endif
