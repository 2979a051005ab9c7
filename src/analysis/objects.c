#include "analysis/objects.h"

#include "analysis/questions.h"

#define SUMMED UINT32_MAX
enum { BLOCKS_A_TASK = 256 };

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

static void release_lists(hw_lists *lists) {
    hw_region_release(&lists->start_storage);
    hw_region_release(&lists->item_storage);
    hw_region_release(&lists->champion_storage);
}

static void release_paths(hw_objects *self) {
    self->paths.is_labelled = false; /* the labels go too */
    hw_groups_release(&self->paths);
    hw_tree_release(&self->shortest);
    hw_map_clear(&self->shortcuts);
    hw_region_release(&self->depth_storage);
}

void hw_objects_close(hw_objects *self) {
    if (!self)
        return;
    release_paths(self);
    release_lists(&self->dominated);
    release_lists(&self->referrers);
    release_lists(&self->instances);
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

hw_edge_cursor hw_edges_at(const hw_objects *self, hw_reader *reader, uint64_t place) {
    hw_edge_cursor cursor = {.objects = self};
    if (!hw_read_object(reader, place))
        return cursor;
    cursor.pointers = hw_pointers_of(reader);
    cursor.bytes = reader->scan.size;
    HW_EACH(span, &reader->scan.spans) { cursor.count += span->count; }
    const hw_marks *marks = self->tree->marks;
    size_t link = HW_COUNT_BELOW(&marks->links, place);
    for (; link < marks->links.count && marks->links.at[link].from == place; link++, cursor.count++)
        cursor.link = cursor.link ? cursor.link : &marks->links.at[link];
    return cursor;
}

bool hw_next_edge(hw_edge_cursor *cursor, hw_edge *edge) {
    if (cursor->slot == cursor->count)
        return false;
    const hw_heap *heap = &cursor->objects->target->heap;
    *edge = (hw_edge){.slot = cursor->slot++};
    uint64_t place;
    if (hw_next_pointer(&cursor->pointers, &edge->pointer)) {
        hw_lens lens = hw_lens_of(heap);
        place = hw_lens_place(&lens, heap->direct, edge->pointer);
    } else {
        place = cursor->link++->to;
        edge->pointer = hw_heap_address(heap, place);
        edge->is_link = true;
    }
    edge->to = hw_tree_object(cursor->objects->tree, place);
    return true;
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
static hw_error *build_retained(hw_objects *self) {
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

/* Lists are made by counting into `starts`, turning the counts into ends, and filling backwards. */
static hw_error *open_lists(hw_objects *self, size_t keys, hw_lists *lists) {
    release_lists(lists);
    HW_TRY(hw_region_allocate(&self->target->work, (keys + 1) * sizeof(uint32_t), &lists->start_storage));
    lists->starts = lists->start_storage.bytes;
    return NULL;
}

static hw_error *make_room(hw_objects *self, size_t keys, hw_lists *lists) {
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
    HW_TRY(open_lists(self, keys, lists));
    for (uint32_t object = 0; object < self->tree->count; object++)
        lists->starts[hw_min(words[object] >> shift, keys - 1)]++;
    HW_TRY(make_room(self, keys, lists));
    for (uint32_t object = self->tree->count; object--;)
        lists->items[--lists->starts[hw_min(words[object] >> shift, keys - 1)]] = object;
    return NULL;
}

static hw_error *build_dominated(hw_objects *self) {
    return sort_objects(self, self->tree->parents, 0, self->tree->count + 1ULL, &self->dominated);
}

static hw_error *build_instances(hw_objects *self) {
    return sort_objects(self, self->tree->labels, 8, self->target->heap.types.count + 1, &self->instances);
}

static hw_error *number_shared(hw_objects *self) {
    const hw_marks *marks = self->tree->marks;
    uint64_t words = hw_bit_words(self->tree->count);
    hw_region_release(&self->shared_storage);
    HW_TRY(hw_region_allocate(&self->target->work, words * (sizeof(uint64_t) + sizeof(uint32_t)),
                              &self->shared_storage));
    self->shared = self->shared_storage.bytes;
    self->shared_before = (uint32_t *)(self->shared + words);
    hw_bit_cursor each = hw_bits_between(marks->shared, 0, hw_heap_words(marks));
    for (uint64_t place; hw_bit_next(&each, &place);)
        if (hw_bit(marks->marked, place))
            hw_bit_set(self->shared, hw_tree_number(self->tree, place));
    self->shared_count = (uint32_t)hw_bits_index(self->shared, words, self->shared_before);
    return NULL;
}

typedef struct reversal {
    hw_objects *objects;
    uint64_t *edges; /* by chunk: those that lead to shared objects */
} reversal;

/* Counts an edge to a shared object, or files it once there is room. */
static bool reverse_edge(hw_objects *self, uint32_t source, uint64_t place) {
    uint32_t object = hw_tree_object(self->tree, place), *items = self->referrers.item_storage.bytes;
    if (object == HW_NONE)
        return false;
    uint32_t *start = &self->referrers.starts[hw_shared_rank(self, object)];
    if (items)
        items[__atomic_sub_fetch(start, 1, __ATOMIC_RELAXED)] = source;
    else
        __atomic_add_fetch(start, 1, __ATOMIC_RELAXED);
    return true;
}

HW_INLINE uint64_t reverse_span(hw_objects *self, const hw_lens *lens, bool direct, uint32_t source,
                                hw_span span) {
    uint64_t edges = 0;
    for (uint64_t i = 0; i < span.count; i++) {
        uint64_t place = hw_lens_place(lens, direct, hw_load64(span.at + i * sizeof(uint64_t)));
        if (place < lens->places && hw_bit(self->tree->marks->shared, place))
            edges += reverse_edge(self, source, place);
    }
    return edges;
}

static hw_error *reverse_chunk(void *context, hw_chunk chunk) {
    const reversal *pass = context;
    hw_objects *self = pass->objects;
    if (self->referrers.item_storage.bytes && !pass->edges[chunk.index])
        return NULL;
    hw_reader *reader = chunk.reader;
    const hw_lens lens = hw_lens_of(reader->heap);
    hw_quick_reader quick = hw_quick_reader_of(reader);
    uint32_t object;
    uint64_t edges = 0;
    hw_tree_chunk(self->tree, chunk.index, &object);
    for (uint64_t place; hw_bit_next(&chunk.places, &place); object++) {
        hw_quick_object read = hw_read_quick_object(&quick, place);
        if (HW_LIKELY(read.type)) {
            hw_span span = {lens.bytes + place * 8 + read.type->shape.pointers_at, read.pointer_count, 0};
            edges += reverse_span(self, &lens, true, object, span);
            continue;
        }
        if (hw_read_object(reader, place))
            HW_EACH(span, &reader->scan.spans) {
                edges += reverse_span(self, &lens, reader->heap->direct, object, *span);
            }
        quick = hw_quick_reader_of(reader);
    }
    pass->edges[chunk.index] = edges;
    return NULL;
}

static hw_error *reverse_edges(reversal *pass) {
    hw_objects *self = pass->objects;
    const hw_marks *marks = self->tree->marks;
    HW_EACH(link, &marks->links) {
        uint32_t source = hw_tree_object(self->tree, link->from);
        if (source != HW_NONE && link->to < marks->heap->heap_places && hw_bit(marks->shared, link->to))
            reverse_edge(self, source, link->to);
    }
    return hw_visit_chunks(marks, reverse_chunk, pass);
}

static hw_error *build_referrers(hw_objects *self) {
    size_t chunks = hw_tree_chunks(self->tree);
    HW_SCOPED_MEMORY uint64_t *edges = calloc(chunks, sizeof *edges);
    if (!edges)
        return HW_NO_MEMORY;
    reversal pass = {self, edges};
    HW_TRY(number_shared(self));
    HW_TRY(open_lists(self, self->shared_count, &self->referrers));
    HW_TRY(reverse_edges(&pass));
    uint64_t total = self->tree->marks->links.count;
    for (size_t chunk = 0; chunk < chunks; chunk++)
        total += edges[chunk];
    if (total > UINT32_MAX)
        return hw_fail(HW_ERROR_RESOURCES,
                       "pointers to shared objects are past the limit of 2^32 for an index");
    HW_TRY(make_room(self, self->shared_count, &self->referrers));
    return reverse_edges(&pass);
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

static hw_error *build_champions(hw_objects *self) {
    HW_TRY(find_champions(self, self->tree->count + 1ULL, &self->dominated));
    HW_TRY(find_champions(self, self->shared_count, &self->referrers));
    return find_champions(self, self->target->marks.by_type.count, &self->instances);
}

static hw_ancestry ancestry_of(hw_objects *self) { return (hw_ancestry){self->depths, &self->shortcuts}; }

/* The tree stays grouped, so it is taken from the target, which can build another. */
static hw_error *build_paths(hw_objects *self) {
    hw_target *target = self->target;
    hw_tree *shortest;
    release_paths(self);
    HW_TRY(hw_target_tree(target, HW_SHORTEST_PATHS, &shortest));
    self->shortest = *shortest;
    *shortest = (hw_tree){0};
    HW_TRY(hw_region_allocate(&target->work, (self->tree->count + 1ULL) * sizeof(uint32_t),
                              &self->depth_storage));
    self->depths = self->depth_storage.bytes;
    HW_TRY(hw_group_objects(target, &self->shortest, &(hw_grouping){.depths = self->depths}, &self->paths));
    return hw_find_shortcuts(&self->paths, ancestry_of(self));
}

hw_error *hw_objects_need(hw_objects *self, unsigned parts) {
    static const struct {
        unsigned part;
        const char *step;
        hw_error *(*build)(hw_objects *);
    } BUILDERS[] = {
        {HW_WITH_PATHS, "indexing paths", build_paths},
        {HW_WITH_RETAINED, "adding up retained sizes", build_retained},
        {HW_WITH_DOMINATED, "indexing dominators", build_dominated},
        {HW_WITH_INSTANCES, "indexing types", build_instances},
        {HW_WITH_REFERRERS, "indexing referrers", build_referrers},
        {HW_WITH_CHAMPIONS, "ranking objects", build_champions},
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

hw_error *hw_object_path(hw_objects *self, uint32_t object, hw_arena *arena, hw_path *path) {
    return hw_climb(&self->paths, ancestry_of(self), object, arena, path);
}

/* The groups were made with no selection, so one object is described as a cohort of its own. */
static hw_error *single_out(hw_objects *self, uint64_t place, hw_cohort *cohort) {
    uint32_t object = hw_tree_number(self->tree, place);
    *cohort = *hw_cohort_of(&self->paths, object);
    cohort->label = hw_label_type(cohort->label) << 8 | HW_SPARE_SLOT;
    cohort->example = object;
    cohort->amount = (hw_amount){1, hw_object_bytes(self, self->readers.at, object)};
    return self->readers.at->out_of_memory ? HW_NO_MEMORY : NULL;
}

hw_error *hw_ask_paths(hw_objects *self, const hw_why_query *query, hw_why **out) {
    HW_SCOPED(hw_selection_release) hw_selection selection = {0};
    HW_TRY(hw_select(self->target, query->what, &selection));
    HW_TRY(hw_objects_need(self, HW_WITH_PATHS));
    if (!HW_RESERVE(&self->paths.cohorts, selection.places.count))
        return HW_NO_MEMORY;
    hw_groups groups = self->paths;
    groups.selection = &selection;
    HW_EACH(place, &selection.places) {
        HW_TRY(single_out(self, *place, &groups.cohorts.at[groups.cohorts.count++]));
    }
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_why why;
    HW_TRY(hw_build_paths(&groups, ancestry_of(self), query, &arena, &why));
    return hw_finish_answer(&arena, &why, sizeof why, out);
}
