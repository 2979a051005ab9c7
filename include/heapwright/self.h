/* Questions that a GHC program asks about its own values. They need no tracing privilege.
 *
 * Unless it says otherwise, each hw_self_ call must be made within an unsafe foreign call, during which the
 * collector cannot run. `value` is a pointer to a closure, with or without its tag. Other threads may run and
 * mutate meanwhile, and may make these calls too. Nothing is evaluated. What code refers to, and what threads
 * and weak pointers hold, is no part of a value. Answers are freed with hw_free; the addresses in them last
 * only until the foreign call returns. */
#ifndef HEAPWRIGHT_SELF_H
#define HEAPWRIGHT_SELF_H

#include "heapwright/census.h"
#include "heapwright/show.h"
#include "heapwright/snapshot.h"

/* The query's `what` and `limit` are unused, and its mode is HW_SHOW_VALUES or HW_SHOW_RAW. */
hw_error *hw_self_show(const void *value, const hw_show_query *query, hw_show **show);

/* These two count heap objects, each once. Static ones are followed, but not counted. */
hw_error *hw_self_size(const void *value, hw_amount *size);
/* The query has no `under` and no `accounting`. */
hw_error *hw_self_census(const void *value, const hw_census_query *query, hw_census **census);

/* A step on the way to a thunk: through the same field of `repeat` objects of one type. */
typedef struct hw_hop {
    const char *holder;
    uint64_t field; /* counting pointers, from 0 */
    uint64_t repeat;
    const struct hw_hop *previous; /* an earlier one in the same array; NULL if this starts at the value */
} hw_hop;

typedef struct hw_thunk {
    const char *name;
    const hw_hop *last; /* of a shortest path; NULL if the thunk is the value itself */
} hw_thunk;

typedef struct hw_thunks {
    const hw_thunk *thunks; /* the nearest first */
    size_t thunk_count;
    const hw_hop *hops;
    size_t hop_count;
} hw_thunks;

/* The thunks in a value, leaving out those that only other thunks hold. */
hw_error *hw_self_thunks(const void *value, hw_thunks **thunks);

typedef struct hw_saving hw_saving;

/* Forks a child that saves the whole program as it is now, and returns at once. The child keeps the program's
 * files open while it lasts. Call hw_self_save_wait exactly once, from any thread and best from a safe
 * foreign call: it waits for the child and frees `saving`. If other threads were running Haskell, the child
 * lacks their registers, and the snapshot says that it is incomplete. */
hw_error *hw_self_save(const hw_save_query *query, hw_saving **saving);
hw_error *hw_self_save_wait(hw_saving *saving);

/* Forks with all signals blocked. The child calls `work`, which does not return. The parent gets the child's
 * pid, or -1 and errno. */
typedef int hw_fork_fn(void (*work)(void *), void *context);

/* As hw_self_save, but from a safe foreign call, with a fork that first stops all Haskell threads. That makes
 * the snapshot complete. The Haskell package has such a function, in cbits/fork.c. */
hw_error *hw_self_save_by(hw_fork_fn *fork_stopped, const hw_save_query *query, hw_saving **saving);

/* Every field of one GHC closure, from a copy of its bytes, as the one object of a raw answer. Its info table
 * and the function of a partial application are looked up in `target`, or in our own process if that is NULL.
 * Other pointers are not followed, and keep their tags. The bytes are not kept. */
hw_error *hw_decode(hw_target *target, const void *bytes, size_t size, hw_show **show);

#endif
