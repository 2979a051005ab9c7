/* The tree of shortest paths reads each object a second time, which a heap that changes does not allow. So
 * this walks breadth first, and notes the way as it goes. */
#include "analysis/self/self.h"

#include "analysis/answer.h"

/* The first visit is that of the value itself, and has no step. */
typedef struct visit {
    uint64_t address;
    uint64_t holder_key, field, repeat; /* the last step on the way here */
    size_t before;                      /* the visit at which that step starts */
    size_t hop;                         /* 1 + the step's index in the answer, if it is needed there */
} visit;

typedef struct found {
    size_t visit;
    uint64_t key;
} found;

typedef struct walker {
    hw_self self;
    hw_reader reader;
    HW_ARRAY(visit) visits;
    hw_u64s keys; /* by visit; 0 for a thunk, which is not entered */
    HW_ARRAY(found) thunks;
    hw_map seen, names;
    uint64_t fault;
} walker;

static void release_walker(walker *walk) {
    hw_reader_release(&walk->reader);
    free(walk->visits.at);
    free(walk->keys.at);
    free(walk->thunks.at);
    hw_map_clear(&walk->seen);
    hw_map_clear(&walk->names);
    hw_self_release(&walk->self);
}

static hw_error *reach(walker *walk, uint64_t pointer, visit way) {
    hw_glance glance = hw_inside_glance(walk->self.target->runtime, pointer);
    walk->fault = glance.key || !pointer ? walk->fault : pointer;
    if (!glance.key || hw_map_get(&walk->seen, glance.address, NULL))
        return NULL;
    HW_TRY(hw_map_put(&walk->seen, glance.address, 0));
    if (glance.is_thunk)
        HW_TRY(HW_APPEND(&walk->thunks, (found){walk->visits.count, glance.key}));
    way.address = glance.address;
    HW_TRY(HW_APPEND(&walk->keys, glance.is_thunk ? 0 : glance.key));
    return HW_APPEND(&walk->visits, way);
}

static bool scan(walker *walk, uint64_t address) {
    const hw_heap *heap = walk->reader.heap;
    uint64_t place = hw_heap_place(heap, address);
    if (place < heap->heap_places)
        return hw_read_object(&walk->reader, place);
    walk->reader.scan.spans.count = 0;
    return heap->runtime->ops->scan_static(heap->runtime, address, 0, &walk->reader.scan);
}

static hw_error *enter(walker *walk, size_t index) {
    visit holder = walk->visits.at[index];
    uint64_t key = walk->keys.at[index], field = 0;
    if (!scan(walk, holder.address)) {
        walk->fault = holder.address;
        return NULL;
    }
    hw_pointer_cursor each = hw_pointers_of(&walk->reader);
    for (uint64_t pointer; hw_next_pointer(&each, &pointer); field++) {
        bool repeats = holder.holder_key == key && holder.field == field;
        HW_TRY(reach(walk, pointer,
                     (visit){.holder_key = key,
                             .field = field,
                             .repeat = repeats ? holder.repeat + 1 : 1,
                             .before = repeats ? holder.before : index}));
    }
    return NULL;
}

static hw_error *walk_from(walker *walk, const void *value) {
    HW_TRY(hw_self_begin(&walk->self));
    walk->self.target->runtime->header_is_key = walk->self.target->heap.direct = false;
    walk->reader.heap = &walk->self.target->heap;
    HW_TRY(hw_reader_reset(&walk->reader));
    HW_TRY(reach(walk, (uintptr_t)value, (visit){0}));
    for (size_t index = 0; index < walk->visits.count && !walk->fault; index++)
        if (walk->keys.at[index])
            HW_TRY(enter(walk, index));
    return walk->reader.out_of_memory || walk->reader.scan.out_of_memory ? HW_NO_MEMORY : NULL;
}

static const char *name_of(walker *walk, uint64_t key, hw_arena *arena) {
    uint64_t known;
    if (hw_map_get(&walk->names, key, &known))
        return (const char *)(uintptr_t)known;
    hw_runtime *runtime = walk->self.target->runtime;
    hw_type type = {.key = key};
    hw_type_names names = {0};
    runtime->ops->name_type(runtime, &type, arena, &names);
    const char *name = hw_arena_string(arena, names.name);
    arena->failed |= !!hw_map_put(&walk->names, key, (uintptr_t)name);
    return name;
}

static hw_error *write_answer(walker *walk, hw_thunks **out) {
    visit *visits = walk->visits.at;
    size_t needed = 0;
    HW_EACH(thunk, &walk->thunks) {
        for (size_t at = thunk->visit; at && !visits[at].hop; at = visits[at].before)
            visits[at].hop = ++needed;
    }
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_hop *hops = HW_NEW(&arena, hw_hop, needed);
    hw_thunk *thunks = HW_NEW(&arena, hw_thunk, walk->thunks.count);
    if (arena.failed)
        return HW_NO_MEMORY;
    hw_thunks answer = {.thunks = thunks, .hops = hops};
    HW_EACH(each, &walk->visits) {
        if (!each->hop)
            continue;
        hops[answer.hop_count] = (hw_hop){name_of(walk, each->holder_key, &arena), each->field, each->repeat,
                                          each->before ? &hops[visits[each->before].hop - 1] : NULL};
        each->hop = ++answer.hop_count;
    }
    HW_EACH(thunk, &walk->thunks) {
        thunks[answer.thunk_count++] = (hw_thunk){name_of(walk, thunk->key, &arena),
                                                  thunk->visit ? &hops[visits[thunk->visit].hop - 1] : NULL};
    }
    return hw_finish_answer(&arena, &answer, sizeof answer, out);
}

hw_error *hw_self_thunks(const void *value, hw_thunks **thunks) {
    for (int tries = 1;; tries++) {
        HW_SCOPED(release_walker) walker walk = {0};
        HW_TRY(walk_from(&walk, value));
        if (!walk.fault)
            return write_answer(&walk, thunks);
        if (tries == HW_SELF_TRIES)
            return hw_self_unreadable(walk.fault);
    }
}
