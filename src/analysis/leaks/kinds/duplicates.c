/* Equal values that are stored many times. A value is what one head of a group alone keeps alive. A few
 * are compared first, and many only if that shows promise; the rest are taken to be like them. */
#include "analysis/leaks/kinds/kinds.h"

#include <xxhash.h>

enum {
    SHARE = 20,
    FEWEST_VALUES = 8,
    SMALLEST_VALUE = 24, /* a boxed number costs no more than a table to share it would */
    MOST_OBJECTS = 4096, /* in one value */
    FIRST_LOOK = 2048,
    FIRST_REPEATS_PART = 128,
    SECOND_LOOK = 65536,
    OBJECTS_PER_LOOK = 1 << 20,
};

typedef struct digest {
    uint64_t hash;
    uint64_t addresses; /* raw words that lie in the heap, as a slice's does in its buffer */
    uint64_t bytes;
    bool shares;    /* some part with other values */
    hw_slice slice; /* the last one met */
} digest;

static void mix(uint64_t *hash, uint64_t word) { *hash = XXH3_64bits_withSeed(&word, sizeof word, *hash); }

/* A buffer that was never written to is no value, and what lies beyond its one slice is no part of it. */
static bool digest_bytes(const hw_inquiry *inquiry, uint64_t address, digest *value) {
    hw_range payload = inquiry->advisor->payload(inquiry->target->runtime, address);
    const hw_slice *slice = &value->slice;
    if (slice->buffer == address && hw_range_has(payload, slice->start) &&
        slice->length <= payload.end - slice->start)
        payload = (hw_range){slice->start, slice->start + slice->length};
    uint64_t length = payload.end - payload.start;
    const uint8_t *bytes = hw_image_at(&inquiry->target->image, payload.start, length);
    if (!bytes || !length || (!*bytes && !memcmp(bytes, bytes + 1, length - 1)))
        return false;
    value->hash = XXH3_64bits_withSeed(bytes, length, value->hash);
    return true;
}

static void digest_words(const hw_inquiry *inquiry, uint64_t address, hw_shape shape, digest *value) {
    const hw_target *target = inquiry->target;
    for (uint64_t at = shape.pointers_at + shape.pointer_count * sizeof(uint64_t);
         at + sizeof(uint64_t) <= shape.size; at += sizeof(uint64_t)) {
        uint64_t word = hw_image_word(&target->image, address + at);
        const hw_space *space = target->heap.spaces.at;
        mix(word - space->start < space->size ? &value->addresses : &value->hash, word);
    }
}

static void note_slice(const hw_inquiry *inquiry, uint64_t address, const hw_cached_type *type,
                       digest *value) {
    hw_target *target = inquiry->target;
    value->slice =
        (hw_slice){.buffer = hw_heap_canonical(
                       &target->heap, hw_image_word(&target->image, address + type->shape.pointers_at))};
    inquiry->advisor->read_slices(target->runtime, address, type->type, hw_target_names(target, type->id),
                                  &value->slice, 1);
}

/* Sets `bytes` to 0 for anything but a small, immutable, evaluated value. */
static hw_error *digest_value(const hw_inquiry *inquiry, uint32_t head, hw_u64s *pending, digest *value) {
    const hw_marks *marks = &inquiry->target->marks;
    digest sum = *value = (digest){0};
    pending->count = 0;
    HW_TRY(HW_APPEND(pending, hw_tree_place(inquiry->tree, head)));
    for (unsigned objects = 0; pending->count; objects++) {
        uint64_t place = pending->at[--pending->count], address = hw_heap_address(marks->heap, place);
        const hw_cached_type *type = hw_read_object(inquiry->reader, place);
        hw_role role = type ? type->type->role : HW_ROLE_INTERNAL;
        hw_purpose purpose = hw_purpose_of(inquiry, type ? type->id : HW_NONE);
        if (objects + pending->count >= MOST_OBJECTS || purpose == HW_MUTABLE_BYTES ||
            (role == HW_ROLE_BYTES ? !digest_bytes(inquiry, address, &sum)
                                   : role != HW_ROLE_DATA && role != HW_ROLE_INDIRECTION))
            return NULL;
        sum.bytes += inquiry->reader->scan.size;
        if (role == HW_ROLE_DATA) {
            mix(&sum.hash, type->key);
            digest_words(inquiry, address, type->shape, &sum);
        }
        if (purpose == HW_SLICE)
            note_slice(inquiry, address, type, &sum);
        hw_pointer_cursor each = hw_pointers_of(inquiry->reader);
        for (uint64_t pointer; hw_next_pointer(&each, &pointer);) {
            uint64_t next = hw_heap_place(marks->heap, pointer);
            bool is_live = hw_is_live(marks, next), is_own = is_live && !hw_bit(marks->shared, next);
            sum.shares |= is_live && !is_own;
            if (is_own)
                HW_TRY(HW_APPEND(pending, next));
            else
                mix(&sum.hash, hw_heap_canonical(marks->heap, pointer));
        }
    }
    *value = sum;
    /* Where a value points into its own buffer says nothing; where it points into a shared one does. */
    mix(&value->hash, sum.shares ? sum.addresses : 0);
    return NULL;
}

/* The groups of one type that one field of one type holds. */
typedef struct population {
    uint64_t heads, bytes;
    uint32_t largest;
} population;

typedef struct search {
    HW_ARRAY(population) populations;
    uint32_t *of_group; /* 0 is the population of all that is no value */
    hw_map index;
    hw_u64s samples;
} search;

static void release_search(search *self) {
    free(self->populations.at);
    free(self->of_group);
    hw_map_clear(&self->index);
    free(self->samples.at);
}

static hw_error *find_populations(const hw_inquiry *inquiry, search *self) {
    if (!(self->of_group = calloc(inquiry->group_count, sizeof *self->of_group)))
        return HW_NO_MEMORY;
    HW_TRY(HW_APPEND(&self->populations, (population){0}));
    for (uint32_t id = 1; id < inquiry->group_count; id++) {
        const hw_group *group = hw_group_at(inquiry, id);
        hw_role role = hw_role_of_group(inquiry, id);
        uint64_t bytes = (role == HW_ROLE_DATA || role == HW_ROLE_BYTES) ? hw_open_bytes(inquiry, id) : 0;
        if (!bytes || inquiry->of[id].retained_objects > MOST_OBJECTS * group->heads)
            continue;
        /* Only what wraps a buffer says whether it is a value. */
        hw_purpose above = hw_purpose_of(inquiry, hw_group_at(inquiry, group->parent)->type);
        if (above == HW_MUTABLE_BYTES || above == HW_BUFFER_OWNER)
            continue;
        uint64_t key =
            (uint64_t)hw_group_at(inquiry, group->parent)->type << 32 | group->type << 8 | group->slot;
        uint64_t index = self->populations.count;
        if (!hw_map_get(&self->index, key, &index)) {
            HW_TRY(hw_map_put(&self->index, key, index));
            HW_TRY(HW_APPEND(&self->populations, (population){.largest = id}));
        }
        population *its = &self->populations.at[self->of_group[id] = (uint32_t)index];
        its->heads += group->heads;
        its->bytes += bytes;
        its->largest = bytes > inquiry->of[its->largest].open ? id : its->largest;
    }
    return NULL;
}

static bool is_candidate(const hw_inquiry *inquiry, const population *values) {
    return values->heads >= FEWEST_VALUES && values->bytes >= SMALLEST_VALUE * values->heads &&
           hw_matters(inquiry, values->bytes, SHARE);
}

/* Fewer of large values, whose objects are taken to be of the smallest size. */
static uint64_t second_look(const population *values) {
    uint64_t objects = values->bytes / values->heads / SMALLEST_VALUE;
    return hw_min(SECOND_LOOK, hw_max(OBJECTS_PER_LOOK / objects, FIRST_LOOK / 8));
}

typedef struct comparison {
    uint64_t values, distinct, repeated_bytes;
} comparison;

/* Takes one sample in `step`. */
static hw_error *compare_values(const hw_inquiry *inquiry, const search *self, uint32_t index, size_t step,
                                comparison *result) {
    HW_SCOPED_MAP hw_map seen = {0};
    HW_SCOPED_ARRAY hw_u64s pending = {0};
    *result = (comparison){0};
    HW_EACH(sample, &self->samples) {
        digest value;
        if (self->of_group[inquiry->groups->cohorts.at[*sample >> 32].group] != index ||
            hw_hash(hw_hash(*sample)) % step)
            continue;
        HW_TRY(digest_value(inquiry, (uint32_t)*sample, &pending, &value));
        bool is_repeat = value.bytes && hw_map_get(&seen, value.hash, NULL);
        HW_TRY(hw_map_put(&seen, value.hash, 0));
        result->values++;
        result->distinct += !is_repeat;
        result->repeated_bytes += is_repeat ? value.bytes : 0;
    }
    return NULL;
}

static hw_error *report(hw_inquiry *inquiry, const population *values, const comparison *found,
                        uint64_t bytes) {
    hw_trail trail;
    HW_TRY(hw_trail_to_group(inquiry, values->largest, &trail));
    bool is_estimate = found->values < values->heads;
    const char *among =
        is_estimate ? hw_arena_format(inquiry->arena, "a sample of %s", hw_count_text(found->values).text)
                    : "them";
    HW_TRY(hw_report(
        inquiry, HW_EQUAL_VALUES, bytes, &trail,
        hw_arena_format(inquiry->arena, "%s holds %s, with only %s distinct among %s", trail.holder,
                        hw_count_of(inquiry, hw_group_at(inquiry, values->largest)->type, values->heads),
                        hw_count_text(found->distinct).text, among)));
    hw_last_finding(inquiry)->is_estimate = is_estimate;
    return NULL;
}

static hw_error *examine(hw_inquiry *inquiry, const search *self, uint32_t index) {
    const population *values = &self->populations.at[index];
    HW_SCOPED_ARRAY hw_suspects suspects = {0};
    for (uint32_t id = 1; id < inquiry->group_count; id++)
        if (self->of_group[id] == index)
            HW_TRY(hw_suspect(inquiry, &suspects, id));
    if (!hw_matters(inquiry, suspects.bytes, SHARE))
        return NULL;
    size_t step = hw_min(second_look(values), values->heads) / FIRST_LOOK + 1;
    comparison found;
    HW_TRY(compare_values(inquiry, self, index, step, &found));
    if (found.values - found.distinct <= found.values / FIRST_REPEATS_PART)
        return NULL;
    if (step > 1)
        HW_TRY(compare_values(inquiry, self, index, 1, &found));
    uint64_t bytes = hw_min(suspects.bytes, (uint64_t)((__uint128_t)found.repeated_bytes * values->heads /
                                                       hw_max(found.values, 1)));
    if (2 * found.distinct > found.values || !hw_matters(inquiry, bytes, SHARE))
        return NULL;
    hw_claim_suspects(inquiry, &suspects);
    return report(inquiry, values, &found, bytes);
}

hw_error *hw_find_duplicates(hw_inquiry *inquiry) {
    /* Blanks are all alike. */
    if (inquiry->target->image.redacted)
        return NULL;
    const hw_groups *groups = inquiry->groups;
    HW_SCOPED(release_search) search self = {0};
    HW_TRY(find_populations(inquiry, &self));
    HW_SCOPED_MEMORY float *chances = calloc(groups->cohorts.count + 1, sizeof *chances);
    if (!chances)
        return HW_NO_MEMORY;
    HW_EACH(cohort, &groups->cohorts) {
        const population *values = &self.populations.at[self.of_group[cohort->group]];
        if (cohort->is_head && is_candidate(inquiry, values))
            chances[cohort - groups->cohorts.at] = (float)second_look(values) / (float)values->heads;
    }
    HW_TRY(hw_sample_cohorts(inquiry, chances, &self.samples));
    for (uint32_t index = 1; index < self.populations.count; index++)
        if (is_candidate(inquiry, &self.populations.at[index]))
            HW_TRY(examine(inquiry, &self, index));
    return NULL;
}
