/* Haskell threads, and the capabilities that run them. */
#ifndef HW_RUNTIME_GHC_THREADS_H
#define HW_RUNTIME_GHC_THREADS_H

#include "runtime/ghc/ghc.h"

enum { GHC_MAX_LABEL = 256 };
#define GHC_MAIN_LABEL "main" /* for a main thread that has none of its own */

/* As ghc_field and ghc_follow, but on a running process too. */
static inline uint64_t ghc_peek(const ghc_runtime *ghc, uint64_t closure, uint64_t offset) {
    return ghc->heap_bytes ? ghc_field(ghc, closure, offset)
                           : ghc_word(ghc, closure + ghc->extra_header + offset);
}

static inline uint64_t ghc_peek_pointer(const ghc_runtime *ghc, uint64_t pointer) {
    return ghc->heap_bytes ? ghc_follow(ghc, pointer) : pointer & ~GHC_TAG_MASK;
}

static inline uint64_t ghc_pointer_at(const ghc_runtime *ghc, uint64_t closure, uint64_t offset) {
    return ghc_peek_pointer(ghc, ghc_peek(ghc, closure, offset));
}

hw_error *hw_ghc_find_threads(hw_runtime *runtime, const char *id_or_label, hw_u64s *addresses);

/* The rest work on a running process too. */

uint64_t hw_ghc_thread_id(const ghc_runtime *ghc, uint64_t thread);
uint32_t hw_ghc_why_blocked(const ghc_runtime *ghc, uint64_t thread);
/* Whether it waits on a heap object, so that only a thread that reaches it can wake it. */
bool hw_ghc_awaits_object(const ghc_runtime *ghc, uint64_t thread);
bool hw_ghc_is_finished(const ghc_runtime *ghc, uint64_t thread);

/* Safe to print; NULL if it has none. */
const char *hw_ghc_thread_label(const ghc_runtime *ghc, uint64_t thread, hw_arena *arena);

/* Up to 9.0 only a debugging runtime does. */
static inline bool hw_ghc_keeps_labels(const ghc_runtime *ghc) {
    return ghc->debugging || ghc_is_since(ghc->release, 9, 2);
}

/* thread_labels.c: before 9.6 the runtime keeps labels in a table of its own. Fills `ghc->labels`, and adds
 * what was read to `plan` unless that is NULL. */
hw_error *hw_ghc_find_labels(ghc_runtime *ghc, hw_plan *plan);

bool hw_ghc_is_in_haskell(const ghc_runtime *ghc, uint64_t capability);

/* Whether these are, or once were, the registers of Haskell code on this capability. */
bool hw_ghc_has_registers_of(const ghc_runtime *ghc, const hw_registers *registers, uint64_t capability);

/* Whether these registers hold the machine state of the capability's current thread. */
bool hw_ghc_runs_on(const ghc_runtime *ghc, const hw_registers *registers, uint64_t capability);

/* Where a threaded runtime's capability points to its sparks. */
uint64_t hw_ghc_sparks_field(const ghc_runtime *ghc, uint64_t capability);

/* The first message that waits for a capability; outside the heap if there is none. */
uint64_t hw_ghc_inbox(const ghc_runtime *ghc, uint64_t capability);

/* The part of an OS thread's stack that may hold a Haskell thread's registers. */
hw_range hw_ghc_native_stack(const ghc_runtime *ghc, const hw_os_thread *thread);

/* A ring of `capacity` closures, of which `count` from `first` on are in use. */
typedef struct ghc_sparks {
    uint64_t pool, elements;
    uint64_t capacity, first, count;
} ghc_sparks;

bool hw_ghc_sparks(const ghc_runtime *ghc, uint64_t capability, ghc_sparks *sparks);

#endif
