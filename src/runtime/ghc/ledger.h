/* Accounting for GHC's memory, and advice about it. */
#ifndef HW_RUNTIME_GHC_LEDGER_H
#define HW_RUNTIME_GHC_LEDGER_H

#include "runtime/advisor.h"
#include "runtime/ghc/ghc.h"
#include "runtime/ledger.h"

extern const hw_ledger_ops hw_ghc_ledger;
extern const hw_ledger_ops hw_ghc_blockless_ledger; /* for an image without block descriptors */
extern const hw_advisor hw_ghc_advisor;

/* The reachable heap as the runtime's own statistics would count it. */
hw_error *hw_ghc_account(hw_runtime *runtime, const hw_meter *meter, hw_figures *figures);

#endif
