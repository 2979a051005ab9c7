#include "analysis/objects/indexes.h"

enum { BLOCKS_A_TASK = 256 };

void hw_lists_release(hw_lists *lists) {
    hw_region_release(&lists->start_storage);
    hw_region_release(&lists->item_storage);
    hw_region_release(&lists->champion_storage);
}

hw_error *hw_lists_open(hw_objects *self, size_t keys, hw_lists *lists) {
    hw_lists_release(lists);
    HW_TRY(hw_region_allocate(&self->target->work, (keys + 1) * sizeof(uint32_t), &lists->start_storage));
    lists->starts = lists->start_storage.bytes;
    return NULL;
}

hw_error *hw_lists_make_room(hw_objects *self, size_t keys, hw_lists *lists) {
    uint64_t total = 0;
    for (size_t key = 0; key <= keys; key++)
        lists->starts[key] = (uint32_t)(total += lists->starts[key]);
    HW_TRY(hw_region_allocate(&self->target->work, (total + 1) * sizeof(uint32_t), &lists->item_storage));
    lists->items = lists->item_storage.bytes;
    return NULL;
}

/* An object's key is its word, shifted; any larger key is the last. */
static hw_error *sort_objects(hw_objects *self, const uint32_t *words, unsigned shift, size_t keys,
                              hw_lists *lists) {
    HW_TRY(hw_lists_open(self, keys, lists));
    for (uint32_t object = 0; object < self->tree->count; object++)
        lists->starts[hw_min(words[object] >> shift, keys - 1)]++;
    HW_TRY(hw_lists_make_room(self, keys, lists));
    for (uint32_t object = self->tree->count; object--;)
        lists->items[--lists->starts[hw_min(words[object] >> shift, keys - 1)]] = object;
    return NULL;
}

hw_error *hw_index_dominated(hw_objects *self) {
    return sort_objects(self, self->tree->parents, 0, self->tree->count + 1ULL, &self->dominated);
}

hw_error *hw_index_instances(hw_objects *self) {
    return sort_objects(self, self->tree->labels, 8, self->target->heap.types.count + 1, &self->instances);
}

typedef struct contest {
    const hw_objects *objects;
    hw_lists *lists;
    size_t blocks;
} contest;

static hw_error *judge_blocks(void *context, size_t batch, unsigned worker) {
    (void)worker;
    const contest *self = context;
    const uint32_t *items = self->lists->items;
    for (size_t block = batch * BLOCKS_A_TASK; block < hw_min((batch + 1) * BLOCKS_A_TASK, self->blocks);
         block++) {
        size_t first = block * HW_LIST_BLOCK, best = first;
        for (size_t at = first; at < first + HW_LIST_BLOCK; at++)
            if (hw_retains_more(self->objects, items[at], items[best]))
                best = at;
        self->lists->champions[block] = (uint32_t)best;
    }
    return NULL;
}

static hw_error *find_champions(hw_objects *self, size_t keys, hw_lists *lists) {
    hw_work *work = &self->target->work;
    size_t blocks = lists->starts[keys] / HW_LIST_BLOCK;
    hw_region_release(&lists->champion_storage);
    HW_TRY(hw_region_allocate(work, (blocks + 1) * sizeof(uint32_t), &lists->champion_storage));
    lists->champions = lists->champion_storage.bytes;
    return hw_parallel(work->jobs, blocks / BLOCKS_A_TASK + 1, judge_blocks, &(contest){self, lists, blocks});
}

hw_error *hw_index_champions(hw_objects *self) {
    HW_TRY(find_champions(self, self->tree->count + 1ULL, &self->dominated));
    HW_TRY(find_champions(self, self->shared_count, &self->referrers));
    return find_champions(self, self->target->marks.by_type.count, &self->instances);
}
