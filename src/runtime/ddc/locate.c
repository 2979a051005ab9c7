/* Finding the runtime's memory. All of this works on a running process too. */
#include "image/symbols.h"
#include "runtime/ddc/names.h"
#include "runtime/native.h"

static const char *const EARLY_NAMES[DDC_GLOBALS] = {
    [DDC_TOP] = "_DDC__heapTop", [DDC_MAX] = "_DDC__heapMax"};
static const char *const NAMES[DDC_GLOBALS] = {
    "ddcHeapBase",        "ddcHeapTop",       "ddcHeapMax",     "ddcHeapBackBase", "ddcHeapBackMax",
    "llvm_gc_root_chain", "ddcInfoFrameRoot", "ddcCRTableBase", "ddcCRTableMax",
};

enum region_field { REGION_TOP = 0, REGION_LIVE = 16, REGION_OBJECTS = 32 };
enum { MOST_REGIONS = 1 << 20 };

/* The collector starts with the newest slots. */
enum { SLOTS_TO_GLANCE_AT = 256 };

/* glibc's malloc keeps a block's size, with these flags, in the word before it. */
enum { CHUNK_ALIGNMENT = 16, CHUNK_FLAGS = 7, CHUNK_IS_MAPPED = 2, CHUNK_SLACK = 48 };
#define FARTHEST_BASE (4096 * HW_MIB) /* from the start of its mapping */

static bool is_in_executable(const hw_image *image, uint64_t address) {
    const hw_module *module = hw_module_at(image, address);
    return module && module->is_executable;
}

/* The root chain is defined in the runtime's library too, and the executable's is the one in use. A map of
 * symbols may list them in either order. */
static uint64_t find_symbol(hw_image *image, const char *name) {
    hw_symbol first, other;
    if (!hw_symbol_named(image, name, &first))
        return 0;
    hw_symbol_cursor cursor = {.skip_libraries = true};
    while (!is_in_executable(image, first.address) && hw_symbol_next(image, &cursor, &other))
        if (!strcmp(other.name, name) && is_in_executable(image, other.address))
            return other.address;
    return first.address;
}

hw_error *hw_ddc_recognise(hw_runtime *runtime, bool *recognised) {
    ddc_runtime *ddc = ddc_of(runtime);
    bool is_early = find_symbol(runtime->image, EARLY_NAMES[DDC_TOP]);
    *recognised = is_early || find_symbol(runtime->image, NAMES[DDC_TOP]);
    const char *const *names = is_early ? EARLY_NAMES : NAMES;
    for (ddc_global global = 0; *recognised && global < DDC_GLOBALS; global++) {
        ddc->globals[global] = names[global] ? find_symbol(runtime->image, names[global]) : 0;
        bool is_needed = global <= DDC_MAX || global == DDC_ROOT_CHAIN;
        if (names[global] && is_needed && !ddc->globals[global])
            return hw_fail(HW_ERROR_TARGET, "%s runs on DDC, but has no symbol %s; give it with --symbols",
                           runtime->image->program, names[global]);
    }
    ddc->layout = is_early ? DDC_043 : ddc->globals[DDC_INFO_FRAMES] ? DDC_2019 : DDC_051;
    runtime->version = is_early ? "0.4.3" : ddc->layout == DDC_051 ? "0.5.1" : "2019";
    return NULL;
}

static bool begins_with_object(const ddc_runtime *ddc, uint64_t base, uint64_t top) {
    return base == top || ddc_word(ddc, base) & DDC_FORMAT_OTHER;
}

static bool is_chunk_for(uint64_t size_word, uint64_t base, uint64_t end) {
    uint64_t spare = (size_word & ~(uint64_t)CHUNK_FLAGS) - DDC_WORD - (end - base);
    return size_word & CHUNK_IS_MAPPED ? base % HW_PAGE == CHUNK_ALIGNMENT && spare < HW_PAGE + CHUNK_SLACK
                                       : spare < CHUNK_SLACK;
}

/* 0 if no word of this page is the header of the heap's block. */
static uint64_t search_page(const ddc_runtime *ddc, uint64_t page, uint64_t top, uint64_t end) {
    uint8_t bytes[HW_PAGE];
    if (!hw_image_read(ddc->base.image, page, bytes, sizeof bytes))
        return 0;
    for (uint64_t base = page + CHUNK_ALIGNMENT; base <= hw_min(top, page + HW_PAGE); base += CHUNK_ALIGNMENT)
        if (is_chunk_for(hw_load64(bytes + (base - DDC_WORD - page)), base, end) &&
            begins_with_object(ddc, base, top))
            return base;
    return 0;
}

/* The heap is one block from malloc, whose end is known. The walk will confirm its start. */
static uint64_t search_for_base(const ddc_runtime *ddc, uint64_t top, uint64_t end) {
    const hw_image *image = ddc->base.image;
    const hw_mapping *mapping = hw_mapping_at(image, top - 1);
    for (; mapping; mapping--) {
        uint64_t base = 0, start = mapping->start;
        for (uint64_t page = start; !base && page < hw_min(hw_min(top, mapping->end), start + FARTHEST_BASE);
             page += HW_PAGE)
            base = search_page(ddc, page, top, end);
        if (base)
            return base;
        /* The kernel may have split the mapping. If not, other allocators start a large block with one. */
        if (mapping == image->mappings.at || mapping[-1].end != start || !mapping[-1].writable ||
            hw_module_at(image, start - 1))
            return begins_with_object(ddc, start, top) ? start : 0;
    }
    return 0;
}

/* Sets the whole front space, and its top. */
static hw_error *find_front(ddc_runtime *ddc, hw_range *front, uint64_t *top) {
    const char *program = ddc->base.image->program;
    *top = ddc_value_of(ddc, DDC_TOP);
    *front = (hw_range){ddc_value_of(ddc, DDC_BASE), ddc_value_of(ddc, DDC_MAX) + (ddc->layout != DDC_043)};
    if (!*top)
        return hw_fail(HW_ERROR_TARGET, "%s has no heap yet, or these are not its symbols", program);
    if (ddc->layout == DDC_043 && !ddc->found_base &&
        !(ddc->found_base = search_for_base(ddc, *top, front->end)))
        return hw_fail(HW_ERROR_TARGET,
                       "cannot find where the heap of %s begins, which DDC 0.4.3 does not record", program);
    if (ddc->layout == DDC_043)
        front->start = ddc->found_base;
    /* A program that ran out of heap may have moved the top past the end. */
    bool is_sane = front->start <= *top && front->start < front->end &&
                   hw_mapping_at(ddc->base.image, front->start) &&
                   hw_mapping_at(ddc->base.image, front->end - 1);
    *top = hw_min(*top, front->end);
    return is_sane
               ? NULL
               : hw_fail(
                     HW_ERROR_TARGET,
                     "the heap bounds of %s make no sense: they are damaged, or these are not its symbols",
                     program);
}

hw_error *hw_ddc_unused_range(ddc_runtime *ddc, hw_range *range) {
    hw_range front;
    HW_TRY(find_front(ddc, &front, &range->start));
    range->end = front.end;
    return NULL;
}

hw_range hw_ddc_back_space(const ddc_runtime *ddc) {
    hw_range back = {ddc_value_of(ddc, DDC_BACK_BASE), ddc_value_of(ddc, DDC_BACK_MAX) + 1};
    bool is_sane = back.start < back.end && hw_mapping_at(ddc->base.image, back.start) &&
                   hw_mapping_at(ddc->base.image, back.end - 1);
    return is_sane ? back : (hw_range){0};
}

static hw_range region_table(const ddc_runtime *ddc) {
    uint64_t start = ddc_value_of(ddc, DDC_REGIONS), size = ddc_value_of(ddc, DDC_REGIONS_MAX) + 1 - start;
    return (hw_range){start, start + (size / DDC_WORD <= MOST_REGIONS ? hw_round_down(size, DDC_WORD) : 0)};
}

/* The front space comes first. */
hw_error *hw_ddc_used_ranges(ddc_runtime *ddc, hw_ranges *ranges) {
    hw_range front, table = region_table(ddc);
    uint64_t top;
    HW_TRY(find_front(ddc, &front, &top));
    HW_TRY(HW_APPEND(ranges, (hw_range){front.start, top}));
    HW_SCOPED_MEMORY uint64_t *regions = calloc((table.end - table.start) / DDC_WORD + 1, DDC_WORD);
    if (!regions)
        return HW_NO_MEMORY;
    if (!hw_image_read(ddc->base.image, table.start, regions, table.end - table.start))
        return NULL;
    for (size_t i = 0; i < (table.end - table.start) / DDC_WORD; i++) {
        if (!regions[i] || !(uint8_t)ddc_word(ddc, regions[i] + REGION_LIVE))
            continue;
        hw_range used = {regions[i] + REGION_OBJECTS, ddc_word(ddc, regions[i] + REGION_TOP)};
        if (used.start < used.end && hw_mapping_at(ddc->base.image, used.end - 1))
            HW_TRY(HW_APPEND(ranges, used));
    }
    return NULL;
}

/* Between collections no root leads to the back space, directly or by forwarding. */
bool hw_ddc_is_collecting(const ddc_runtime *ddc, uint64_t most_slots) {
    hw_range back = hw_ddc_back_space(ddc);
    for (ddc_frame frame = {.next = ddc_value_of(ddc, DDC_ROOT_CHAIN)};
         most_slots-- && hw_ddc_next_frame(ddc, &frame);)
        for (uint64_t slot = 0; slot < frame.slot_count && most_slots; slot++, most_slots--) {
            uint64_t root = ddc_word(ddc, frame.slots + slot * DDC_WORD),
                     header = root ? ddc_word(ddc, root) : 0;
            if (hw_range_has(back, root) || (!(header & DDC_FORMAT_MASK) && hw_range_has(back, header)))
                return true;
        }
    return false;
}

/* A collection ends by exchanging the spaces' bounds, one word at a time. */
static bool is_swapping(const ddc_runtime *ddc) {
    if (!ddc->globals[DDC_BACK_BASE] || !ddc->globals[DDC_BACK_MAX])
        return false;
    uint64_t base = ddc_value_of(ddc, DDC_BASE), top = ddc_value_of(ddc, DDC_TOP),
             max = ddc_value_of(ddc, DDC_MAX), back_base = ddc_value_of(ddc, DDC_BACK_BASE),
             back_max = ddc_value_of(ddc, DDC_BACK_MAX);
    bool are_apart = max < back_base || back_max < base;
    return top && !(base <= top && top <= max + 1 && back_base < back_max && are_apart);
}

hw_moment hw_ddc_moment(hw_runtime *runtime) {
    const ddc_runtime *ddc = ddc_of(runtime);
    if (is_swapping(ddc))
        return (hw_moment){.quality = HW_MOMENT_AWKWARD};
    bool is_collecting = hw_ddc_is_collecting(ddc, SLOTS_TO_GLANCE_AT);
    return (hw_moment){.quality = is_collecting ? HW_MOMENT_COLLECTING : HW_MOMENT_GOOD};
}

static hw_error *plan_range(hw_plan *plan, const hw_image *image, hw_range range) {
    return hw_plan_add(plan, image, range.start, range.end - range.start);
}

static hw_error *plan_window(hw_plan *plan, const hw_image *image, hw_range space) {
    hw_range pages = {hw_round_down(space.start, HW_PAGE), hw_round_up(space.end, HW_PAGE)};
    bool is_in_module = hw_module_at(image, pages.start) || hw_module_at(image, pages.end - 1);
    return space.start == space.end || is_in_module ? NULL : HW_APPEND(&plan->windows, pages);
}

static hw_error *plan_heap(ddc_runtime *ddc, hw_plan *plan) {
    const hw_image *image = ddc->base.image;
    hw_range front, back = hw_ddc_back_space(ddc);
    uint64_t top;
    HW_TRY(find_front(ddc, &front, &top));
    /* Both, so that the windows stay as they are when a collection swaps the spaces. */
    HW_TRY(plan_window(plan, image, front));
    HW_TRY(plan_window(plan, image, back));
    hw_ranges_merge(&plan->windows);
    if (hw_ddc_is_collecting(ddc, SLOTS_TO_GLANCE_AT))
        HW_TRY(plan_range(plan, image, back));

    HW_SCOPED_ARRAY hw_ranges used = {0};
    HW_TRY(hw_ddc_used_ranges(ddc, &used));
    HW_EACH(range, &used) {
        range->start -= range > used.at ? REGION_OBJECTS : 0;
        HW_TRY(plan_range(plan, image, *range));
    }
    if (ddc->layout == DDC_043)
        HW_TRY(hw_plan_add(plan, image, front.start - DDC_WORD, DDC_WORD));
    return plan_range(plan, image, region_table(ddc));
}

hw_error *hw_ddc_plan(hw_runtime *runtime, hw_plan *plan) {
    ddc_runtime *ddc = ddc_of(runtime);
    const hw_image *image = runtime->image;
    HW_TRY(plan_heap(ddc, plan));
    for (ddc_global global = 0; global < DDC_GLOBALS; global++)
        HW_TRY(hw_plan_add(plan, image, ddc->globals[global], DDC_WORD));
    HW_SCOPED_ARRAY hw_ranges frames = {0};
    HW_TRY(hw_ddc_info_frames(ddc, &frames));
    HW_EACH(frame, &frames) { HW_TRY(plan_range(plan, image, *frame)); }
    return hw_plan_native_stacks(image, plan);
}
