#include "image/sketch.h"

#include "base/bits.h"
#include "image/dump.h"

static uint64_t heap_page_words(const hw_sketch *sketch) {
    return hw_bit_words((sketch->heap.end - sketch->heap.start) / HW_PAGE);
}

hw_error *hw_sketch_open(hw_sketch *sketch, hw_work *work, hw_range heap, uint64_t expected) {
    sketch->heap = heap;
    sketch->heap_pages = calloc(heap_page_words(sketch), sizeof(uint64_t));
    if (!sketch->heap_pages)
        return HW_NO_MEMORY;
    uint64_t size = heap.end - heap.start;
    HW_TRY(hw_region_allocate_sparse(work, size, expected, &sketch->heap_bytes));
    if (expected > size / 2)
        hw_region_expect_dense(&sketch->heap_bytes, 0, sketch->heap_bytes.size);
    return NULL;
}

void hw_sketch_release(hw_sketch *sketch) {
    hw_region_release(&sketch->heap_bytes);
    free(sketch->heap_pages);
    hw_map_clear(&sketch->pages);
    hw_arena_release(&sketch->arena);
}

static uint8_t *find_page(const hw_sketch *sketch, uint64_t page) {
    uint64_t bytes = 0;
    if (hw_range_has(sketch->heap, page))
        return (uint8_t *)sketch->heap_bytes.bytes + (page - sketch->heap.start);
    hw_map_get(&sketch->pages, page, &bytes);
    return (uint8_t *)bytes;
}

static uint8_t *touch_page(hw_sketch *sketch, uint64_t page) {
    uint8_t *bytes = find_page(sketch, page);
    if (hw_range_has(sketch->heap, page))
        hw_bit_set(sketch->heap_pages, (page - sketch->heap.start) / HW_PAGE);
    if (!bytes && (bytes = hw_arena_allocate(&sketch->arena, HW_PAGE, 1)))
        sketch->arena.failed |= hw_map_put(&sketch->pages, page, (uint64_t)bytes) != NULL;
    return bytes;
}

void hw_sketch_put(hw_sketch *sketch, uint64_t address, const void *bytes, uint64_t size) {
    for (uint64_t done = 0, part; done < size && address + done < HW_USER_END; done += part) {
        uint64_t offset = (address + done) % HW_PAGE;
        uint8_t *page = touch_page(sketch, address + done - offset);
        part = hw_min(size - done, HW_PAGE - offset);
        if (page)
            memcpy(page + offset, (const uint8_t *)bytes + done, part);
    }
}

uint64_t hw_sketch_word(const hw_sketch *sketch, uint64_t address) {
    const uint8_t *page =
        address % sizeof address ? NULL : find_page(sketch, hw_round_down(address, HW_PAGE));
    return page ? hw_load64(page + address % HW_PAGE) : 0;
}

static hw_error *gather_pages(const hw_sketch *sketch, hw_work *work, hw_image *image) {
    for (size_t i = 0; i < sketch->pages.capacity; i++) {
        const hw_map_entry *entry = &sketch->pages.entries[i];
        if (entry->successor)
            HW_TRY(HW_APPEND(&image->captured, (hw_range){entry->key, entry->key + HW_PAGE}));
    }
    hw_ranges_merge(&image->captured);
    hw_region region;
    HW_TRY(hw_region_allocate(work, sketch->pages.count * HW_PAGE, &region));
    uint8_t *bytes = region.bytes;
    HW_TRY(hw_image_keep(image, &region));
    HW_EACH(run, &image->captured) {
        HW_TRY(HW_APPEND(&image->segments, (hw_segment){run->start, run->end, bytes}));
        for (uint64_t page = run->start; page < run->end; page += HW_PAGE)
            bytes = mempcpy(bytes, find_page(sketch, page), HW_PAGE);
    }
    return NULL;
}

hw_error *hw_sketch_finish(hw_sketch *sketch, hw_work *work, hw_image *image) {
    if (sketch->arena.failed)
        return HW_NO_MEMORY;
    HW_TRY(gather_pages(sketch, work, image));
    hw_bit_cursor each = hw_bits_between(sketch->heap_pages, 0, heap_page_words(sketch));
    for (uint64_t page; hw_bit_next(&each, &page);) {
        uint64_t start = sketch->heap.start + page * HW_PAGE;
        HW_TRY(HW_APPEND(&image->captured, (hw_range){start, start + HW_PAGE}));
    }
    hw_ranges_merge(&image->captured);
    HW_TRY(hw_image_add_segment(
        image, (hw_segment){sketch->heap.start, sketch->heap.end, sketch->heap_bytes.bytes}));
    return hw_image_keep(image, &sketch->heap_bytes);
}
