#include "graph/pool.h"

enum { PLACES_WORTH_SHARING = 8, POINTERS_WORTH_SHARING = 256 };

void hw_backlog_release(hw_backlog *backlog) {
    free(backlog->places.at);
    free(backlog->spans.at);
}

void hw_pool_init(hw_pool *pool, unsigned jobs) {
    *pool = (hw_pool){.jobs = jobs};
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
}

void hw_pool_release(hw_pool *pool) {
    pthread_mutex_destroy(&pool->lock);
    pthread_cond_destroy(&pool->changed);
    hw_backlog_release(&pool->backlog);
}

static bool split_span(hw_backlog *own, hw_backlog *gift) {
    hw_span *span = own->spans.at;
    uint64_t kept = span->count / 2;
    if (HW_APPEND(&gift->spans,
                  (hw_span){span->at + kept * sizeof(uint64_t), span->count - kept, span->hint}))
        return false;
    span->count = kept;

    return true;
}

/* The oldest entries are nearest the roots, and so stand for the most work. */
static bool split_places(hw_u64s *own, hw_u64s *gift) {
    size_t half = own->count / 2;
    if (!HW_RESERVE(gift, half))
        return false;
    memcpy(gift->at, own->at, half * sizeof *own->at);
    gift->count = half;
    own->count -= half;
    memmove(own->at, own->at + half, own->count * sizeof *own->at);
    return true;
}

void hw_pool_share(hw_pool *pool, hw_backlog *own) {
    bool has_long_span = own->spans.count && own->spans.at->count >= POINTERS_WORTH_SHARING;
    if (!has_long_span && own->places.count < PLACES_WORTH_SHARING)
        return;
    pthread_mutex_lock(&pool->lock);
    if (!pool->stocked) {
        pool->stocked = has_long_span ? split_span(own, &pool->backlog)
                                      : split_places(&own->places, &pool->backlog.places);
        pthread_cond_signal(&pool->changed);
    }
    pthread_mutex_unlock(&pool->lock);
}

bool hw_pool_take(hw_pool *pool, hw_backlog *own, bool was_busy) {
    pthread_mutex_lock(&pool->lock);
    /* Whoever sees no stock and one busy thread may mark without atomics, so `busy` changes first. */
    if (was_busy && !pool->stocked)
        pool->busy--;
    bool counted = was_busy && pool->stocked;
    while (!pool->stocked && pool->busy)
        pthread_cond_wait(&pool->changed, &pool->lock);
    bool taken = pool->stocked;
    if (taken) {
        hw_backlog empty = *own;
        *own = pool->backlog;
        pool->backlog = empty;
        pool->busy += !counted;
        pool->stocked = false;
    } else {
        pthread_cond_broadcast(&pool->changed);
    }
    pthread_mutex_unlock(&pool->lock);
    return taken;
}
