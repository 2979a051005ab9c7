#include "image/image.h"

#include "image/module.h"
#include "image/process.h"
#include "image/symbols.h"

void hw_ranges_merge(hw_ranges *ranges) {
    HW_SORT(ranges, hw_compare_keys);
    size_t kept = 0;
    HW_EACH(range, ranges) {
        if (kept && range->start <= ranges->at[kept - 1].end)
            ranges->at[kept - 1].end = hw_max(ranges->at[kept - 1].end, range->end);
        else
            ranges->at[kept++] = *range;
    }
    ranges->count = kept;
}

hw_error *hw_ranges_intersect(const hw_ranges *a, const hw_ranges *b, hw_ranges *both) {
    for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
        hw_range common = {hw_max(a->at[i].start, b->at[j].start), hw_min(a->at[i].end, b->at[j].end)};
        if (common.start < common.end)
            HW_TRY(HW_APPEND(both, common));
        ++*(a->at[i].end == common.end ? &i : &j);
    }
    return NULL;
}

void hw_image_release(hw_image *image) {
    hw_symbols_destroy(image->symbols);
    HW_EACH(module, &image->modules) { hw_module_release(module); }
    HW_EACH(region, &image->storage) { hw_region_release(region); }
    free(image->mappings.at);
    free(image->segments.at);
    free(image->modules.at);
    free(image->threads.at);
    free(image->captured.at);
    free(image->lost.at);
    free(image->resident_pages.at);
    free(image->storage.at);
    hw_arena_release(&image->arena);
    *image = (hw_image){0};
}

bool hw_image_ran_out(const hw_image *image) {
    bool ran_out = image->arena.failed;
    HW_EACH(module, &image->modules) { ran_out |= module->out_of_memory; }
    return ran_out;
}

hw_error *hw_image_add_segment(hw_image *image, hw_segment segment) {
    if (!HW_RESERVE(&image->segments, 1))
        return HW_NO_MEMORY;
    size_t index = HW_COUNT_BELOW(&image->segments, segment.start);
    hw_segment *at = image->segments.at + index;
    memmove(at + 1, at, (image->segments.count++ - index) * sizeof *at);
    *at = segment;
    return NULL;
}

hw_error *hw_image_replace_segments(hw_image *image, const hw_segment *newer, size_t count) {
    HW_SCOPED_ARRAY __typeof__(image->segments) all = {0};
    if (!HW_RESERVE(&all, image->segments.count + 2 * count))
        return HW_NO_MEMORY;
    uint64_t covered = 0;
    for (size_t old = 0, i = 0; i <= count; i++) {
        uint64_t until = i < count ? newer[i].start : UINT64_MAX;
        for (; old < image->segments.count; old++) {
            const hw_segment *older = &image->segments.at[old];
            uint64_t start = hw_max(older->start, covered), end = hw_min(older->end, until);
            if (start < end)
                all.at[all.count++] = (hw_segment){start, end, older->bytes + (start - older->start)};
            if (older->end > until)
                break;
        }
        if (i < count) {
            all.at[all.count++] = newer[i];
            covered = newer[i].end;
        }
    }
    free(image->segments.at);
    image->segments = all;
    all.at = NULL;
    return NULL;
}

hw_error *hw_image_replace_segment(hw_image *image, hw_segment segment) {
    return hw_image_replace_segments(image, &segment, 1);
}

hw_error *hw_image_keep(hw_image *image, hw_region *region) {
    hw_error *error = HW_APPEND(&image->storage, *region);
    if (error)
        hw_region_release(region);
    *region = (hw_region){0};
    return error;
}

/* For sorted elements that begin with a start and an end. */
static void *find(void *elements, size_t count, size_t size, uint64_t address) {
    size_t after = hw_count_below(elements, count, size, address + 1);
    char *element = after ? (char *)elements + (after - 1) * size : NULL;
    return element && address < hw_load64(element + sizeof(uint64_t)) ? element : NULL;
}
#define FIND(array, address) find((array).at, (array).count, sizeof *(array).at, address)

const hw_mapping *hw_mapping_at(const hw_image *image, uint64_t address) {
    return FIND(image->mappings, address);
}
const hw_segment *hw_segment_at(const hw_image *image, uint64_t address) {
    return FIND(image->segments, address);
}
hw_module *hw_module_at(const hw_image *image, uint64_t address) { return FIND(image->modules, address); }

const uint8_t *hw_image_at(const hw_image *image, uint64_t address, uint64_t size) {
    const hw_segment *segment = hw_segment_at(image, address);
    return segment && size <= segment->end - address ? segment->bytes + (address - segment->start) : NULL;
}

bool hw_image_read(const hw_image *image, uint64_t address, void *out, uint64_t size) {
    if (image->process)
        return hw_process_read(image->process, address, out, size);
    while (size) {
        const hw_segment *segment = hw_segment_at(image, address);
        if (!segment)
            return false;
        uint64_t part = hw_min(size, segment->end - address);
        out = mempcpy(out, segment->bytes + (address - segment->start), part);
        address += part;
        size -= part;
    }
    return true;
}

uint64_t hw_auxiliary_value(const hw_image *image, uint64_t type) {
    for (uint64_t at = 0; at + sizeof(Elf64_auxv_t) <= image->auxiliary.size; at += sizeof(Elf64_auxv_t))
        if (hw_load64(image->auxiliary.bytes + at) == type)
            return hw_load64(image->auxiliary.bytes + at + sizeof type);
    return 0;
}

uint64_t hw_image_word(const hw_image *image, uint64_t address) {
    uint64_t word;
    return hw_image_read(image, address, &word, sizeof word) ? word : 0;
}

const char *hw_image_string(const hw_image *image, uint64_t address, size_t limit) {
    const hw_segment *segment = hw_segment_at(image, address);
    if (!segment)
        return NULL;
    const char *text = (const char *)segment->bytes + (address - segment->start);
    return memchr(text, '\0', hw_min(limit, segment->end - address)) ? text : NULL;
}

/* The program counter is at the instruction if the call will be restarted, and else just after it. */
void hw_confirm_system_calls(hw_image *image) {
    const uint32_t call = hw_cpu_of(image)->system_call_instruction;
    HW_EACH(thread, &image->threads) {
        uint32_t code[2];
        if (call && (!hw_image_read(image, thread->registers.value[HW_PC] - sizeof call, code, sizeof code) ||
                     (code[0] != call && code[1] != call)))
            thread->system_call = -1;
    }
}
