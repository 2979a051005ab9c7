#include "runtime/mercury/data.h"

#include "image/unwind.h"

#define MAX_DATA (256 * HW_MIB)

hw_error *hw_mercury_read_data(const hw_image *image, const hw_module *module, mercury_data *data) {
    uint64_t start = hw_round_down(module->data.start, HW_PAGE);
    uint64_t size = hw_min(hw_round_up(module->data.end, HW_PAGE) - start, MAX_DATA);
    *data = (mercury_data){calloc(size + 1, 1), size / sizeof(uint64_t), start};
    if (!data->words)
        return HW_NO_MEMORY;
    if (!hw_image_read(image, start, data->words, size))
        for (uint64_t offset = 0; offset < size; offset += HW_PAGE)
            hw_image_read(image, start + offset, (char *)data->words + offset, HW_PAGE);
    return NULL;
}

bool hw_mercury_is_allocated(const hw_image *image, uint64_t address) {
    const hw_mapping *mapping = address && !(address % 8) ? hw_mapping_at(image, address) : NULL;
    return mapping && mapping->writable && !hw_module_at(image, address);
}

hw_segment hw_mercury_constants(const hw_image *image, const hw_module *module, const hw_segment *segment) {
    uint64_t start = hw_max(segment->start, module->range.start),
             end = hw_min(segment->end, module->range.end);
    const hw_mapping *mapping = start < end ? hw_mapping_at(image, start) : NULL;
    /* Some linkers put constants and code together, in the first mapping. */
    if (!mapping || (mapping->executable && start != module->range.start))
        return (hw_segment){0};
    return (hw_segment){start, end, segment->bytes + (start - segment->start)};
}

uint64_t hw_mercury_function_start(const hw_image *image, const hw_module *module, uint64_t pc) {
    return hw_max(hw_unwind_entry_before(image, module, pc), module->range.start);
}
