#include "analysis/threads/crowd.h"

#include "base/sort.h"

#include <inttypes.h>

/* Of one thread, that are listed. */
enum { MAX_WAITS = 1 << 16 };

static const hw_wait_ops *wait_ops(const hw_crowd *crowd) {
    return crowd->target->runtime->ops->stacks->waits;
}

/* For hw_thread and hw_thread_key, which begin alike. */
static int compare_threads(const void *a, const void *b) {
    hw_thread_key left, right;
    memcpy(&left, a, sizeof left);
    memcpy(&right, b, sizeof right);
    return left.id != right.id ? hw_compare(left.id, right.id) : hw_compare(left.address, right.address);
}

static bool is_sorted(const hw_thread_list *threads) {
    for (size_t i = 1; i < threads->count; i++)
        if (compare_threads(&threads->at[i - 1], &threads->at[i]) > 0)
            return false;
    return true;
}

hw_error *hw_crowd_open(hw_target *target, hw_crowd *crowd) {
    hw_runtime *runtime = target->runtime;
    *crowd = (hw_crowd){.target = target};
    if (runtime->thread_count <= HW_MAX_THREADS)
        HW_TRY(runtime->ops->stacks->list_threads(runtime, &crowd->arena, &crowd->threads));
    size_t count = hw_max(runtime->thread_count, crowd->threads.count);
    if (count > HW_MAX_THREADS)
        return hw_fail(HW_ERROR_RESOURCES, "%zu threads are past the limit of %d", count, HW_MAX_THREADS);
    if (!is_sorted(&crowd->threads))
        HW_SORT(&crowd->threads, compare_threads);
    crowd->retained = HW_NEW(&crowd->arena, uint64_t, crowd->threads.count);
    crowd->is_stuck = HW_NEW(&crowd->arena, bool, crowd->threads.count);
    return crowd->arena.failed ? HW_NO_MEMORY : NULL;
}

void hw_crowd_release(hw_crowd *crowd) {
    free(crowd->threads.at);
    hw_map_clear(&crowd->lock_holders);
    hw_arena_release(&crowd->arena);
}

uint32_t hw_crowd_find(const hw_crowd *crowd, hw_thread_key key) {
    const hw_thread_list *threads = &crowd->threads;
    const hw_thread *found = key.address && threads->count ? bsearch(&key, threads->at, threads->count,
                                                                     sizeof *threads->at, compare_threads)
                                                           : NULL;
    return found ? (uint32_t)(found - threads->at) : HW_NOBODY;
}

typedef struct pass {
    const hw_crowd *crowd;
    hw_task *task;
    void *context;
} pass;

static hw_error *run_batch(void *context, size_t batch, unsigned worker) {
    pass *self = context;
    const hw_thread_list *threads = &self->crowd->threads;
    const hw_runtime *runtime = self->crowd->target->runtime;
    size_t first = batch * HW_THREAD_BATCH, end = hw_min(first + HW_THREAD_BATCH, threads->count);
    runtime->ops->stacks->prefetch(runtime, threads->at + first, end - first);
    for (size_t i = first; i < end; i++)
        if (!threads->at[i].os_thread)
            HW_TRY(self->task(self->context, i, worker));
    return NULL;
}

hw_error *hw_crowd_each(const hw_crowd *crowd, hw_task *task, void *context) {
    const hw_thread_list *threads = &crowd->threads;
    bool in_parallel = crowd->target->runtime->ops->stacks->prefetch;
    if (in_parallel)
        HW_TRY(hw_parallel(crowd->target->work.jobs, (threads->count + HW_THREAD_BATCH - 1) / HW_THREAD_BATCH,
                           run_batch, &(pass){crowd, task, context}));
    for (size_t i = 0; i < threads->count; i++)
        if (!in_parallel || threads->at[i].os_thread)
            HW_TRY(task(context, i, 0));
    return NULL;
}

/* The only thread that can end a wait, or HW_NOBODY. */
static uint32_t holder_of(const hw_crowd *crowd, const hw_wait *wait) {
    uint64_t holder = HW_NOBODY;
    if (!wait->is_lock)
        return hw_crowd_find(crowd, wait->holder);
    hw_map_get(&crowd->lock_holders, wait->object, &holder);
    return (uint32_t)holder;
}

typedef struct lock_worker {
    _Alignas(64) hw_pairs held; /* locks and their holders */
    hw_u64s locks;
    hw_waits waits;
} lock_worker;

typedef struct lock_search {
    lock_worker workers[HW_MAX_JOBS];
    hw_crowd *crowd;
    uint64_t *wanted; /* the lock that each thread waits for, or 0 */
} lock_search;

static void release_lock_search(lock_search *self) {
    for (lock_worker *worker = self->workers; worker < self->workers + HW_MAX_JOBS; worker++) {
        free(worker->held.at);
        free(worker->locks.at);
        free(worker->waits.at);
    }
    free(self->wanted);
}

static hw_error *find_locks_of(void *context, size_t index, unsigned worker) {
    lock_search *self = context;
    lock_worker *own = &self->workers[worker];
    hw_crowd *crowd = self->crowd;
    const hw_thread *thread = &crowd->threads.at[index];
    own->locks.count = own->waits.count = 0;
    HW_TRY(wait_ops(crowd)->locks(crowd->target->runtime, thread, &own->locks));
    HW_EACH(lock, &own->locks) { HW_TRY(HW_APPEND(&own->held, (hw_pair){*lock, index})); }
    if (thread->is_blocked)
        HW_TRY(wait_ops(crowd)->waits(crowd->target->runtime, thread, 0, &own->waits));
    const hw_wait *wait = own->waits.count == 1 ? own->waits.at : NULL;
    crowd->blockers[index] = wait && !wait->is_lock ? holder_of(crowd, wait) : HW_NOBODY;
    self->wanted[index] = wait && wait->is_lock ? wait->object : 0;
    return NULL;
}

hw_error *hw_crowd_find_locks(hw_crowd *crowd) {
    if (!wait_ops(crowd))
        return NULL;
    HW_SCOPED(release_lock_search)
    lock_search self = {.crowd = crowd, .wanted = calloc(crowd->threads.count + 1, sizeof *self.wanted)};
    crowd->blockers = HW_NEW(&crowd->arena, uint32_t, crowd->threads.count);
    if (!self.wanted || crowd->arena.failed)
        return HW_NO_MEMORY;
    HW_TRY(hw_crowd_each(crowd, find_locks_of, &self));
    for (size_t worker = 0; worker < HW_MAX_JOBS; worker++) {
        HW_EACH(held, &self.workers[worker].held) {
            uint64_t earlier = held->value;
            hw_map_get(&crowd->lock_holders, held->key, &earlier);
            HW_TRY(hw_map_put(&crowd->lock_holders, held->key, earlier == held->value ? earlier : HW_NOBODY));
        }
    }
    for (size_t i = 0; crowd->lock_holders.count && i < crowd->threads.count; i++)
        if (self.wanted[i])
            crowd->blockers[i] = holder_of(crowd, &(hw_wait){.object = self.wanted[i], .is_lock = true});
    return NULL;
}

hw_error *hw_crowd_describe(const hw_crowd *crowd, size_t index, hw_arena *arena, hw_thread_info *info) {
    const hw_thread *thread = &crowd->threads.at[index];
    HW_SCOPED_ARRAY hw_waits waits = {0};
    if (wait_ops(crowd))
        HW_TRY(wait_ops(crowd)->waits(crowd->target->runtime, thread, MAX_WAITS, &waits));
    hw_awaited *awaited = HW_NEW(arena, hw_awaited, waits.count);
    if (arena->failed)
        return HW_NO_MEMORY;
    *info = (hw_thread_info){.id = thread->id,
                             .label = hw_arena_string(arena, thread->label),
                             .state = hw_arena_string(arena, thread->state),
                             .address = thread->address,
                             .os_thread = thread->os_thread,
                             .stack_bytes = thread->stack_bytes,
                             .retained = crowd->retained[index],
                             .waits_for = awaited,
                             .wait_count = waits.count};
    HW_EACH(wait, &waits) {
        uint32_t holder = holder_of(crowd, wait);
        *awaited++ = (hw_awaited){
            .kind = wait->kind,
            .name = wait->is_numbered ? hw_arena_format(arena, "%s %" PRIu64, wait->title, wait->number)
                                      : hw_arena_format(arena, "%s 0x%" PRIx64, wait->title, wait->object),
            .address = wait->object,
            .is_held = holder != HW_NOBODY,
            .holder = holder != HW_NOBODY ? crowd->threads.at[holder].id : 0};
    }
    return NULL;
}
