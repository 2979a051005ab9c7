/* The runtime's settings, from RtsFlags, which is found by its shape. */
#ifndef HW_RUNTIME_GHC_FLAGS_H
#define HW_RUNTIME_GHC_FLAGS_H

#include "runtime/ghc/ghc.h"

typedef struct ghc_collector {
    double factor; /* by which the old generation may grow */
    bool copies;
} ghc_collector;

/* The address of RtsFlags, or 0. */
uint64_t hw_ghc_find_flags(const ghc_runtime *ghc);

/* The defaults where the flags cannot be found. */
ghc_collector hw_ghc_collector(const ghc_runtime *ghc);

bool hw_ghc_may_be_nonmoving(const ghc_runtime *ghc);

hw_error *hw_ghc_facts(hw_runtime *runtime, hw_arena *arena, hw_facts *facts);

#endif
