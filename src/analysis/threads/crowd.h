/* All of a target's threads, and what is found out about each: who it waits for, and what it retains. */
#ifndef HW_ANALYSIS_THREADS_CROWD_H
#define HW_ANALYSIS_THREADS_CROWD_H

#include "analysis/target.h"
#include "heapwright/threads.h"
#include "runtime/wait.h"

#define HW_NOBODY UINT32_MAX

typedef struct hw_crowd {
    hw_target *target;
    hw_thread_list threads; /* by id; the map and arrays below use indexes into this */
    hw_map lock_holders;    /* HW_NOBODY for a lock that several claim */
    uint32_t *blockers;     /* the only thread that can end each one's wait, or HW_NOBODY */
    uint64_t *retained;
    bool *is_stuck;
    hw_arena arena;
} hw_crowd;

/* Release it whether or not this fails. */
hw_error *hw_crowd_open(hw_target *target, hw_crowd *crowd);
void hw_crowd_release(hw_crowd *crowd);

/* An index, or HW_NOBODY. */
uint32_t hw_crowd_find(const hw_crowd *crowd, hw_thread_key key);

/* Runs a task for each thread's index, in no order, and in parallel where the runtime allows. */
hw_error *hw_crowd_each(const hw_crowd *crowd, hw_task *task, void *context);

/* Sets `lock_holders` and `blockers`. */
hw_error *hw_crowd_find_locks(hw_crowd *crowd);

/* shares.c: sets `retained`. */
hw_error *hw_crowd_measure(hw_crowd *crowd);

hw_error *hw_crowd_describe(const hw_crowd *crowd, size_t index, hw_arena *arena, hw_thread_info *info);

/* deadlock.c: needs the locks, and sets `is_stuck` too. `members` is as in the query. */
hw_error *hw_find_deadlocks(hw_crowd *crowd, size_t members, hw_arena *arena, hw_threads *answer);

#endif
