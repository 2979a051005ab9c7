#include "analysis/memory/survey.h"

enum { AHEAD = 512 }; /* places */

typedef struct surveyor {
    const hw_marks *marks;
    hw_survey_scope scope;
    hw_survey *survey;
} surveyor;

/* The places from some object's up to `end` lie in one parcel, or in none. */
typedef struct stretch {
    hw_contents *contents; /* NULL if they are not wanted */
    uint64_t end;
} stretch;

/* `*next` is the first parcel that may matter, and moves on. */
static stretch find_stretch(const surveyor *self, uint64_t place, size_t *next) {
    const hw_heap *heap = self->marks->heap;
    const hw_parcels *parcels = &self->survey->parcels;
    const hw_space *space = hw_heap_space(heap, place);
    const unsigned shift = heap->runtime->granule_shift;
    uint64_t address = space->start + ((place - space->first_place) << shift);
    if (*next + 1 < parcels->count && parcels->at[*next + 1].range.end <= address)
        *next = HW_COUNT_BELOW(parcels, address + 1) - 1;
    while (*next < parcels->count && parcels->at[*next].range.end <= address)
        ++*next;
    if (*next == parcels->count || address < parcels->at[*next].range.start)
        return (stretch){NULL, place + 1};
    const hw_parcel *parcel = &parcels->at[*next];
    uint64_t room = hw_min(parcel->range.end, space->start + space->size) - address;
    bool is_wanted = self->scope == HW_ALL_PARCELS || parcel->use == HW_USE_PINNED;
    return (stretch){is_wanted ? &self->survey->contents[*next] : NULL, place + hw_max(room >> shift, 1)};
}

static hw_contents measure_slowly(hw_reader *reader, uint64_t place) {
    const hw_runtime *runtime = reader->heap->runtime;
    const hw_ledger_ops *ops = runtime->ops->ledger;
    hw_contents object = {0};
    const hw_cached_type *type = hw_read_type(reader, place, &object.live);
    if (type && type->type->role == HW_ROLE_STACK && ops && ops->unused_stack)
        object.unused_stack =
            hw_min(object.live, ops->unused_stack(runtime, hw_heap_address(reader->heap, place)));
    return object;
}

/* A byte of marks covers a cache line. One without objects repeats the first, which is quicker than a branch.
 */
HW_INLINE void prefetch_objects(const uint8_t *bytes, uint64_t marks) {
    for (size_t line = 0; marks && line < 8; line++)
        __builtin_prefetch(bytes + (marks >> 8 * line & 0xff ? 64 * line : 0));
}

/* The objects from place `from` up to `to`. */
static hw_contents measure(hw_reader *reader, const uint64_t *marked, uint64_t from, uint64_t to) {
    hw_quick_reader quick = hw_quick_reader_of(reader);
    hw_contents sum = {0};
    for (uint64_t base = hw_round_down(from, 64); base < to; base += 64) {
        if (base + AHEAD < quick.places)
            prefetch_objects(quick.bytes + (base + AHEAD) * sizeof base, marked[(base + AHEAD) / 64]);
        uint64_t rest = marked[base / 64];
        rest &= base < from ? UINT64_MAX << from % 64 : UINT64_MAX;
        rest &= base + 64 > to ? hw_bit_mask(to) - 1 : UINT64_MAX;
        for (; rest; rest &= rest - 1) {
            uint64_t place = base + (uint64_t)__builtin_ctzll(rest);
            hw_quick_object read = hw_read_quick_object(&quick, place);
            if (HW_LIKELY(read.type)) {
                sum.live += read.type->shape.size + read.tailed_size;
                continue;
            }
            hw_contents object = measure_slowly(reader, place);
            sum.live += object.live;
            sum.unused_stack += object.unused_stack;
            quick = hw_quick_reader_of(reader);
        }
    }
    return sum;
}

/* A parcel may reach into the next chunk. */
static hw_error *survey_chunk(void *context, hw_chunk chunk) {
    const surveyor *self = context;
    const uint64_t *marked = self->marks->marked, end_word = chunk.places.end_word;
    size_t next = 0;
    for (uint64_t place; hw_bit_next(&chunk.places, &place);) {
        stretch its = find_stretch(self, place, &next);
        uint64_t end = hw_min(its.end, end_word * 64);
        if (its.contents) {
            hw_contents sum = measure(chunk.reader, marked, place, end);
            __atomic_fetch_add(&its.contents->live, sum.live, __ATOMIC_RELAXED);
            __atomic_fetch_add(&its.contents->unused_stack, sum.unused_stack, __ATOMIC_RELAXED);
        }
        chunk.places.next_word = end / 64 + 1;
        chunk.places.rest = end / 64 < end_word ? marked[end / 64] & UINT64_MAX << end % 64 : 0;
    }
    return NULL;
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

hw_error *hw_survey_heap(hw_target *target, hw_survey_scope scope, hw_survey *survey) {
    *survey = (hw_survey){0};
    if (!target->marks.heap)
        return NULL;
    HW_TRY(hw_begin_step(&target->work, "surveying blocks"));
    HW_TRY(list_parcels(target->runtime, &survey->parcels));
    if (!(survey->contents = calloc(survey->parcels.count + 1, sizeof *survey->contents)))
        return HW_NO_MEMORY;
    return hw_visit_chunks(&target->marks, survey_chunk, &(surveyor){&target->marks, scope, survey});
}

void hw_survey_release(hw_survey *survey) {
    free(survey->parcels.at);
    free(survey->contents);
    *survey = (hw_survey){0};
}
