#include "image/files.h"

#include "base/file.h"
#include "image/input.h"
#include "image/module.h"
#include "image/notes.h"

#include <elfutils/libdwelf.h>
#include <sys/stat.h>

enum { MAX_BUILD_ID = 64 };

bool hw_is_program(const char *path) {
    HW_SCOPED_FD int fd = hw_open_regular(path);
    Elf64_Ehdr header;
    if (fd < 0 || read(fd, &header, sizeof header) != sizeof header)
        return fd < 0 && !access(path, X_OK);
    return !memcmp(header.e_ident, "#!", 2) ||
           (!memcmp(header.e_ident, ELFMAG, SELFMAG) && header.e_type != ET_CORE);
}

static const char *in_hexadecimal(const uint8_t *bytes, size_t size, hw_arena *arena) {
    char text[2 * MAX_BUILD_ID + 1] = "";
    for (size_t i = 0; i < hw_min(size, MAX_BUILD_ID); i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    return size ? hw_arena_string(arena, text) : NULL;
}

const char *hw_file_build_id(struct Elf *elf, hw_arena *arena) {
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    return size > 0 ? in_hexadecimal(bytes, (size_t)size, arena) : NULL;
}

const char *hw_build_id(const hw_image *image, const hw_module *module, hw_arena *arena) {
    hw_headers headers;
    if (!hw_read_headers(image, module->range.start, &headers))
        return NULL;
    for (const Elf64_Phdr *part = headers.at; part < headers.at + headers.count; part++) {
        uint8_t bytes[HW_PAGE];
        size_t size = hw_min(part->p_filesz, sizeof bytes);
        if (part->p_type != PT_NOTE || !hw_image_read(image, module->bias + part->p_vaddr, bytes, size))
            continue;
        hw_note note;
        for (hw_notes notes = {bytes, size}; hw_next_note(&notes, &note);)
            if (hw_note_is(&note, ELF_NOTE_GNU) && note.type == NT_GNU_BUILD_ID)
                return in_hexadecimal(note.bytes, note.size, arena);
    }
    return NULL;
}

/* Without a build id: the image and the file agree on the first page, which holds the layout and the start
 * of the dynamic tables. Stripping changes only the ELF header. */
static bool starts_alike(const hw_image *image, const hw_module *module, Elf *elf) {
    size_t size;
    const char *file = elf_rawfile(elf, &size);
    uint8_t page[HW_PAGE];
    hw_headers headers;
    if (!file || !hw_read_headers(image, module->range.start, &headers) ||
        !hw_image_read(image, module->range.start, page, sizeof page))
        return false;
    const Elf64_Phdr *first = headers.at;
    while (first + 1 < headers.at + headers.count && first->p_type != PT_LOAD)
        first++;
    size_t end = hw_min(first->p_filesz, sizeof page), from = sizeof(Elf64_Ehdr);
    return end > from && size >= end && !memcmp(page + from, file + from, end - from);
}

/* A file of debugging information has the build id, but none of the contents. */
static bool has_contents(const hw_image *image, const hw_module *module, Elf *elf) {
    hw_headers headers;
    size_t size = 0;
    if (!hw_read_headers(image, module->range.start, &headers) || !elf_rawfile(elf, &size))
        return false;
    for (size_t i = 0; i < headers.count; i++) {
        GElf_Phdr part;
        if (headers.at[i].p_type == PT_LOAD &&
            (!gelf_getphdr(elf, (int)i, &part) || part.p_filesz != headers.at[i].p_filesz ||
             part.p_offset != headers.at[i].p_offset || part.p_offset + part.p_filesz > size))
            return false;
    }
    return true;
}

/* NULL if the file is the module's. */
static const char *mismatch(const hw_image *image, const hw_module *module, Elf *elf, hw_arena *arena) {
    if (elf_kind(elf) != ELF_K_ELF)
        return "is not an ELF file";
    const char *wanted = hw_build_id(image, module, arena), *found = hw_file_build_id(elf, arena);
    if (wanted && (!found || strcmp(wanted, found) != 0))
        return hw_arena_format(arena, "is another build (build id %s, not %s)", found ? found : "none",
                               wanted);
    if (!wanted && !starts_alike(image, module, elf))
        return "is another build (its headers differ)";
    return has_contents(image, module, elf) ? NULL : "is cut short, or holds only debugging information";
}

/* Keeps the most telling reason for failing: a wrong file says more than an absent one. */
static bool try_file(hw_image *image, hw_module *module, const char *path) {
    hw_module candidate = {.fd = hw_open_regular(path)};
    bool exists = candidate.fd >= 0 || (errno != ENOENT && errno != ENOTDIR);
    const char *fault = !exists ? "is not there"
                        : candidate.fd < 0
                            ? hw_arena_format(&image->arena, "cannot be opened (%m)")
                            : mismatch(image, module, hw_module_elf(&candidate), &image->arena);
    hw_module_note_shortage(&candidate);
    module->out_of_memory |= candidate.out_of_memory;
    if (fault) {
        hw_module_release(&candidate);
        if (exists || !module->absence)
            module->absence = hw_arena_format(&image->arena, "%s %s",
                                              hw_arena_escaped(&image->arena, path, strlen(path)), fault);
        return false;
    }
    hw_module_release(module);
    module->fd = candidate.fd;
    module->elf = candidate.elf;
    module->found_at = hw_arena_string(&image->arena, path);
    module->absence = NULL;
    return true;
}

const char *hw_without_deleted(const char *path, hw_arena *arena) {
    static const char MARK[] = " (deleted)";
    size_t length = strlen(path), kept = length - hw_min(length, sizeof MARK - 1);
    return strcmp(path + kept, MARK) ? path : hw_arena_format(arena, "%.*s", (int)kept, path);
}

static void search(hw_image *image, hw_module *module, const hw_options *options) {
    hw_arena *arena = &image->arena;
    const char *path = hw_without_deleted(module->path, arena), *name = basename(path);
    if (options->sysroot &&
        (try_file(image, module, hw_arena_format(arena, "%s%s", options->sysroot, path)) ||
         try_file(image, module, hw_arena_format(arena, "%s/%s", options->sysroot, name))))
        return;
    if (try_file(image, module, path) || !options->executable)
        return;
    int folder = (int)(basename(options->executable) - options->executable);
    try_file(image, module, hw_arena_format(arena, "%.*s%s", folder, options->executable, name));
}

hw_error *hw_find_files(hw_image *image, const hw_options *options) {
    struct stat folder;
    if (options->sysroot && (stat(options->sysroot, &folder) || !S_ISDIR(folder.st_mode)))
        return hw_fail(HW_ERROR_USAGE, "the sysroot %s is not a folder", options->sysroot);
    if (options->sysroot)
        image->root = hw_arena_string(&image->arena, options->sysroot);
    HW_EACH(module, &image->modules) {
        if (module->is_executable && options->executable && !try_file(image, module, options->executable))
            return hw_fail(HW_ERROR_TARGET, "wrong executable for %s: %s", image->program, module->absence);
        if (module->fd < 0 && !module->elf)
            search(image, module, options);
    }
    return hw_image_ran_out(image) ? HW_NO_MEMORY : NULL;
}

static hw_error *bound_symbol_map(const hw_input *start, uint64_t *most) {
    *most = UINT32_MAX;
    return memchr(start->bytes, '\0', start->size)
               ? hw_fail(HW_ERROR_TARGET, "%s is not a map of symbols: it is not UTF-8 text", start->name)
               : NULL;
}

hw_error *hw_read_symbol_map(hw_image *image, const char *path) {
    HW_SCOPED(hw_input_close) hw_input input;
    HW_TRY(hw_input_open(path, bound_symbol_map, &(hw_work){.jobs = 1}, image, &input));
    image->symbol_map = (const char *)input.bytes;
    image->symbol_map_size = input.size;
    return NULL;
}
