/* Large buffers that are kept for the sake of small slices.
 *
 * Every pointer to a buffer is looked at. One that is no slice may need all of it, and then copying the
 * slices would free nothing. */
#include "analysis/leaks/kinds/kinds.h"

enum { SMALLEST_BUFFER = 32 /* places */, SHARE = 10, USED_PART = 4 };

/* A large buffer, or the owner through which slices point to one. */
typedef struct buffer {
    uint64_t place, size;
    uint64_t used, slices;
    const char *slice_name;
    uint32_t slice;       /* the first object that has one */
    uint32_t owned;       /* an owner's buffer; a buffer itself */
    const hw_type *owner; /* NULL for a buffer */
} buffer;

typedef struct usage {
    hw_inquiry *inquiry;
    hw_region storage;
    uint64_t *bits; /* for each place: set for a buffer or an owner */
    uint32_t *before;
    buffer *buffers; /* by rank in the bits */
    size_t count;
    uint64_t bytes; /* of the buffers */
} usage;

static void release_usage(usage *self) {
    hw_region_release(&self->storage);
    free(self->buffers);
}

static uint64_t owned_place(const hw_target *target, uint64_t place, const hw_type *owner) {
    const hw_heap *heap = &target->heap;
    return hw_heap_place(
        heap, hw_image_word(&target->image, hw_heap_address(heap, place) + owner->shape.pointers_at));
}

/* No other object starts within a buffer, so most are ruled out by the marks alone. */
static hw_error *mark_buffers(void *context, hw_chunk chunk) {
    usage *self = context;
    const hw_marks *marks = &self->inquiry->target->marks;
    const uint64_t *marked = marks->marked, words = hw_heap_words(marks);
    uint64_t bytes = 0;
    for (uint64_t word = chunk.places.next_word; word < chunk.places.end_word; word++) {
        __uint128_t ahead =
            ((__uint128_t)(word + 1 < words ? marked[word + 1] : 0) << 64 | marked[word]) >> 1;
        for (unsigned covered = 1; covered < SMALLEST_BUFFER / 2; covered *= 2)
            ahead |= ahead >> covered;
        for (uint64_t rest = marked[word] & ~(uint64_t)ahead, size; rest; rest &= rest - 1) {
            uint64_t place = word * 64 + (uint64_t)__builtin_ctzll(rest);
            const hw_cached_type *type = hw_read_type(chunk.reader, place, &size);
            if (type && type->type->role == HW_ROLE_BYTES &&
                size >> chunk.reader->heap->runtime->granule_shift >= SMALLEST_BUFFER) {
                hw_bit_set(self->bits, place);
                bytes += size;
            }
        }
    }
    __atomic_fetch_add(&self->bytes, bytes, __ATOMIC_RELAXED);
    return NULL;
}

static hw_error *mark_owners(void *context, hw_chunk chunk) {
    usage *self = context;
    const hw_inquiry *inquiry = self->inquiry;
    uint32_t object;
    hw_tree_chunk(inquiry->tree, chunk.index, &object);
    for (uint64_t place; hw_bit_next(&chunk.places, &place); object++) {
        uint32_t type = hw_type_of_object(inquiry, object);
        uint64_t owned = hw_purpose_of(inquiry, type) == HW_BUFFER_OWNER
                             ? owned_place(inquiry->target, place, hw_type_at(inquiry, type))
                             : HW_NOWHERE;
        if (owned < inquiry->target->heap.heap_places && hw_bit(self->bits, owned))
            hw_bit_claim(self->bits, place);
    }
    return NULL;
}

static void describe_buffers(usage *self) {
    const hw_inquiry *inquiry = self->inquiry;
    hw_bit_cursor each = hw_bits_between(self->bits, 0, hw_heap_words(&inquiry->target->marks));
    uint32_t index = 0;
    for (uint64_t place; hw_bit_next(&each, &place); index++) {
        buffer *its = &self->buffers[index];
        *its = (buffer){.place = place, .slice = HW_NONE, .owned = index};
        const hw_cached_type *type = hw_read_type(inquiry->reader, place, &its->size);
        if (!type || type->type->role == HW_ROLE_BYTES)
            continue;
        its->owner = type->type;
        its->owned = hw_bit_rank(self->bits, self->before, owned_place(inquiry->target, place, its->owner));
    }
}

static bool is_well_used(const buffer *each) {
    return __atomic_load_n(&each->used, __ATOMIC_RELAXED) > each->size / USED_PART;
}

static void add_use(buffer *its, const hw_slice *slice, uint32_t object) {
    if (is_well_used(its))
        return;
    __atomic_fetch_add(&its->used, slice->name ? hw_min(slice->length, its->size) : its->size,
                       __ATOMIC_RELAXED);
    __atomic_fetch_add(&its->slices, 1, __ATOMIC_RELAXED);
    __atomic_store_n(&its->slice_name, slice->name, __ATOMIC_RELAXED);
    uint32_t first = __atomic_load_n(&its->slice, __ATOMIC_RELAXED);
    while (object < first && !__atomic_compare_exchange_n(&its->slice, &first, object, true, __ATOMIC_RELAXED,
                                                          __ATOMIC_RELAXED)) {
    }
}

/* The fields of one object that lead to buffers. */
typedef struct fields {
    hw_slice slices[HW_MOST_SLICES];
    buffer *buffers[HW_MOST_SLICES];
    size_t count;
    bool matter;
} fields;

HW_INLINE void add_fields(const usage *self, const hw_lens *lens, hw_span span, fields *found) {
    for (uint64_t i = 0; i < span.count; i++) {
        uint64_t place = hw_lens_place(lens, lens->heap->direct, hw_load64(span.at + i * sizeof place));
        if (HW_LIKELY(place >= lens->places || !hw_bit(self->bits, place)))
            continue;
        const buffer *held = &self->buffers[hw_bit_rank(self->bits, self->before, place)];
        buffer *its = &self->buffers[held->owned];
        hw_slice slice = {.buffer = hw_heap_address(lens->heap, its->place), .owner = held->owner};
        if (found->count == HW_MOST_SLICES) {
            add_use(its, &slice, HW_NONE);
            continue;
        }
        found->matter |= !is_well_used(its);
        found->buffers[found->count] = its;
        found->slices[found->count++] = slice;
    }
}

static hw_error *measure_uses(void *context, hw_chunk chunk) {
    const usage *self = context;
    const hw_inquiry *inquiry = self->inquiry;
    hw_target *target = inquiry->target;
    const hw_lens lens = hw_lens_of(&target->heap);
    fields found;
    uint32_t object;
    hw_tree_chunk(inquiry->tree, chunk.index, &object);
    for (uint64_t place; hw_bit_next(&chunk.places, &place); object++) {
        uint32_t id = hw_type_of_object(inquiry, object);
        const hw_type *type = hw_type_at(inquiry, id);
        if (type->role == HW_ROLE_BYTES || hw_bit(self->bits, place))
            continue;
        found.count = found.matter = false;
        if (type->shape.size && target->heap.direct)
            add_fields(self, &lens,
                       (hw_span){lens.bytes + place * sizeof place + type->shape.pointers_at,
                                 type->shape.pointer_count, 0},
                       &found);
        else if (hw_read_object(chunk.reader, place))
            HW_EACH(span, &chunk.reader->scan.spans) { add_fields(self, &lens, *span, &found); }
        if (!found.matter)
            continue;
        if (type->role == HW_ROLE_DATA)
            inquiry->advisor->read_slices(target->runtime, hw_heap_address(&target->heap, place), type,
                                          hw_purpose_of(inquiry, id) == HW_SLICE ? hw_target_names(target, id)
                                                                                 : NULL,
                                          found.slices, found.count);
        for (size_t i = 0; i < found.count; i++)
            add_use(found.buffers[i], &found.slices[i], object);
    }
    return NULL;
}

/* Leaves no buffers if they are too few to matter. */
static hw_error *measure_usage(usage *self) {
    hw_target *target = self->inquiry->target;
    const hw_marks *marks = &target->marks;
    uint64_t words = hw_heap_words(marks);
    HW_TRY(hw_region_allocate_sparse(&target->work, (words + 1) * (sizeof *self->bits + sizeof *self->before),
                                     words * sizeof *self->bits, &self->storage));
    self->bits = self->storage.bytes;
    self->before = (uint32_t *)(self->bits + words + 1);
    HW_TRY(hw_visit_chunks(marks, mark_buffers, self));
    if (!hw_matters(self->inquiry, self->bytes, SHARE))
        return NULL;
    /* The threads then only read purposes and names. */
    for (uint32_t type = 0; type < marks->by_type.count; type++)
        hw_purpose_of(self->inquiry, marks->by_type.at[type].objects ? type : HW_NONE);
    HW_TRY(hw_visit_chunks(marks, mark_owners, self));
    self->count = hw_bits_index(self->bits, words, self->before);
    if (!(self->buffers = calloc(self->count + 1, sizeof *self->buffers)))
        return HW_NO_MEMORY;
    describe_buffers(self);
    return hw_visit_chunks(marks, measure_uses, self);
}

static uint32_t group_of(const hw_inquiry *inquiry, const buffer *each) {
    return hw_group_of_object(inquiry, hw_tree_number(inquiry->tree, each->place));
}

static hw_error *report(hw_inquiry *inquiry, const buffer *sum, size_t count, const buffer *worst) {
    hw_arena *arena = inquiry->arena;
    hw_trail trail;
    HW_TRY(hw_find_trail(inquiry, worst->slice, true, &trail));
    trail.subject = worst->slice_name;
    uint32_t type = hw_type_of_object(inquiry, worst->slice);
    bool is_unpacked = hw_purpose_of(inquiry, type) != HW_SLICE;
    const char *where =
        is_unpacked ? hw_arena_format(arena, ", unpacked in %s", hw_target_names(inquiry->target, type)->name)
                    : "";
    HW_TRY(hw_report(
        inquiry, HW_SLICES, sum->size - sum->used, &trail,
        hw_arena_format(arena, "%s holds %s %s slice%s of %s in all%s, which keep%s %s buffer%s of %s",
                        trail.holder, hw_count_text(sum->slices).text, trail.subject, hw_plural(sum->slices),
                        hw_size_text(sum->used).text, where, sum->slices == 1 ? "s" : "",
                        hw_count_text(count).text, hw_plural(count), hw_size_text(sum->size).text)));
    hw_last_finding(inquiry)->is_estimate = is_unpacked;
    return NULL;
}

hw_error *hw_find_slices(hw_inquiry *inquiry) {
    /* Redaction blanks the lengths. */
    if (inquiry->target->image.redacted ||
        !hw_matters(inquiry, hw_count_role(inquiry, HW_ROLE_BYTES).bytes, SHARE))
        return NULL;
    HW_SCOPED(release_usage) usage self = {.inquiry = inquiry};
    HW_TRY(measure_usage(&self));
    buffer sum = {0}, worst = {0};
    size_t wasted = 0;
    for (const buffer *each = self.buffers; each < self.buffers + self.count; each++) {
        if (!each->slices || is_well_used(each) || !hw_open_bytes(inquiry, group_of(inquiry, each)))
            continue;
        sum.size += each->size;
        sum.used += each->used;
        sum.slices += each->slices;
        worst = each->size > worst.size ? *each : worst;
        self.buffers[wasted++] = *each;
    }
    if (!hw_matters(inquiry, sum.size - sum.used, SHARE))
        return NULL;
    for (size_t i = 0; i < wasted; i++)
        hw_claim(inquiry, group_of(inquiry, &self.buffers[i]));
    return report(inquiry, &sum, wasted, &worst);
}
