#include "analysis/survey.h"

typedef struct surveyor {
    hw_readers readers;
    const hw_marks *marks;
    hw_survey *survey;
} surveyor;

/* The parcel that objects are being added to, which ends before the place `end`. */
typedef struct tally {
    hw_contents *total; /* NULL between parcels */
    uint64_t end;
} tally;

static tally find_parcel(const surveyor *self, uint64_t place) {
    const hw_heap *heap = self->marks->heap;
    const hw_parcels *parcels = &self->survey->parcels;
    const hw_space *space = hw_heap_space(heap, place);
    uint64_t address = hw_heap_address(heap, place);
    size_t after = HW_COUNT_BELOW(parcels, address + 1);
    if (!after || address >= parcels->at[after - 1].range.end)
        return (tally){NULL, place + 1};
    uint64_t room = hw_min(parcels->at[after - 1].range.end, space->start + space->size) - address;
    return (tally){&self->survey->contents[after - 1], place + (room >> heap->runtime->granule_shift)};
}

static void add_live(hw_contents *total, uint64_t bytes) {
    if (total)
        __atomic_fetch_add(&total->live, bytes, __ATOMIC_RELAXED);
}

static uint64_t measure_slowly(hw_reader *reader, uint64_t place, hw_contents *total) {
    const hw_runtime *runtime = reader->heap->runtime;
    const hw_ledger_ops *ops = runtime->ops->ledger;
    const hw_cached_type *type = hw_read_object(reader, place);
    if (type && total && type->type->role == HW_ROLE_STACK && ops && ops->unused_stack)
        __atomic_fetch_add(
            &total->unused_stack,
            hw_min(reader->scan.size, ops->unused_stack(runtime, hw_heap_address(reader->heap, place))),
            __ATOMIC_RELAXED);
    return type ? reader->scan.size : 0;
}

static hw_error *survey_chunk(void *context, size_t chunk, unsigned worker) {
    surveyor *self = context;
    hw_reader *reader = &self->readers.at[worker];
    const hw_lens lens = hw_lens_of(reader->heap);
    const bool direct = reader->heap->direct;
    hw_bit_cursor each = hw_bits_between(self->marks->marked, chunk * HW_CHUNK_WORDS,
                                         hw_min(hw_heap_words(self->marks), (chunk + 1) * HW_CHUNK_WORDS));
    tally open = {0};
    uint64_t bytes = 0;
    for (uint64_t place; hw_bit_next(&each, &place);) {
        if (HW_UNLIKELY(place >= open.end)) {
            add_live(open.total, bytes);
            open = find_parcel(self, place);
            bytes = 0;
        }
        const hw_cached_type *type = direct ? hw_read_regular(reader, &lens, place) : NULL;
        bytes += HW_LIKELY(type) ? type->shape.size : measure_slowly(reader, place, open.total);
    }
    add_live(open.total, bytes);
    return reader->out_of_memory ? HW_NO_MEMORY : NULL;
}

/* A runtime that says nothing has one parcel for each space. What a damaged one says is made disjoint. */
static hw_error *list_parcels(hw_runtime *runtime, hw_parcels *parcels) {
    if (runtime->ops->ledger && runtime->ops->ledger->parcels)
        HW_TRY(runtime->ops->ledger->parcels(runtime, parcels));
    else
        HW_EACH(space, &runtime->heap) {
            HW_TRY(HW_APPEND(parcels, (hw_parcel){.range = {space->start, space->end}}));
        }
    for (size_t i = 1; i < parcels->count; i++)
        if (parcels->at[i].range.start < parcels->at[i - 1].range.start)
            HW_SORT(parcels, hw_compare_keys);
    size_t kept = 0;
    HW_EACH(parcel, parcels) {
        if (parcel->range.start < parcel->range.end &&
            (!kept || parcel->range.start >= parcels->at[kept - 1].range.end))
            parcels->at[kept++] = *parcel;
    }
    parcels->count = kept;
    return NULL;
}

hw_error *hw_survey_heap(hw_target *target, hw_survey *survey) {
    *survey = (hw_survey){0};
    if (!target->marks.heap)
        return NULL;
    HW_TRY(hw_begin_step(&target->work, "surveying blocks"));
    HW_TRY(list_parcels(target->runtime, &survey->parcels));
    if (!(survey->contents = calloc(survey->parcels.count + 1, sizeof *survey->contents)))
        return HW_NO_MEMORY;
    surveyor self = {.marks = &target->marks, .survey = survey};
    hw_error *error = hw_readers_open(&self.readers, &target->heap);
    if (!error)
        error = hw_parallel(target->work.jobs, hw_heap_words(self.marks) / HW_CHUNK_WORDS + 1, survey_chunk,
                            &self);
    hw_readers_release(&self.readers);
    return error;
}

void hw_survey_release(hw_survey *survey) {
    free(survey->parcels.at);
    free(survey->contents);
    *survey = (hw_survey){0};
}
