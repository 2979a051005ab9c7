/* Haskell threads, and the capabilities that run them. */
#ifndef HW_RUNTIME_GHC_THREADS_H
#define HW_RUNTIME_GHC_THREADS_H

#include "runtime/ghc/ghc.h"

uint64_t hw_ghc_thread_id(const ghc_runtime *ghc, uint64_t thread);
uint32_t hw_ghc_why_blocked(const ghc_runtime *ghc, uint64_t thread);
bool hw_ghc_is_finished(const ghc_runtime *ghc, uint64_t thread);

/* Safe to print; NULL if it has none. */
const char *hw_ghc_thread_label(const ghc_runtime *ghc, uint64_t thread, hw_arena *arena);

hw_error *hw_ghc_find_threads(hw_runtime *runtime, const char *id_or_label, hw_u64s *addresses);

/* The rest work on a running process too. */

bool hw_ghc_is_in_haskell(const ghc_runtime *ghc, uint64_t capability);

/* Whether these registers hold the machine state of the capability's current thread. */
bool hw_ghc_runs_on(const ghc_runtime *ghc, const hw_registers *registers, uint64_t capability);

/* The part of an OS thread's stack that may hold a Haskell thread's registers. */
hw_range hw_ghc_native_stack(const ghc_runtime *ghc, const hw_os_thread *thread);

/* A ring of `capacity` closures, of which `count` from `first` on are in use. */
typedef struct ghc_sparks {
    uint64_t pool, elements;
    uint64_t capacity, first, count;
} ghc_sparks;

bool hw_ghc_sparks(const ghc_runtime *ghc, uint64_t capability, ghc_sparks *sparks);

#endif
