#include "runtime/mercury/data.h"

#include <dwarf.h>
#include <elf.h>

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

static uint64_t find_unwind_index(const hw_image *image, const hw_module *module) {
    Elf64_Ehdr header;
    Elf64_Phdr part;
    uint64_t start = module->range.start;
    if (!hw_image_read(image, start, &header, sizeof header))
        return 0;
    for (unsigned i = 0; i < header.e_phnum; i++)
        if (hw_image_read(image, start + header.e_phoff + i * sizeof part, &part, sizeof part) &&
            part.p_type == PT_GNU_EH_FRAME)
            return module->bias + part.p_vaddr;
    return 0;
}

uint64_t hw_mercury_function_start(const hw_image *image, const hw_module *module, uint64_t pc) {
    static const uint8_t USUAL[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    enum { COUNT = 8, TABLE = 12, ENTRY = 8 };
    uint64_t index = find_unwind_index(image, module), found = module->range.start;
    const uint8_t *header = hw_image_at(image, index, TABLE);
    if (!header || memcmp(header, USUAL, sizeof USUAL) != 0)
        return found;
    uint64_t count = hw_load32(header + COUNT);
    const uint8_t *table = hw_image_at(image, index + TABLE, count * ENTRY);
    for (uint64_t low = 0, high = table ? count : 0; low < high;) {
        uint64_t middle = (low + high) / 2;
        uint64_t start = index + (uint64_t)(int32_t)hw_load32(table + middle * ENTRY);
        if (start > pc) {
            high = middle;
        } else {
            found = start;
            low = middle + 1;
        }
    }
    return found;
}
