/* Accounting for GHC's memory, and advice about it. */
#ifndef HW_RUNTIME_GHC_LEDGER_H
#define HW_RUNTIME_GHC_LEDGER_H

#include "runtime/advisor.h"
#include "runtime/ghc/ghc.h"
#include "runtime/ledger.h"

extern const hw_ledger_ops hw_ghc_ledger;
extern const hw_ledger_ops hw_ghc_blockless_ledger; /* for an image without block descriptors */
extern const hw_advisor hw_ghc_advisor;

typedef struct ghc_collector {
    double factor; /* by which the old generation may grow */
    bool copies;
} ghc_collector;

/* facts.c: the address of RtsFlags, or 0. */
uint64_t hw_ghc_find_flags(const ghc_runtime *ghc);

/* The defaults where the flags cannot be found. */
ghc_collector hw_ghc_collector(const ghc_runtime *ghc);

#endif
