/* GHC's threads and frames in the terms of runtime/stack.h. */
#ifndef HW_RUNTIME_GHC_STACKS_H
#define HW_RUNTIME_GHC_STACKS_H

#include "runtime/ghc/frames.h"
#include "runtime/ghc/tasks.h"
#include "runtime/native.h"
#include "runtime/sample.h"
#include "runtime/wait.h"

extern const hw_stack_ops hw_ghc_stacks;
extern const hw_sample_ops hw_ghc_samples;

/* stacks.c. All but the first work on a running process too. */

/* Adds what threads need beyond the heap: labels, and what ties them to OS threads. */
hw_error *hw_ghc_plan_threads(ghc_runtime *ghc, hw_plan *plan);

bool hw_ghc_is_manager(const ghc_runtime *ghc, uint64_t id, const char *label);

/* The frames of any C code that Haskell has called, and then the Haskell code that the OS thread is in. */
hw_error *hw_ghc_walk_machine(const ghc_runtime *ghc, hw_native_walk *native, hw_walk *walk);

/* A frame's procedure is its place, but the first one's is `primitive`, a thread's handle, unless that is 0.
 */
hw_error *hw_ghc_walk_stack(ghc_stack *stack, uint64_t primitive, hw_walk *walk);

/* listing.c */

hw_error *hw_ghc_list_threads(hw_runtime *runtime, hw_arena *arena, hw_thread_list *threads);
void hw_ghc_prefetch_threads(const hw_runtime *runtime, const hw_thread *threads, size_t count);

/* waits.c */

/* Sets the state, what it is doing, and whether it is blocked. The handle is the name of the primitive that
 * it waits in, or 0. Works on a running process too. */
void hw_ghc_thread_state(const ghc_runtime *ghc, hw_thread *thread);

hw_error *hw_ghc_waits(hw_runtime *runtime, const hw_thread *thread, size_t most, hw_waits *waits);

/* locks.c */

hw_error *hw_ghc_locks(hw_runtime *runtime, const hw_thread *thread, hw_u64s *locks);

/* stalls.c */

/* Watches a running process for a moment if a capability has been asked to stop and has not. */
hw_error *hw_ghc_watch_for_stalls(ghc_runtime *ghc);
hw_error *hw_ghc_hogs(hw_runtime *runtime, hw_hogs *hogs);

/* Whether the OS thread is in C code. */
bool hw_ghc_is_in_c(const ghc_runtime *ghc, const hw_os_thread *thread);

#endif
