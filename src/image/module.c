#include "image/module.h"

#include <elfutils/libdw.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { MAX_MODULES = 1 << 14 };

bool hw_read_headers(const hw_image *image, uint64_t start, hw_headers *headers) {
    Elf64_Ehdr header;
    if (!hw_image_read(image, start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_phnum > HW_COUNT(headers->at))
        return false;
    headers->count = header.e_phnum;
    return hw_image_read(image, start + header.e_phoff, headers->at, headers->count * sizeof *headers->at);
}

bool hw_module_layout(const hw_image *image, uint64_t start, hw_module *module) {
    hw_headers headers;
    if (!hw_read_headers(image, start, &headers))
        return false;
    module->range = (hw_range){start, start};
    bool follows_data = false;
    for (const Elf64_Phdr *part = headers.at; part < headers.at + headers.count; part++) {
        if (part->p_type != PT_LOAD)
            continue;
        if (module->range.end == start)
            module->bias = start - hw_round_down(part->p_vaddr, HW_PAGE);
        uint64_t from = module->bias + part->p_vaddr, to = from + part->p_memsz;
        if (from < start || to < from || to > UINT64_MAX / 2 || part->p_filesz > part->p_memsz)
            return false;
        module->range.end = hw_max(module->range.end, hw_round_up(to, HW_PAGE));
        /* patchelf, which Nix and conda use, adds a writable segment before the code or after the data. */
        bool has_zeroed = module->zeroed.end > module->zeroed.start;
        if (part->p_flags & PF_W) {
            module->data =
                (hw_range){follows_data || has_zeroed ? hw_min(module->data.start, from) : from, to};
            if (!has_zeroed || part->p_memsz > part->p_filesz)
                module->zeroed = (hw_range){from + part->p_filesz, to};
        }
        follows_data = part->p_flags & PF_W;
    }
    return module->range.end > start;
}

bool hw_module_owns(const hw_module *module, const hw_mapping *mapping) {
    return mapping->path && hw_range_has(module->range, mapping->start) &&
           !strcmp(mapping->path, module->path);
}

/* A program may map an ELF file as mere data. */
static bool has_code(const hw_image *image, const hw_module *module, const hw_mapping *mapping) {
    for (; mapping < image->mappings.at + image->mappings.count && mapping->start < module->range.end;
         mapping++)
        if (mapping->executable && hw_module_owns(module, mapping))
            return true;
    return false;
}

hw_error *hw_add_module(hw_image *image, hw_module module) {
    if (image->modules.count == MAX_MODULES)
        return hw_fail(HW_ERROR_RESOURCES, "the program has more than %d libraries, which is the limit",
                       MAX_MODULES);
    return HW_APPEND(&image->modules, module);
}

hw_error *hw_find_modules(hw_image *image) {
    uint64_t covered = 0;
    HW_EACH(mapping, &image->mappings) {
        hw_module module = {.path = mapping->path, .fd = -1};
        if (!mapping->path || mapping->file_offset || mapping->shared || !mapping->readable ||
            mapping->start < covered || !hw_module_layout(image, mapping->start, &module) ||
            !has_code(image, &module, mapping))
            continue;
        HW_TRY(hw_add_module(image, module));
        covered = module.range.end;
    }
    return NULL;
}

hw_error *hw_module_map(hw_image *image, const hw_module *module, const hw_mapping *mapping,
                        hw_segment *view) {
    struct stat file;
    if (fstat(module->fd, &file))
        return hw_fail(HW_ERROR_TARGET, "cannot read %s: %m", module->path);
    /* Pages past the end of the file cannot be touched. */
    uint64_t in_file = hw_round_up((uint64_t)file.st_size, HW_PAGE);
    uint64_t size = hw_min(mapping->end - mapping->start, in_file - hw_min(in_file, mapping->file_offset));
    *view = (hw_segment){mapping->start, mapping->start + size, NULL};
    if (!size)
        return NULL;
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, module->fd,
                       (off_t)mapping->file_offset);
    if (bytes == MAP_FAILED)
        return hw_fail(HW_ERROR_RESOURCES, "cannot map %s: %m", module->path);
    view->bytes = bytes;
    return hw_image_keep(image, &(hw_region){.bytes = bytes, .size = size});
}

struct Elf *hw_module_open_elf(hw_module *module, int fd) {
    errno = 0;
    Elf *elf = elf_version(EV_CURRENT) == EV_NONE ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);
    /* libelf copies the section headers on first use, which would be here, there and everywhere. */
    elf64_getshdr(elf_getscn(elf, 1));
    hw_module_note_shortage(module);
    return elf;
}

struct Elf *hw_module_elf(hw_module *module) {
    if (!module->elf && module->fd >= 0)
        module->elf = hw_module_open_elf(module, module->fd);
    return module->elf;
}

void hw_module_release(hw_module *module) {
    dwarf_cfi_end(module->cfi);
    elf_end(module->elf);
    elf_end(module->debug_elf);
    hw_release_fd(&module->fd);
    module->fd = -1;
    module->cfi = NULL;
    module->elf = module->debug_elf = NULL;
    module->saved_file = module->saved_debug_file = (hw_blob){0};
}
