/* What each thread retains: the objects that it dominates. */
#include "analysis/crowd.h"

enum { THREADS_PER_TASK = 4096, BATCH = 256 };

/* An object's owner is the index of the thread that dominates it, plus one; or HW_NOBODY; or 0 until known.
 */
typedef struct measuring {
    hw_crowd *crowd;
    const hw_tree *tree;
    uint32_t *owners;
} measuring;

/* A thread that others refer to has several roots above it, but still owns what lies below. */
static hw_error *seed_owners(void *context, size_t task, unsigned worker) {
    (void)worker;
    const measuring *self = context;
    const hw_thread_list *threads = &self->crowd->threads;
    const hw_marks *marks = self->tree->marks;
    for (size_t i = task * THREADS_PER_TASK; i < hw_min(threads->count, (task + 1) * THREADS_PER_TASK); i++) {
        uint64_t place = hw_heap_place(marks->heap, threads->at[i].address);
        if (place < marks->heap->heap_places && hw_bit(marks->marked, place))
            __atomic_store_n(&self->owners[hw_tree_number(self->tree, place)], (uint32_t)i + 1,
                             __ATOMIC_RELAXED);
    }
    return NULL;
}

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

typedef struct owned {
    uint64_t place;
    uint32_t owner;
} owned;

static void credit_batch(const measuring *self, hw_reader *reader, const owned *batch, size_t count) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t size;
        hw_read_type(reader, batch[i].place, &size);
        bytes += size;
        if (i + 1 == count || batch[i + 1].owner != batch[i].owner) {
            __atomic_fetch_add(&self->crowd->retained[batch[i].owner - 1], bytes, __ATOMIC_RELAXED);
            bytes = 0;
        }
    }
}

/* Stacks leave objects too far apart for the processor to fetch them ahead by itself. */
static hw_error *measure_chunk(void *context, hw_chunk chunk) {
    const measuring *self = context;
    const hw_heap *heap = self->tree->marks->heap;
    const uint8_t *bytes = heap->direct ? heap->spaces.at->bytes : NULL;
    owned batch[BATCH];
    size_t count = 0;
    uint32_t number;
    hw_tree_chunk(self->tree, chunk.index, &number);
    for (uint64_t place; hw_bit_next(&chunk.places, &place); number++) {
        uint32_t owner = find_owner(self, number);
        if (owner == HW_NOBODY)
            continue;
        if (bytes)
            __builtin_prefetch(bytes + place * 8);
        batch[count++] = (owned){place, owner};
        if (count == BATCH) {
            credit_batch(self, chunk.reader, batch, count);
            count = 0;
        }
    }
    credit_batch(self, chunk.reader, batch, count);
    return NULL;
}

hw_error *hw_crowd_measure(hw_crowd *crowd) {
    hw_target *target = crowd->target;
    hw_tree *tree;
    HW_TRY(hw_target_tree(target, HW_DOMINATORS, &tree));
    HW_SCOPED_REGION hw_region owners = {0};
    HW_TRY(hw_region_allocate(&target->work, tree->count * sizeof(uint32_t), &owners));
    measuring self = {crowd, tree, owners.bytes};
    /* An earlier try may have been cut short. */
    memset(crowd->retained, 0, crowd->threads.count * sizeof *crowd->retained);
    HW_TRY(hw_parallel(target->work.jobs, crowd->threads.count / THREADS_PER_TASK + 1, seed_owners, &self));
    return hw_visit_chunks(&target->marks, measure_chunk, &self);
}
