/* Work that tracing threads hand to one another. They are done when all are waiting here. */
#ifndef HW_GRAPH_POOL_H
#define HW_GRAPH_POOL_H

#include "runtime/runtime.h"

#include <stdatomic.h>

typedef struct hw_backlog {
    hw_u64s places;          /* marked, but not yet scanned */
    HW_ARRAY(hw_span) spans; /* the rest of long arrays */
} hw_backlog;

void hw_backlog_release(hw_backlog *backlog);

typedef struct hw_pool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    hw_backlog backlog;
    unsigned jobs;
    atomic_uint busy;
    atomic_bool stocked;
} hw_pool;

void hw_pool_init(hw_pool *pool, unsigned jobs);
void hw_pool_release(hw_pool *pool);

static inline bool hw_pool_is_wanting(const hw_pool *pool) {
    return !pool->stocked && pool->busy < pool->jobs;
}

/* True if the calling thread is the only busy one, which holds until it gives work away. */
static inline bool hw_pool_is_alone(const hw_pool *pool) { return !pool->stocked && pool->busy <= 1; }

/* Gives away half of `own`, if that is worth waking a thread for. Failing to is no fault. */
void hw_pool_share(hw_pool *pool, hw_backlog *own);

/* Waits for work, and moves it into the empty `own`. False when no thread has any left. */
bool hw_pool_take(hw_pool *pool, hw_backlog *own, bool was_busy);

#endif
