/* The size of each kind of closure, and where its pointers are. */
#ifndef HW_RUNTIME_GHC_CLOSURES_H
#define HW_RUNTIME_GHC_CLOSURES_H

#include "runtime/ghc/info.h"

/* A type's key is its info pointer. */
bool hw_ghc_describe(const hw_runtime *runtime, hw_type *type);
bool hw_ghc_scan(const hw_runtime *runtime, uint64_t address, const hw_type *type, hw_scan *scan);
bool hw_ghc_scan_static(const hw_runtime *runtime, uint64_t address, uint32_t hint, hw_scan *scan);

/* A transaction's entry is a variable, its expected value and its new one; with threads, a count of updates
 * too. */
static inline uint64_t ghc_entry_words(const ghc_runtime *ghc) { return 3 + ghc->threaded; }

/* The closure that a pointer stands for, behind any indirections. */
uint64_t hw_ghc_resolve(const ghc_runtime *ghc, uint64_t pointer);

/* containers.c: sets how objects of the type fold into rows. */
void hw_ghc_classify(const ghc_runtime *ghc, const ghc_info *info, hw_type *type);

#endif
