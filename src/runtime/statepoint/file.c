/* Opens the stack maps of a file that the user names. */
#include "runtime/statepoint/maps.h"

#include <fcntl.h>
#include <libelf.h>
#include <sys/stat.h>

typedef struct open_file {
    stackmaps maps;
    int fd;
    Elf *elf;
} open_file;

void hw_stackmap_close(hw_stackmap *map) {
    open_file *file = (open_file *)map;
    if (!file)
        return;
    hw_stackmaps_release(&file->maps);
    elf_end(file->elf);
    hw_release_fd(&file->fd);
    free(file);
}

static void close_scoped(open_file **file) { hw_stackmap_close((hw_stackmap *)*file); }

/* A version, then three reserved zeros. */
static bool starts_like_a_table(const uint8_t *bytes, size_t size) {
    return bytes && size >= 4 && bytes[0] && !bytes[1] && !bytes[2] && !bytes[3];
}

/* Nothing marks the byte order, but a function has far fewer than 2^32 records: one half of the first
 * function's count is 0. A table without functions says nothing, and needs no order. */
static bool seems_big_endian(const uint8_t *bytes, size_t size) {
    hw_cursor cursor = hw_cursor_over(bytes, size, HW_LITTLE_ENDIAN);
    hw_cursor_seek(&cursor, STACKMAP_HEADER_BYTES + STACKMAP_FUNCTION_BYTES - sizeof(uint64_t));
    uint32_t first_half = hw_cursor_u32(&cursor);
    return !first_half && hw_cursor_u32(&cursor);
}

static hw_error *read_raw(stackmaps *maps, Elf *elf) {
    size_t size = 0;
    const uint8_t *bytes = (const uint8_t *)elf_rawfile(elf, &size);
    if (bytes && size >= SELFMAG && !memcmp(bytes, ELFMAG, SELFMAG))
        return hw_fail(HW_ERROR_TARGET, "%s is truncated or damaged: its ELF header cannot be read",
                       maps->view.file);
    if (!starts_like_a_table(bytes, size))
        return hw_fail(
            HW_ERROR_TARGET,
            "%s is neither an ELF file nor a stack map section; for Mach-O or COFF, cut the section "
            "out with llvm-objcopy --dump-section",
            maps->view.file);
    maps->view.format = "raw section";
    maps->view.big_endian = seems_big_endian(bytes, size);
    return hw_stackmaps_parse(maps, bytes, size);
}

static hw_error *read_file(open_file *file, const char *path) {
    struct stat status;
    /* Opening a pipe must not wait for its writer. */
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->fd < 0 || fstat(file->fd, &status))
        return hw_fail(HW_ERROR_TARGET, "cannot read %s: %m", path);
    if (!S_ISREG(status.st_mode) || !status.st_size)
        return hw_fail(HW_ERROR_TARGET, "%s is %s", path,
                       S_ISREG(status.st_mode) ? "empty" : "not a regular file");
    elf_version(EV_CURRENT);
    file->elf = elf_begin(file->fd, ELF_C_READ_MMAP, NULL);
    if (!file->elf)
        return hw_fail(HW_ERROR_TARGET, "%s is truncated or damaged: %s", path, elf_errmsg(-1));
    if (elf_kind(file->elf) == ELF_K_AR)
        return hw_fail(HW_ERROR_TARGET, "%s is an archive; extract its objects with ar x", path);
    if (elf_kind(file->elf) != ELF_K_ELF)
        return read_raw(&file->maps, file->elf);
    HW_TRY(hw_stackmaps_from_elf(&file->maps, file->elf));
    if (file->maps.tables.count)
        return NULL;
    return hw_fail(
        HW_ERROR_TARGET,
        "%s has no stack maps; if it should, link it without --gc-sections, which drops .llvm_stackmaps",
        path);
}

hw_error *hw_stackmap_open(const char *path, const char *cpu, hw_stackmap **map) {
    const stackmap_cpu *given = cpu ? hw_stackmap_cpu_named(cpu) : NULL;
    if (cpu && !given)
        return hw_fail(HW_ERROR_USAGE, "unknown CPU '%s'; choose x86-64, aarch64 or riscv", cpu);
    HW_SCOPED(close_scoped) open_file *file = calloc(1, sizeof *file);
    if (!file)
        return HW_NO_MEMORY;
    stackmaps *maps = &file->maps;
    maps->cpu = given;
    maps->view.file = hw_arena_escaped(&maps->arena, path, strlen(path));
    HW_TRY(read_file(file, path));
    if (given && given != maps->cpu)
        return hw_fail(HW_ERROR_USAGE, "%s is not for %s; an ELF file names its own CPU", path, cpu);
    *map = &HW_TAKE(file)->maps.view;
    return NULL;
}
