/* The walk that finds where objects start. */
#include "base/bits.h"
#include "runtime/ddc/objects.h"

#include <inttypes.h>

static size_t space_index(const hw_runtime *runtime, uint64_t address) {
    size_t after = HW_COUNT_BELOW(&runtime->heap, address + 1);
    return after && address < runtime->heap.at[after - 1].end ? after - 1 : SIZE_MAX;
}

static uint64_t granule(const hw_runtime *runtime, size_t index, uint64_t address) {
    return (address - runtime->heap.at[index].start) >> runtime->granule_shift;
}

static uint64_t bitmap_words(const hw_runtime *runtime, size_t index) {
    return hw_bit_words(granule(runtime, index, runtime->heap.at[index].end));
}

static bool is_start_in(const ddc_runtime *ddc, size_t index, uint64_t address) {
    return hw_bit(ddc->spaces[index].starts, granule(&ddc->base, index, address));
}

bool hw_ddc_is_start(const ddc_runtime *ddc, uint64_t address) {
    size_t index = space_index(&ddc->base, address);
    return index != SIZE_MAX && is_start_in(ddc, index, address);
}

uint64_t hw_ddc_canonical(const hw_runtime *runtime, uint64_t address) {
    const ddc_runtime *ddc = ddc_of_const(runtime);
    size_t index = space_index(runtime, address);
    if (index == SIZE_MAX || ddc->spaces[index].is_back || runtime->heap.at[index].end - address < DDC_WORD)
        return address;
    uint64_t word = hw_load64(runtime->heap.at[index].bytes + (address - runtime->heap.at[index].start));
    size_t destination = word & DDC_FORMAT_MASK ? SIZE_MAX : space_index(runtime, word);
    return destination != SIZE_MAX && ddc->spaces[destination].is_back ? word : address;
}

/* Past damage that stopped the walk, a pointer has to be taken at its word. */
bool hw_ddc_object_at(const ddc_runtime *ddc, uint64_t pointer, ddc_object *object) {
    const hw_runtime *runtime = &ddc->base;
    uint64_t address = runtime->forwards ? hw_ddc_canonical(runtime, pointer) : pointer;
    size_t index = space_index(runtime, address);
    return index != SIZE_MAX && !(address % (1U << runtime->granule_shift)) &&
           (address >= ddc->spaces[index].walked || is_start_in(ddc, index, address)) &&
           hw_ddc_decode(ddc->layout, &runtime->heap.at[index], address, object);
}

/* What a collection has moved counts where it now is, so the back space needs no walk of its own. */
static void walk(ddc_runtime *ddc, size_t index) {
    const hw_runtime *runtime = &ddc->base;
    uint64_t at = runtime->heap.at[index].start;
    for (ddc_object object;; at += object.size) {
        uint64_t address =
            runtime->forwards && at < runtime->heap.at[index].end ? hw_ddc_canonical(runtime, at) : at;
        size_t home = address == at ? index : space_index(runtime, address);
        if (!hw_ddc_decode(ddc->layout, &runtime->heap.at[home], address, &object))
            break;
        hw_bit_set(ddc->spaces[home].starts, granule(runtime, home, address));
    }
    ddc->spaces[index].walked = at;
}

/* `missing` becomes the address of the first space that is not whole. */
static hw_error *add_space(hw_runtime *runtime, hw_range range, uint64_t *missing) {
    const hw_segment *segment = hw_segment_at(runtime->image, range.start);
    if (!*missing && (!segment || segment->end < range.end))
        *missing = range.start;
    if (runtime->heap.count && range.start < runtime->heap.at[runtime->heap.count - 1].end)
        return hw_fail(HW_ERROR_TARGET, "the heap spaces of %s overlap, so its runtime's data is damaged",
                       runtime->image->program);
    if (!segment)
        return NULL;
    return HW_APPEND(&runtime->heap, (hw_segment){range.start, hw_min(range.end, segment->end),
                                                  segment->bytes + (range.start - segment->start)});
}

/* An allocation moves the top before it writes the header, so another instant may do better. */
static hw_error *confess_short_walk(ddc_runtime *ddc) {
    hw_runtime *runtime = &ddc->base;
    for (size_t i = 0; i < runtime->heap.count; i++) {
        uint64_t walked = ddc->spaces[i].walked, end = runtime->heap.at[i].end;
        if (walked >= end)
            continue;
        runtime->transient = true;
        return hw_runtime_lacks(runtime, hw_arena_format(&runtime->arena,
                                                         "The object at 0x%" PRIx64
                                                         " is half made or damaged, so the %" PRIu64
                                                         " bytes from there on cannot be listed.",
                                                         walked, end - walked));
    }
    return NULL;
}

hw_error *hw_ddc_open_spaces(ddc_runtime *ddc) {
    hw_runtime *runtime = &ddc->base;
    HW_SCOPED_ARRAY hw_ranges ranges = {0};
    HW_TRY(hw_ddc_used_ranges(ddc, &ranges));
    hw_range back = runtime->forwards ? hw_ddc_back_space(ddc) : (hw_range){0};
    if (back.start < back.end)
        HW_TRY(HW_APPEND(&ranges, back));
    HW_SORT(&ranges, hw_compare_keys);
    uint64_t missing = 0;
    HW_EACH(range, &ranges) {
        if (range->start < range->end)
            HW_TRY(add_space(runtime, *range, &missing));
    }
    if (missing)
        HW_TRY(hw_runtime_lacks(
            runtime,
            hw_arena_format(&runtime->arena, "Part of the heap at 0x%" PRIx64 " is missing.", missing)));

    ddc->spaces = HW_NEW(&runtime->arena, ddc_space, runtime->heap.count);
    for (size_t i = 0; ddc->spaces && i < runtime->heap.count; i++) {
        const hw_segment *space = &runtime->heap.at[i];
        uint64_t words = bitmap_words(runtime, i);
        ddc->spaces[i] =
            (ddc_space){HW_NEW(&runtime->arena, uint64_t, words), space->end, space->start == back.start};
    }
    if (runtime->arena.failed)
        return HW_NO_MEMORY;
    for (size_t i = 0; i < runtime->heap.count; i++)
        if (!ddc->spaces[i].is_back)
            walk(ddc, i);
    /* Exact roots do not depend on the walk, but guesses do. */
    return ddc->layout == DDC_043 ? confess_short_walk(ddc) : NULL;
}

static void mark_referents_below(const ddc_runtime *ddc, uint64_t address, uint64_t *const *held) {
    ddc_object object, referent;
    if (!hw_ddc_object_at(ddc, address, &object))
        return;
    for (uint64_t i = 0; i < object.pointer_count; i++) {
        if (!hw_ddc_object_at(ddc, ddc_pointer(&object, i), &referent) || referent.address >= address)
            continue;
        size_t index = space_index(&ddc->base, referent.address);
        hw_bit_set(held[index], granule(&ddc->base, index, referent.address));
    }
}

/* An object that a higher one points to needs no root of its own, and most are older than their holders. */
hw_error *hw_ddc_list_objects(hw_runtime *runtime, hw_roots *objects) {
    ddc_runtime *ddc = ddc_of(runtime);
    HW_SCOPED_ARENA hw_arena arena = {0};
    uint64_t **held = HW_NEW(&arena, uint64_t *, runtime->heap.count);
    for (size_t i = 0; held && i < runtime->heap.count; i++)
        held[i] = HW_NEW(&arena, uint64_t, bitmap_words(runtime, i));
    if (!held || arena.failed)
        return HW_NO_MEMORY;
    for (size_t i = runtime->heap.count; i--;) {
        const hw_segment *space = &runtime->heap.at[i];
        hw_bit_cursor each = hw_bits_between(ddc->spaces[i].starts, 0, bitmap_words(runtime, i));
        for (uint64_t bit; hw_bit_next(&each, &bit);)
            mark_referents_below(ddc, space->start + (bit << runtime->granule_shift), held);
        each = hw_bits_between(ddc->spaces[i].starts, 0, bitmap_words(runtime, i));
        for (uint64_t bit; hw_bit_next(&each, &bit);)
            if (!hw_bit(held[i], bit))
                HW_TRY(HW_APPEND(objects, (hw_root){.address = space->start + (bit << runtime->granule_shift),
                                                    .kind = HW_ROOT_GIVEN}));
    }
    return ddc->layout == DDC_043 ? NULL : confess_short_walk(ddc);
}
