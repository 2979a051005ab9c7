/* Looks for a separate debug file where gdb does, and takes it only if it is whole and belongs. */
#include "image/debug.h"

#include "base/file.h"
#include "image/files.h"
#include "image/lookups.h"
#include "image/module.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"

typedef struct search {
    hw_image *image;
    hw_module *module;
    hw_module_lookups *lookups;
    const char *build_id; /* in hexadecimal */
    const char *link;
    GElf_Word checksum;
} search;

bool hw_elf_has_dwarf(Elf *elf) {
    size_t names;
    if (!elf || elf_getshdrstrndx(elf, &names))
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr copy, *header = gelf_getshdr(section, &copy);
        const char *name = header ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (name && header->sh_type != SHT_NOBITS &&
            (!strcmp(name, ".debug_info") || !strcmp(name, ".zdebug_info")))
            return true;
    }
    return false;
}

/* Why the file will not do, or NULL. */
static const char *fault_of(const search *self, Elf *elf, bool is_linked) {
    size_t size, sections;
    const uint8_t *bytes = elf ? (const uint8_t *)elf_rawfile(elf, &size) : NULL;
    if (!bytes || elf_kind(elf) != ELF_K_ELF || elf_getshdrnum(elf, &sections) || !sections)
        return "is damaged";
    const char *id = hw_file_build_id(elf, &self->image->arena);
    if (self->build_id && (!id || strcmp(id, self->build_id) != 0))
        return "belongs to another build";
    if (is_linked && crc32_z(0, bytes, size) != self->checksum)
        return "fails its checksum";
    return NULL;
}

static bool try_open_file(search *self, int fd, const char *path, bool is_linked) {
    if (fd < 0)
        return false;
    Elf *elf = hw_module_open_elf(self->module, fd);
    const char *fault = fault_of(self, elf, is_linked);
    hw_module_note_shortage(self->module);
    if (!fault && !elf_cntl(elf, ELF_C_FDREAD)) {
        self->module->debug_elf = elf;
        return true;
    }
    elf_end(elf);
    hw_arena *arena = &self->image->arena;
    self->lookups->complaint =
        hw_arena_format(arena, "The debug file %s %s, and was passed over.",
                        hw_arena_escaped(arena, path, strlen(path)), fault ? fault : "cannot be read");
    return false;
}

static bool try_path(search *self, const char *path, bool is_linked) {
    HW_SCOPED_FD int fd = hw_open_regular(path);
    return try_open_file(self, fd, path, is_linked);
}

static bool try_beside(search *self, const char *prefix, const char *file, hw_arena *scratch) {
    const char *slash = strrchr(file, '/');
    const char *folder =
        hw_arena_format(scratch, "%s%.*s", prefix, slash ? (int)(slash + 1 - file) : 0, file);
    /* A link may bear the name of the file itself. */
    bool is_itself = !strcmp(slash ? slash + 1 : file, self->link) && !strstr(prefix, DEBUG_FOLDER);
    return (!is_itself && try_path(self, hw_arena_format(scratch, "%s%s", folder, self->link), true)) ||
           try_path(self, hw_arena_format(scratch, "%s.debug/%s", folder, self->link), true);
}

static bool try_root(search *self, const char *root, hw_arena *scratch) {
    const char *folder = hw_arena_format(scratch, "%s" DEBUG_FOLDER, root);
    const char *digits = self->build_id;
    if (digits &&
        try_path(self, hw_arena_format(scratch, "%s/.build-id/%.2s/%s.debug", folder, digits, digits + 2),
                 false))
        return true;
    return self->link && (try_beside(self, root, self->module->path, scratch) ||
                          try_beside(self, folder, self->module->path, scratch));
}

/* The library is loaded only when it is wanted, since it brings in a whole HTTP client. */
static bool try_debuginfod(search *self) {
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers || !self->build_id || !self->module->is_executable)
        return false;
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : NULL;
    int (*find)(void *, const void *, int, char **) =
        library ? dlsym(library, "debuginfod_find_debuginfo") : NULL;
    void (*end)(void *) = library ? dlsym(library, "debuginfod_end") : NULL;
    void *client = begin && find && end ? begin() : NULL;
    if (!client) {
        self->lookups->complaint = "DEBUGINFOD_URLS is set, but libdebuginfod is not installed.";
        return false;
    }
    HW_SCOPED_MEMORY char *path = NULL;
    HW_SCOPED_FD int fd = find(client, self->build_id, 0 /* for hexadecimal */, &path);
    end(client);
    return path && try_open_file(self, fd, path, false);
}

Elf *hw_module_debug_elf(hw_image *image, hw_module *module) {
    search self = {.image = image, .module = module, .lookups = hw_lookups_of(image, module)};
    if (module->debug_elf || image->from_snapshot || !self.lookups || self.lookups->has_sought_debug_file)
        return module->debug_elf;
    self.lookups->has_sought_debug_file = true;
    Elf *elf = hw_module_elf(module);
    if (!elf || hw_elf_has_dwarf(elf))
        return NULL;
    errno = 0;
    self.build_id = hw_file_build_id(elf, &image->arena);
    if (self.build_id && strlen(self.build_id) <= 2)
        self.build_id = NULL;
    self.link = dwelf_elf_gnu_debuglink(elf, &self.checksum);
    hw_module_note_shortage(module);
    if (self.link && strchr(self.link, '/'))
        self.link = NULL;

    HW_SCOPED_ARENA hw_arena scratch = {0};
    if (!(self.link && module->found_at && try_beside(&self, "", module->found_at, &scratch)) &&
        !(image->root && try_root(&self, image->root, &scratch)) && !try_root(&self, "", &scratch))
        try_debuginfod(&self);
    module->out_of_memory |= scratch.failed;
    return module->debug_elf;
}

const char *hw_debug_complaint(hw_image *image, const hw_module *module) {
    const hw_module_lookups *lookups = hw_lookups_of(image, module);
    return lookups ? lookups->complaint : NULL;
}
