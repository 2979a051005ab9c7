/* Bytes that are kept for the sake of a few among them: buffers behind slices, and pinned blocks. */
#include "analysis/leaks/inquiry.h"

enum { SMALLEST_BUFFER = 256, SHARE = 10, USED_PART = 4 };

typedef struct buffer {
    uint64_t size, used, slices;
    uint32_t object, slice;
} buffer;

typedef struct usage {
    HW_ARRAY(buffer) buffers;
    hw_map index;   /* by object */
    bool *is_slice; /* by type */
} usage;

static void release_usage(usage *self) {
    free(self->buffers.at);
    hw_map_clear(&self->index);
    free(self->is_slice);
}

static bool holds_buffers(const hw_inquiry *inquiry, const hw_cohort *cohort) {
    return hw_type_at(inquiry, hw_label_type(cohort->label))->role == HW_ROLE_BYTES &&
           cohort->amount.bytes >= SMALLEST_BUFFER * cohort->amount.objects;
}

static hw_error *add_slice(const hw_inquiry *inquiry, usage *self, uint32_t object, uint64_t place) {
    hw_target *target = inquiry->target;
    uint32_t type = hw_type_of_object(inquiry, object);
    hw_slice slice = inquiry->advisor->slice(target->runtime, hw_heap_address(&target->heap, place),
                                             hw_type_at(inquiry, type), hw_target_names(target, type));
    uint32_t held = hw_object_at(inquiry, slice.buffer);
    if (held == HW_NONE || !holds_buffers(inquiry, hw_cohort_of(inquiry->groups, held)))
        return NULL;
    uint64_t index = self->buffers.count;
    if (!hw_map_get(&self->index, held, &index)) {
        if (!hw_read_object(inquiry->reader, hw_heap_place(&target->heap, slice.buffer)))
            return HW_NO_MEMORY;
        HW_TRY(hw_map_put(&self->index, held, index));
        HW_TRY(HW_APPEND(&self->buffers,
                         (buffer){.size = inquiry->reader->scan.size, .object = held, .slice = object}));
    }
    buffer *its = &self->buffers.at[index];
    its->used += hw_min(slice.length, its->size);
    its->slices++;
    return NULL;
}

static hw_error *measure_usage(const hw_inquiry *inquiry, usage *self) {
    const hw_marks *marks = &inquiry->target->marks;
    if (!(self->is_slice = calloc(marks->heap->types.count + 1, sizeof *self->is_slice)))
        return HW_NO_MEMORY;
    bool any = false;
    for (uint32_t type = 0; type < marks->by_type.count; type++)
        any |= self->is_slice[type] = marks->by_type.at[type].objects &&
                                      hw_type_at(inquiry, type)->role == HW_ROLE_DATA &&
                                      inquiry->advisor->is_slice(hw_target_names(inquiry->target, type));
    hw_bit_cursor each = hw_bits_between(marks->marked, 0, any ? hw_heap_words(marks) : 0);
    uint32_t object = 0;
    for (uint64_t place; hw_bit_next(&each, &place); object++)
        if (self->is_slice[hw_type_of_object(inquiry, object)])
            HW_TRY(add_slice(inquiry, self, object, place));
    return NULL;
}

static bool is_wasted(const hw_inquiry *inquiry, const buffer *each) {
    return each->size >= SMALLEST_BUFFER && each->used <= each->size / USED_PART &&
           hw_open_bytes(inquiry, hw_group_of_object(inquiry, each->object));
}

hw_error *hw_find_slices(hw_inquiry *inquiry) {
    uint64_t possible = 0;
    HW_EACH(cohort, &inquiry->groups->cohorts) {
        possible += holds_buffers(inquiry, cohort) ? cohort->amount.bytes : 0;
    }
    /* Redaction blanks the lengths. */
    if (inquiry->target->image.redacted || !hw_matters(inquiry, possible, SHARE))
        return NULL;
    HW_SCOPED(release_usage) usage self = {0};
    HW_TRY(measure_usage(inquiry, &self));
    buffer sum = {0}, worst = {0};
    size_t count = 0;
    HW_EACH(each, &self.buffers) {
        if (!is_wasted(inquiry, each))
            continue;
        sum = (buffer){.size = sum.size + each->size,
                       .used = sum.used + each->used,
                       .slices = sum.slices + each->slices};
        worst = each->size > worst.size ? *each : worst;
        self.buffers.at[count++] = *each;
    }
    if (!hw_matters(inquiry, sum.size - sum.used, SHARE))
        return NULL;
    hw_trail trail;
    HW_TRY(hw_find_trail(inquiry, worst.slice, true, &trail));
    for (size_t i = 0; i < count; i++)
        hw_claim(inquiry, hw_group_of_object(inquiry, self.buffers.at[i].object));
    trail.subject = inquiry->advisor->everyday_name(
        hw_target_names(inquiry->target, hw_type_of_object(inquiry, worst.slice)));
    return hw_report(
        inquiry, HW_SLICES, sum.size - sum.used, &trail,
        hw_arena_format(inquiry->arena, "%s holds %s %s slice%s of %s in all, which keep%s %s buffer%s of %s",
                        trail.holder, hw_count_text(sum.slices).text, trail.subject, hw_plural(sum.slices),
                        hw_size_text(sum.used).text, sum.slices == 1 ? "s" : "", hw_count_text(count).text,
                        hw_plural(count), hw_size_text(sum.size).text));
}

static uint32_t first_object_in(const hw_inquiry *inquiry, const hw_parcel *parcel) {
    const hw_marks *marks = &inquiry->target->marks;
    uint64_t place = hw_heap_place(marks->heap, parcel->range.start);
    uint32_t object = place < marks->heap->heap_places ? hw_tree_number(inquiry->tree, place) : HW_NONE;
    return object < inquiry->tree->count ? object : HW_NONE;
}

/* Each block is blamed on its first live object. */
hw_error *hw_find_pinned_fragmentation(hw_inquiry *inquiry) {
    const hw_survey *survey = &inquiry->evidence->survey;
    HW_SCOPED_MEMORY uint64_t *blamed = calloc(inquiry->group_count, sizeof *blamed);
    if (!blamed)
        return HW_NO_MEMORY;
    uint64_t size = 0, live = 0;
    uint32_t culprit = 0, example = 0;
    for (size_t i = 0; i < survey->parcels.count; i++) {
        const hw_parcel *parcel = &survey->parcels.at[i];
        uint64_t its_size = parcel->range.end - parcel->range.start, its_live = survey->contents[i].live;
        uint32_t object = parcel->use == HW_USE_PINNED && its_live && its_live <= its_size / 3
                              ? first_object_in(inquiry, parcel)
                              : HW_NONE;
        if (object == HW_NONE || !hw_open_bytes(inquiry, hw_group_of_object(inquiry, object)))
            continue;
        size += its_size;
        live += its_live;
        uint32_t group = hw_group_of_object(inquiry, object);
        if ((blamed[group] += its_size) >= blamed[culprit]) {
            culprit = group;
            example = object;
        }
    }
    if (!hw_matters(inquiry, size - live, 2 * SHARE))
        return NULL;
    /* The wrappers around the bytes are no holders. */
    for (uint32_t above = example; !(above & HW_ROOTED); above = inquiry->tree->parents[above]) {
        uint32_t type = hw_type_of_object(inquiry, above);
        if (hw_type_at(inquiry, type)->container)
            break;
        if (inquiry->advisor->is_slice(hw_target_names(inquiry->target, type))) {
            example = above;
            break;
        }
    }
    hw_trail trail;
    HW_TRY(hw_find_trail(inquiry, example, true, &trail));
    return hw_report(inquiry, HW_PINNED_BLOCKS, size - live, &trail,
                     hw_arena_format(inquiry->arena,
                                     "%s holds %s of small pinned byte arrays, which keep %s of blocks",
                                     trail.holder, hw_size_text(live).text, hw_size_text(size).text));
}
