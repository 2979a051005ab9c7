#include "graph/heap.h"

enum { FIRST_CACHE_SIZE = 512 };

static hw_error *add_spaces(hw_heap *heap, const hw_spaces *spaces) {
    HW_EACH(segment, spaces) {
        uint64_t size = segment->end - segment->start;
        HW_TRY(HW_APPEND(&heap->spaces, (hw_space){heap->places, segment->start, size, segment->bytes}));
        heap->places += hw_round_up(size >> heap->runtime->granule_shift, 64);
    }
    return NULL;
}

hw_error *hw_heap_open(hw_runtime *runtime, hw_work *work, hw_heap *heap) {
    *heap = (hw_heap){.runtime = runtime, .work = work};
    pthread_mutex_init(&heap->types_lock, NULL);
    runtime->jobs = work->jobs;
    if (!runtime->heap.count)
        return hw_fail(HW_ERROR_TARGET, "%s has no heap yet", runtime->image->program);
    HW_TRY(add_spaces(heap, &runtime->heap));
    HW_EACH(space, &heap->spaces) { heap->heap_bytes += space->size; }
    heap->heap_places = heap->places;
    HW_TRY(add_spaces(heap, &runtime->statics));
    const hw_space *first = heap->spaces.at;
    heap->direct = runtime->heap.count == 1 && runtime->header_is_key && !runtime->forwards &&
                   !runtime->has_hints && runtime->granule_shift == 3 &&
                   runtime->pointer_mask == ~(uint64_t)7 && !(first->start % 8) && first->size &&
                   first->size == heap->heap_places * 8;
    if (!runtime->has_hints)
        return NULL;
    return hw_region_allocate_sparse(work, heap->places * sizeof(uint32_t),
                                     heap->heap_places * sizeof(uint32_t), &heap->hints);
}

void hw_heap_release(hw_heap *heap) {
    if (heap->runtime)
        pthread_mutex_destroy(&heap->types_lock);
    free(heap->spaces.at);
    free((void *)heap->types.at);
    hw_region_release(&heap->hints);
    hw_map_clear(&heap->type_ids);
    hw_map_clear(&heap->families);
    hw_arena_release(&heap->arena);
    *heap = (hw_heap){0};
}

static uint64_t place_among(const hw_heap *heap, const hw_spaces *spaces, size_t first, uint64_t address) {
    size_t after = spaces->count == 1 ? 1 : HW_COUNT_BELOW(spaces, address + 1);
    return after ? hw_place_in(heap, &heap->spaces.at[first + after - 1], address) : HW_NOWHERE;
}

uint64_t hw_heap_canonical(const hw_heap *heap, uint64_t pointer) {
    const hw_runtime *runtime = heap->runtime;
    pointer &= runtime->pointer_mask;
    return runtime->forwards ? runtime->ops->canonical(runtime, pointer) : pointer;
}

uint64_t hw_heap_place_within(const hw_heap *heap, uint64_t pointer) {
    return place_among(heap, &heap->runtime->heap, 0, hw_heap_canonical(heap, pointer));
}

uint64_t hw_heap_place(const hw_heap *heap, uint64_t pointer) {
    const hw_runtime *runtime = heap->runtime;
    if (heap->direct && pointer - heap->spaces.at->start < heap->spaces.at->size)
        return (pointer - heap->spaces.at->start) / 8;
    uint64_t address = hw_heap_canonical(heap, pointer);
    uint64_t place = place_among(heap, &runtime->heap, 0, address);
    return place != HW_NOWHERE ? place : place_among(heap, &runtime->statics, runtime->heap.count, address);
}

const hw_space *hw_heap_space(const hw_heap *heap, uint64_t place) {
    return heap->runtime->heap.count == 1 && place < heap->heap_places
               ? heap->spaces.at
               : &heap->spaces.at[HW_COUNT_BELOW(&heap->spaces, place + 1) - 1];
}

uint64_t hw_heap_address(const hw_heap *heap, uint64_t place) {
    const hw_space *space = hw_heap_space(heap, place);
    return space->start + ((place - space->first_place) << heap->runtime->granule_shift);
}

static hw_error *intern(hw_heap *heap, uint64_t key, const hw_known_type **found) {
    uint64_t id;
    if (hw_map_get(&heap->type_ids, key, &id)) {
        *found = heap->types.at[id];
        return NULL;
    }
    hw_type type = {.key = key};
    if (heap->types.count == HW_MAX_TYPES || !heap->runtime->ops->describe(heap->runtime, &type))
        return NULL;
    id = heap->types.count;
    uint64_t family = id;
    if (type.family && !hw_map_get(&heap->families, type.family, &family))
        HW_TRY(hw_map_put(&heap->families, type.family, id));
    hw_known_type *known = HW_NEW(&heap->arena, hw_known_type, 1);
    if (!known)
        return HW_NO_MEMORY;
    *known = (hw_known_type){type, (uint32_t)id, (uint32_t)family};
    HW_TRY(HW_APPEND(&heap->types, known));
    *found = known;
    return hw_map_put(&heap->type_ids, key, id);
}

static hw_cached_type *probe(const hw_reader *reader, uint64_t key) {
    size_t index = hw_cache_index(key, reader->mask);
    while (reader->cache[index].key && reader->cache[index].key != key)
        index = (index + 1) & reader->mask;
    return &reader->cache[index];
}

static void store(hw_reader *reader, const hw_cached_type *type) {
    hw_cached_type *entry = probe(reader, type->key);
    bool is_quick = type->shape.size && type->shape.size <= HW_QUICK_WORDS * 8;
    uint64_t quick_key = is_quick ? type->key : entry->quick_key;
    *entry = *type;
    entry->quick_key = quick_key;
}

static hw_error *resize_cache(hw_reader *reader, size_t size) {
    hw_cached_type *cache = aligned_alloc(_Alignof(hw_cached_type), size * sizeof *cache);
    if (!cache)
        return HW_NO_MEMORY;
    /* The search for such a key starts just behind its entry, and meets an empty one before it comes round.
     */
    for (size_t i = 0; i < size; i++)
        cache[i] = (hw_cached_type){.quick_key = (i + 1) * 8};
    HW_SCOPED_MEMORY hw_cached_type *old = reader->cache;
    size_t old_size = reader->cached ? reader->mask + 1 : 0;
    reader->cache = cache;
    reader->mask = size - 1;
    for (size_t i = 0; i < old_size; i++)
        if (old[i].key)
            store(reader, &old[i]);
    return NULL;
}

static hw_error *cache_type(hw_reader *reader, uint64_t key) {
    const hw_known_type *known = NULL;
    pthread_mutex_lock(&reader->heap->types_lock);
    hw_error *error = intern(reader->heap, key, &known);
    pthread_mutex_unlock(&reader->heap->types_lock);
    if (error || !known)
        return error;
    /* Kept sparse, since a second probe is a mispredicted branch in the hot loop. */
    if (reader->cached * 4 > reader->mask)
        HW_TRY(resize_cache(reader, 2 * (reader->mask + 1)));
    reader->cached++;
    store(reader,
          &(hw_cached_type){.key = key, .shape = known->type.shape, .id = known->id, .type = &known->type});
    return known->type.static_reference ? HW_APPEND(&reader->static_references, known->type.static_reference)
                                        : NULL;
}

hw_cached_type *hw_read_object(hw_reader *reader, uint64_t place) {
    const hw_heap *heap = reader->heap;
    const hw_runtime *runtime = heap->runtime;
    const hw_space *space = hw_heap_space(heap, place);
    uint64_t offset = (place - space->first_place) << runtime->granule_shift, room = space->size - offset;
    uint32_t hint = hw_heap_hint(heap, place);
    uint64_t key = !runtime->header_is_key ? runtime->ops->type_key(runtime, space->start + offset, hint)
                   : room >= sizeof key    ? hw_load64(space->bytes + offset)
                                           : 0;
    hw_cached_type *type = probe(reader, key);
    if (key && !type->key) {
        reader->out_of_memory |= !!cache_type(reader, key);
        type = probe(reader, key);
    }
    if (!type->key)
        return NULL;

    hw_scan *scan = &reader->scan;
    scan->spans.count = scan->static_references.count = 0;
    hw_body body = {type->shape.size, type->shape.pointer_count};
    if (type->shape.tail && room < type->shape.pointers_at)
        return NULL;
    if (type->shape.tail)
        body = hw_tailed_body(&type->shape, space->bytes + offset);
    if ((scan->size = body.size) > room)
        return NULL;
    if (scan->size)
        hw_scan_pointers(scan, space->bytes + offset + type->shape.pointers_at, body.pointer_count, 0);
    bool sound = scan->size || runtime->ops->scan(runtime, space->start + offset, type->type, scan);
    reader->out_of_memory |= scan->out_of_memory;
    return sound ? type : NULL;
}

hw_error *hw_reader_reset(hw_reader *reader) {
    reader->cached = reader->static_references.count = 0;
    return resize_cache(reader, FIRST_CACHE_SIZE);
}

void hw_reader_release(hw_reader *reader) {
    free(reader->cache);
    free(reader->static_references.at);
    hw_scan_release(&reader->scan);
}

hw_error *hw_readers_open(hw_readers *readers, hw_heap *heap) {
    for (unsigned worker = 0; worker < heap->work->jobs; worker++) {
        readers->at[worker].heap = heap;
        HW_TRY(hw_reader_reset(&readers->at[worker]));
    }
    return NULL;
}

void hw_readers_release(hw_readers *readers) {
    for (unsigned worker = 0; worker < HW_MAX_JOBS; worker++)
        hw_reader_release(&readers->at[worker]);
}
