#include "analysis/crowd.h"

#include <inttypes.h>

static const hw_wait_ops *wait_ops(const hw_crowd *crowd) {
    return crowd->target->runtime->ops->stacks->waits;
}

/* Runtimes tend to list their threads in order, or in reverse. */
static void sort_by_id(hw_thread_list *threads) {
    for (size_t i = 1; i < threads->count; i++)
        if (threads->at[i - 1].id > threads->at[i].id) {
            HW_SORT(threads, hw_compare_keys);
            break;
        }
}

hw_error *hw_crowd_open(hw_target *target, hw_crowd *crowd) {
    *crowd = (hw_crowd){.target = target};
    HW_TRY(target->runtime->ops->stacks->list_threads(target->runtime, &crowd->arena, &crowd->threads));
    sort_by_id(&crowd->threads);
    for (size_t i = 0; i < crowd->threads.count; i++)
        if (crowd->threads.at[i].address)
            HW_TRY(hw_map_put(&crowd->by_address, crowd->threads.at[i].address, i));
    crowd->retained = HW_NEW(&crowd->arena, uint64_t, crowd->threads.count);
    crowd->is_stuck = HW_NEW(&crowd->arena, bool, crowd->threads.count);
    return crowd->arena.failed ? HW_NO_MEMORY : NULL;
}

void hw_crowd_release(hw_crowd *crowd) {
    free(crowd->threads.at);
    hw_map_clear(&crowd->by_address);
    hw_map_clear(&crowd->lock_holders);
    hw_arena_release(&crowd->arena);
}

hw_error *hw_crowd_find_locks(hw_crowd *crowd) {
    HW_SCOPED_ARRAY hw_u64s locks = {0};
    for (size_t i = 0; wait_ops(crowd) && i < crowd->threads.count; i++) {
        locks.count = 0;
        HW_TRY(wait_ops(crowd)->locks(crowd->target->runtime, &crowd->threads.at[i], &locks));
        HW_EACH(lock, &locks) {
            uint64_t earlier = i;
            hw_map_get(&crowd->lock_holders, *lock, &earlier);
            HW_TRY(hw_map_put(&crowd->lock_holders, *lock, earlier == i ? i : HW_NOBODY));
        }
    }
    return NULL;
}

uint32_t hw_crowd_holder(const hw_crowd *crowd, const hw_wait *wait) {
    uint64_t holder = HW_NOBODY;
    if (wait->is_lock)
        hw_map_get(&crowd->lock_holders, wait->object, &holder);
    else if (wait->holder)
        hw_map_get(&crowd->by_address, wait->holder, &holder);
    return (uint32_t)holder;
}

hw_error *hw_crowd_describe(const hw_crowd *crowd, size_t index, hw_arena *arena, hw_thread_info *info) {
    const hw_thread *thread = &crowd->threads.at[index];
    HW_SCOPED_ARRAY hw_waits waits = {0};
    if (wait_ops(crowd))
        HW_TRY(wait_ops(crowd)->waits(crowd->target->runtime, thread, &waits));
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
        uint32_t holder = hw_crowd_holder(crowd, wait);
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

/* An object's owner is the index of the thread that dominates it, plus one; or HW_NOBODY. */
typedef struct measuring {
    hw_readers readers;
    hw_crowd *crowd;
    const hw_tree *tree;
    uint32_t *owners;
} measuring;

/* Workers may race over one chain, but they write the same values. */
static uint32_t find_owner(const measuring *self, uint32_t object) {
    const uint32_t *parents = self->tree->parents;
    uint32_t top = object, owner;
    while (!(owner = __atomic_load_n(&self->owners[top], __ATOMIC_RELAXED)) && !(parents[top] & HW_ROOTED))
        top = parents[top];
    owner = owner ? owner : HW_NOBODY;
    for (;; object = parents[object]) {
        __atomic_store_n(&self->owners[object], owner, __ATOMIC_RELAXED);
        if (object == top)
            return owner;
    }
}

static hw_error *measure_chunk(void *context, size_t chunk, unsigned worker) {
    measuring *self = context;
    hw_reader *reader = &self->readers.at[worker];
    uint32_t number, last = HW_NOBODY;
    uint64_t bytes = 0;
    hw_bit_cursor places = hw_tree_chunk(self->tree, chunk, &number);
    for (bool more = true; more; number++) {
        uint64_t place = 0;
        more = hw_bit_next(&places, &place);
        uint32_t owner = more ? find_owner(self, number) : HW_NOBODY;
        if (owner != last && last != HW_NOBODY)
            __atomic_fetch_add(&self->crowd->retained[last - 1], bytes, __ATOMIC_RELAXED);
        bytes = owner == last ? bytes : 0;
        last = owner;
        if (owner != HW_NOBODY && hw_read_object(reader, place))
            bytes += reader->scan.size;
    }
    return reader->out_of_memory ? HW_NO_MEMORY : NULL;
}

hw_error *hw_crowd_measure(hw_crowd *crowd) {
    hw_target *target = crowd->target;
    hw_tree *tree;
    HW_TRY(hw_target_tree(target, HW_DOMINATORS, &tree));
    HW_SCOPED_REGION hw_region owners = {0};
    HW_TRY(hw_region_allocate(&target->work, tree->count * sizeof(uint32_t), &owners));
    measuring self = {.crowd = crowd, .tree = tree, .owners = owners.bytes};
    /* A thread that others refer to has several roots above it, but still owns what lies below. */
    for (uint32_t i = 0; i < crowd->threads.count; i++) {
        uint64_t place = hw_heap_place(&target->heap, crowd->threads.at[i].address);
        if (place < target->heap.heap_places && hw_bit(target->marks.marked, place))
            self.owners[hw_tree_number(tree, place)] = i + 1;
    }
    hw_error *error = hw_readers_open(&self.readers, &target->heap);
    if (!error)
        error = hw_parallel(target->work.jobs, hw_tree_chunks(tree), measure_chunk, &self);
    hw_readers_release(&self.readers);
    return error;
}
