/* Which OS thread runs a capability or a foreign call. The runtime calls its record of one a task.
 *
 * This works on a running process too. OS threads go by their ids, and 0 is none. While a threaded process
 * runs, those are the ids within its own pid namespace. */
#ifndef HW_RUNTIME_GHC_TASKS_H
#define HW_RUNTIME_GHC_TASKS_H

#include "runtime/ghc/ghc.h"

typedef struct ghc_foreign_call {
    uint64_t thread;
    int os_thread;
} ghc_foreign_call;
typedef HW_ARRAY(ghc_foreign_call) ghc_foreign_calls;

/* Each adds what it reads to `plan`, unless that is NULL. */
hw_error *hw_ghc_capability_owner(const ghc_runtime *ghc, uint64_t capability, hw_plan *plan, int *os_thread);
hw_error *hw_ghc_foreign_calls(const ghc_runtime *ghc, hw_plan *plan, ghc_foreign_calls *calls);

/* The owner of a capability, if it is in the scheduler or the collector; else NULL. */
hw_error *hw_ghc_scheduler_of(const ghc_runtime *ghc, uint64_t capability, hw_plan *plan,
                              const hw_os_thread **scheduler);

#endif
