#include "analysis/objects/indexes.h"

#define SUMMED UINT32_MAX

hw_error *hw_objects_open(hw_target *target, hw_objects **out) {
    hw_tree *tree;
    HW_TRY(hw_target_tree(target, HW_DOMINATORS, &tree));
    hw_objects *self = aligned_alloc(_Alignof(hw_objects), sizeof *self);
    if (!self)
        return HW_NO_MEMORY;
    *self = (hw_objects){.target = target, .tree = tree};
    hw_error *error = hw_readers_open(&self->readers, &target->heap);
    if (error)
        hw_objects_close(self);
    else
        *out = self;
    return error;
}

void hw_objects_close(hw_objects *self) {
    if (!self)
        return;
    hw_release_paths(self);
    hw_lists_release(&self->dominated);
    hw_lists_release(&self->referrers);
    hw_lists_release(&self->instances);
    hw_region_release(&self->retained_storage);
    hw_region_release(&self->shared_storage);
    hw_readers_release(&self->readers);
    free(self);
}

static uint64_t regular_size(const hw_objects *self, uint32_t object) {
    return hw_target_type(self->target, hw_object_type(self, object))->type.shape.size;
}

uint64_t hw_object_bytes(const hw_objects *self, hw_reader *reader, uint32_t object) {
    uint64_t size = regular_size(self, object);
    if (!size)
        hw_read_type(reader, hw_tree_place(self->tree, object), &size);
    return size;
}

static hw_error *measure_chunk(void *context, hw_chunk chunk) {
    hw_objects *self = context;
    uint32_t object;
    hw_tree_chunk(self->tree, chunk.index, &object);
    for (uint64_t place; hw_bit_next(&chunk.places, &place); object++)
        if (!(self->retained[object] = regular_size(self, object)))
            hw_read_type(chunk.reader, place, &self->retained[object]);
    return NULL;
}

/* An object is added to its parent once all its children have been added to it. */
static hw_error *index_retained(hw_objects *self) {
    hw_work *work = &self->target->work;
    const uint32_t count = self->tree->count, *parents = self->tree->parents;
    HW_SCOPED_REGION hw_region scratch = {0};
    hw_region_release(&self->retained_storage);
    HW_TRY(hw_region_allocate(work, (count + 1ULL) * sizeof(uint64_t), &self->retained_storage));
    HW_TRY(hw_region_allocate(work, (count + 1ULL) * sizeof(uint32_t), &scratch));
    uint64_t *retained = self->retained = self->retained_storage.bytes;
    uint32_t *awaited = scratch.bytes;
    HW_TRY(hw_visit_chunks(self->tree->marks, measure_chunk, self));
    for (uint32_t object = 0; object < count; object++)
        awaited[hw_min(parents[object], count)]++;
    for (uint32_t first = 0; first < count; first++)
        for (uint32_t object = first; !awaited[object] && !(parents[object] & HW_ROOTED);
             object = parents[object]) {
            awaited[object] = SUMMED;
            awaited[parents[object]]--;
            retained[parents[object]] += retained[object];
        }
    return NULL;
}

hw_error *hw_objects_need(hw_objects *self, unsigned parts) {
    static const struct {
        unsigned part;
        const char *step;
        hw_error *(*build)(hw_objects *);
    } BUILDERS[] = {
        {HW_WITH_PATHS, "indexing paths", hw_index_paths},
        {HW_WITH_RETAINED, "adding up retained sizes", index_retained},
        {HW_WITH_DOMINATED, "indexing dominators", hw_index_dominated},
        {HW_WITH_INSTANCES, "indexing types", hw_index_instances},
        {HW_WITH_REFERRERS, "indexing referrers", hw_index_referrers},
        {HW_WITH_CHAMPIONS, "ranking objects", hw_index_champions},
    };
    for (size_t i = 0; i < HW_COUNT(BUILDERS); i++) {
        unsigned part = BUILDERS[i].part;
        if ((parts & part) != part || (self->parts & part) == part)
            continue;
        HW_TRY(hw_begin_step(&self->target->work, BUILDERS[i].step));
        HW_TRY(BUILDERS[i].build(self));
        self->parts |= part;
    }
    return NULL;
}

hw_error *hw_objects_prepare(hw_objects *self) { return hw_objects_need(self, HW_WITH_EVERYTHING); }
