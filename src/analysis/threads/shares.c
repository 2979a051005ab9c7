/* What each thread retains: the objects that it dominates. */
#include "analysis/threads/crowd.h"

enum { THREADS_PER_TASK = 4096, BATCH = 64 };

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
    for (size_t i = task * THREADS_PER_TASK; i < hw_min(threads->count, (task + 1) * THREADS_PER_TASK); i++) {
        uint32_t object = hw_tree_pointee(self->tree, threads->at[i].address);
        if (object != HW_NONE)
            __atomic_store_n(&self->owners[object], (uint32_t)i + 1, __ATOMIC_RELAXED);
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

/* Neighbours tend to have one owner, whose total other workers may be adding to. */
typedef struct tally {
    uint64_t *retained;
    uint32_t owner;
    uint64_t bytes;
} tally;

HW_INLINE void credit(tally *self, uint32_t owner, uint64_t bytes) {
    if (owner != self->owner && self->bytes) {
        __atomic_fetch_add(&self->retained[self->owner - 1], self->bytes, __ATOMIC_RELAXED);
        self->bytes = 0;
    }
    self->owner = owner;
    self->bytes += bytes;
}

/* An object whose type does not give its size. These are fetched together, and then read. */
typedef struct irregular {
    uint64_t place;
    uint32_t owner;
} irregular;

static void credit_irregular(const measuring *self, hw_reader *reader, const irregular *batch, size_t count) {
    tally sum = {.retained = self->crowd->retained};
    for (size_t i = 0; i < count; i++) {
        uint64_t size;
        hw_read_type(reader, batch[i].place, &size);
        credit(&sum, batch[i].owner, size);
    }
    credit(&sum, HW_NOBODY, 0);
}

static hw_error *measure_chunk(void *context, hw_chunk chunk) {
    const measuring *self = context;
    const hw_heap *heap = self->tree->marks->heap;
    tally sum = {.retained = self->crowd->retained};
    irregular batch[BATCH];
    size_t count = 0;
    uint32_t number;
    hw_tree_chunk(self->tree, chunk.index, &number);
    for (uint64_t place; hw_bit_next(&chunk.places, &place); number++) {
        uint32_t owner = find_owner(self, number);
        if (owner == HW_NOBODY)
            continue;
        uint32_t size = heap->types.at[hw_label_type(self->tree->labels[number])]->type.shape.size;
        if (size) {
            credit(&sum, owner, size);
            continue;
        }
        if (heap->direct)
            __builtin_prefetch(heap->spaces.at->bytes + place * 8);
        batch[count++] = (irregular){place, owner};
        if (count == BATCH) {
            credit_irregular(self, chunk.reader, batch, count);
            count = 0;
        }
    }
    credit(&sum, HW_NOBODY, 0);
    credit_irregular(self, chunk.reader, batch, count);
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
