/* The kernel lists every mapping, but leaves out the bytes that a file has. gcore does not even list those
 * mappings, but for its note on files; and it writes its notes last, where a cut takes them. */
#include "image/core.h"

#include "image/dump.h"
#include "image/module.h"
#include "image/snapshot.h"

#include <sys/mman.h>

#define UNNAMED "/(a file that the truncated core no longer names)"

static hw_error *add_dumped_bytes(const hw_input *input, const hw_dump *dump, hw_image *image) {
    HW_EACH(load, &dump->loads) {
        uint64_t size = hw_min(load->size, input->size - hw_min(input->size, load->offset));
        size = size < load->size ? hw_round_down(size, HW_PAGE) : size;
        if (size < load->size)
            HW_TRY(HW_APPEND(&image->lost, (hw_range){load->start + size, load->start + load->size}));
        if (!size)
            continue;
        HW_TRY(HW_APPEND(&image->segments,
                         (hw_segment){load->start, load->start + size, input->bytes + load->offset}));
        HW_TRY(HW_APPEND(&image->captured, (hw_range){load->start, load->start + size}));
    }
    hw_ranges_merge(&image->lost);
    hw_ranges_merge(&image->captured);
    return NULL;
}

/* Without notes, each ELF header that was dumped still tells what its file mapped. */
static hw_error *infer_files(hw_image *image, hw_dump *dump) {
    uint64_t covered = 0;
    HW_EACH(load, &dump->loads) {
        hw_module module = {0};
        hw_headers headers;
        if (load->start < covered || !hw_module_layout(image, load->start, &module) ||
            !hw_read_headers(image, load->start, &headers))
            continue;
        /* The executable lies below its libraries. */
        dump->program_headers = dump->program_headers ? dump->program_headers : load->start;
        for (const Elf64_Phdr *part = headers.at; part < headers.at + headers.count; part++) {
            uint64_t start = module.bias + part->p_vaddr;
            hw_mapping file = {.start = hw_round_down(start, HW_PAGE),
                               .end = hw_round_up(start + part->p_filesz, HW_PAGE),
                               .file_offset = hw_round_down(part->p_offset, HW_PAGE),
                               .path = UNNAMED};
            if (part->p_type != PT_LOAD || file.start < covered || file.end <= file.start)
                continue;
            HW_TRY(HW_APPEND(&dump->files, file));
            covered = file.end;
        }
    }
    return NULL;
}

/* The permissions that the loader gave to a mapping of the file whose header is at `start`. */
static uint32_t loaded_flags(const hw_image *image, uint64_t start, const hw_mapping *mapping) {
    hw_module module = {0};
    hw_headers headers;
    uint32_t flags = PF_R;
    if (!hw_module_layout(image, start, &module) || !hw_read_headers(image, start, &headers))
        return flags;
    for (const Elf64_Phdr *part = headers.at; part < headers.at + headers.count; part++) {
        uint64_t from = module.bias + part->p_vaddr;
        if (part->p_type == PT_LOAD &&
            hw_range_has((hw_range){hw_round_down(from, HW_PAGE), from + part->p_filesz}, mapping->start))
            flags = part->p_flags;
    }
    return flags;
}

/* Cuts the address space wherever a segment or a file begins or ends. */
static hw_error *list_mappings(const hw_dump *dump, hw_image *image) {
    static const hw_load NO_LOAD = {.start = UINT64_MAX, .end = UINT64_MAX};
    static const hw_mapping NO_FILE = {.start = UINT64_MAX, .end = UINT64_MAX};
    uint64_t at = 0, header = 0;
    for (size_t loads = 0, files = 0; loads < dump->loads.count || files < dump->files.count;) {
        const hw_load *load = loads < dump->loads.count ? &dump->loads.at[loads] : &NO_LOAD;
        const hw_mapping *file = files < dump->files.count ? &dump->files.at[files] : &NO_FILE;
        at = hw_max(at, hw_min(load->start, file->start));
        bool in_load = load->start <= at, in_file = file->start <= at;
        hw_mapping mapping = {
            .start = at, .end = hw_min(in_load ? load->end : load->start, in_file ? file->end : file->start)};
        if (in_file) {
            mapping.path = file->path;
            mapping.file_offset = file->file_offset + (at - file->start);
            header = mapping.file_offset || !hw_segment_at(image, at) ? header : at;
        }
        hw_mapping_permit(&mapping, in_load ? load->flags : loaded_flags(image, header, &mapping));
        HW_TRY(HW_APPEND(&image->mappings, mapping));
        at = mapping.end;
        loads += at == load->end;
        files += at == file->end;
    }
    return NULL;
}

static void name_executable(const hw_dump *dump, hw_image *image) {
    hw_module *module =
        dump->program_headers ? hw_module_at(image, dump->program_headers) : image->modules.at;
    if (!module)
        return;
    module->is_executable = true;
    if (strcmp(module->path, UNNAMED) != 0)
        image->program =
            hw_arena_escaped(&image->arena, basename(module->path), strlen(basename(module->path)));
}

static bool is_lost(const hw_image *image, const hw_mapping *mapping) {
    size_t after = HW_COUNT_BELOW(&image->lost, mapping->end);
    return after && image->lost.at[after - 1].end > mapping->start;
}

/* What a core leaves out of a module was never written to: it is as in the file, or zero. */
static hw_error *fill_mapping(hw_image *image, const hw_module *module, const hw_mapping *mapping,
                              hw_segment *view) {
    const hw_segment *dumped = hw_segment_at(image, mapping->start);
    uint64_t size = mapping->end - mapping->start;
    if (!mapping->readable || (dumped && dumped->end >= mapping->end) ||
        (is_lost(image, mapping) && !mapping->executable))
        return NULL;
    if (hw_module_owns(module, mapping) && module->fd >= 0)
        return hw_module_map(image, module, mapping, view);
    if (mapping->path || dumped || mapping->end > module->range.end)
        return NULL;
    void *zeros = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (zeros == MAP_FAILED)
        return HW_NO_MEMORY;
    *view = (hw_segment){mapping->start, mapping->end, zeros};
    return hw_image_keep(image, &(hw_region){.bytes = zeros, .size = size});
}

static hw_error *fill_modules(hw_image *image) {
    HW_SCOPED_ARRAY HW_ARRAY(hw_segment) views = {0};
    HW_EACH(mapping, &image->mappings) {
        const hw_module *module = hw_module_at(image, mapping->start);
        hw_segment view = {0};
        if (module)
            HW_TRY(fill_mapping(image, module, mapping, &view));
        if (view.bytes)
            HW_TRY(HW_APPEND(&views, view));
    }
    return hw_image_replace_segments(image, views.at, views.count);
}

/* One object may lie across two neighbouring mappings. */
static void merge_anonymous_segments(hw_image *image) {
    size_t kept = 0;
    HW_EACH(segment, &image->segments) {
        hw_segment *last = kept ? &image->segments.at[kept - 1] : NULL;
        const hw_mapping *before = hw_mapping_at(image, segment->start - 1),
                         *own = hw_mapping_at(image, segment->start);
        if (last && last->end == segment->start &&
            last->bytes + (last->end - last->start) == segment->bytes && before && own && !before->path &&
            !own->path && before->executable == own->executable)
            last->end = segment->end;
        else
            image->segments.at[kept++] = *segment;
    }
    image->segments.count = kept;
}

static hw_error *complete_from_files(const hw_input *input, hw_dump *dump, const hw_options *options,
                                     hw_image *image) {
    if (!dump->files.count)
        HW_TRY(infer_files(image, dump));
    HW_TRY(list_mappings(dump, image));
    HW_TRY(hw_find_modules(image));
    if (!dump->loads.count || (!dump->notes.count && !image->lost.count && !image->modules.count))
        return hw_fail(HW_ERROR_TARGET, "%s is a damaged core: it lists no memory, or no notes", input->name);
    if (!image->modules.count && !image->lost.count)
        return hw_fail(HW_ERROR_TARGET,
                       "the core of %s has no ELF headers, so nothing says which build ran; set bit 4 of "
                       "/proc/PID/coredump_filter",
                       image->program);
    name_executable(dump, image);
    HW_TRY(hw_find_files(image, options));
    return fill_modules(image);
}

hw_error *hw_core_read(hw_core *core, hw_work *work, const hw_options *options, hw_image *image) {
    HW_SCOPED(hw_dump_release) hw_dump dump = {0};
    HW_TRY(hw_dump_read(&core->input, image, &dump));
    core->full_size = dump.full_size;
    HW_TRY(add_dumped_bytes(&core->input, &dump, image));
    if (!hw_is_snapshot(&core->input, &dump)) {
        HW_TRY(complete_from_files(&core->input, &dump, options, image));
    } else {
        HW_TRY(hw_snapshot_read(&core->input, &dump, work, image));
        if (!image->record.size && (options->executable || options->sysroot))
            HW_TRY(hw_find_files(image, options));
    }
    merge_anonymous_segments(image);
    hw_confirm_system_calls(image);
    return NULL;
}

static bool is_in_core(const hw_input *input, const uint8_t *bytes) {
    return (uintptr_t)bytes - (uintptr_t)input->bytes < input->size;
}

/* Whole pages are mapped from the core where they line up with it, and the rest is copied. */
static bool place(const hw_input *input, uint8_t *to, const uint8_t *from, uint64_t size) {
    uint64_t head = hw_min(size, -(uintptr_t)to % HW_PAGE), pages = hw_round_down(size - head, HW_PAGE);
    if (!pages || !is_in_core(input, from) || ((uintptr_t)to - (uintptr_t)from) % HW_PAGE)
        pages = 0;
    else if (mmap(to + head, pages, PROT_READ, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, input->fd,
                  from + head - input->bytes) == MAP_FAILED)
        return false;
    uint64_t copied[][2] = {{0, head}, {head + pages, size - head - pages}};
    for (size_t i = 0; i < HW_COUNT(copied); i++) {
        uint8_t *start = to + copied[i][0], *page = start - (uintptr_t)start % HW_PAGE;
        if (copied[i][1] && mprotect(page, (size_t)(start - page) + copied[i][1], PROT_READ | PROT_WRITE))
            return false;
        memcpy(start, from + copied[i][0], copied[i][1]);
    }
    return true;
}

hw_error *hw_core_join(const hw_core *core, hw_image *image, hw_range window) {
    uint64_t size = window.end - window.start;
    if (window.end <= window.start || hw_image_at(image, window.start, size))
        return NULL;
    size_t first = HW_COUNT_BELOW(&image->segments, window.start),
           end = HW_COUNT_BELOW(&image->segments, window.end);
    first -= first && image->segments.at[first - 1].end > window.start;
    uint8_t *space =
        mmap(NULL, size + HW_PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (space == MAP_FAILED)
        return hw_fail(HW_ERROR_RESOURCES, "cannot map the heap in %s: %m", core->input.name);
    HW_TRY(hw_image_keep(image, &(hw_region){.bytes = space, .size = size + HW_PAGE}));
    /* gcore's segments do not start on a page of the file, but all are off by the same. */
    if (first < end)
        space +=
            ((uintptr_t)image->segments.at[first].bytes + window.start - image->segments.at[first].start) %
            HW_PAGE;
    for (size_t i = first; i < end; i++) {
        const hw_segment *part = &image->segments.at[i];
        uint64_t from = hw_max(part->start, window.start), to = hw_min(part->end, window.end);
        if (!place(&core->input, space + (from - window.start), part->bytes + (from - part->start),
                   to - from))
            return hw_fail(HW_ERROR_RESOURCES, "cannot map the heap in %s: %m", core->input.name);
    }
    return hw_image_replace_segment(image, (hw_segment){window.start, window.end, space});
}
