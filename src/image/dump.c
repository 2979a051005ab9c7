#include "image/dump.h"

#include "base/figures.h"

#include <signal.h>

#define MAX_CORE ((uint64_t)1 << 62)

/* Linux allows a process 65,530 mappings unless told otherwise, and writes three or four notes for a thread.
 */
enum { MAX_SEGMENTS = 1 << 22, MAX_THREADS = 1 << 20, MAX_NOTES = 8 * MAX_THREADS };

/* Segments share bytes only where a snapshot has a page of a library that is mapped more than once. Without a
 * limit, a small file could stand for a heap of any size. */
enum { MAX_SHARING = 4 };

/* gcore puts section headers after the segments. */
#define MAX_TAIL (64 * HW_MIB)

static hw_error *too_many(const hw_input *input, const char *what, uint64_t limit) {
    return hw_fail(HW_ERROR_RESOURCES, "%s has more than %s %s, which is the limit", input->name,
                   hw_count_text(limit).text, what);
}

static hw_error *damaged(const hw_input *input, const char *what) {
    return hw_fail(HW_ERROR_TARGET, "%s is a damaged core: %s", input->name, what);
}

static hw_error *read_header(const hw_input *input, Elf64_Ehdr *header) {
    if (input->size < SELFMAG || memcmp(input->bytes, ELFMAG, SELFMAG) != 0)
        return hw_fail(HW_ERROR_TARGET, "%s is neither a core nor a snapshot", input->name);
    if (input->size < sizeof *header)
        return damaged(input, "it is truncated within its header");
    memcpy(header, input->bytes, sizeof *header);
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        !hw_cpu_for_machine(header->e_machine))
        return hw_fail(HW_ERROR_TARGET,
                       "%s is not from x86-64 or AArch64, the only processors that are supported",
                       input->name);
    if (header->e_type != ET_CORE)
        return hw_fail(HW_ERROR_TARGET,
                       "%s is a program, not a core; give the pid of a process that runs it, or its core",
                       input->name);
    return header->e_phentsize == sizeof(Elf64_Phdr) ? NULL : damaged(input, "its header makes no sense");
}

/* A count too large for the header is in a section header at the very end, which a cut takes first. The
 * program headers end where the notes begin. */
static uint64_t count_parts(const hw_input *input, const Elf64_Ehdr *header) {
    if (header->e_phnum != PN_XNUM)
        return header->e_phnum;
    const uint8_t *section = hw_input_at(input, header->e_shoff, sizeof(Elf64_Shdr));
    const uint8_t *first = hw_input_at(input, header->e_phoff, sizeof(Elf64_Phdr));
    if (section)
        return hw_load32(section + offsetof(Elf64_Shdr, sh_info));
    return first ? (uint32_t)((hw_load64(first + offsetof(Elf64_Phdr, p_offset)) - header->e_phoff) /
                              sizeof(Elf64_Phdr))
                 : PN_XNUM;
}

bool hw_is_range_of_pages(uint64_t start, uint64_t end) {
    return start < end && end <= HW_USER_END && !((start | end) % HW_PAGE);
}

static hw_error *read_part(const hw_input *input, const Elf64_Phdr *part, hw_dump *dump) {
    if (part->p_offset > MAX_CORE || part->p_filesz > MAX_CORE)
        return damaged(input, "a segment lies beyond any file");
    if (part->p_filesz)
        dump->full_size = hw_max(dump->full_size, part->p_offset + part->p_filesz);
    uint64_t present = hw_min(part->p_filesz, input->size - hw_min(input->size, part->p_offset));
    if ((dump->claimed += present) > MAX_SHARING * input->size)
        return damaged(input, "its segments overlap");
    if (part->p_type == PT_NOTE && present) {
        hw_notes notes = {input->bytes + part->p_offset, present};
        for (hw_note note; hw_next_note(&notes, &note) && note.owner_size;) {
            if (dump->notes.count == MAX_NOTES)
                return too_many(input, "notes", MAX_NOTES);
            HW_TRY(HW_APPEND(&dump->notes, note));
        }
    }
    if (part->p_type != PT_LOAD || part->p_vaddr >= HW_USER_END || !part->p_memsz)
        return NULL;
    hw_load load = {part->p_vaddr, part->p_vaddr + part->p_memsz, part->p_offset, part->p_filesz,
                    part->p_flags};
    if (!hw_is_range_of_pages(load.start, load.end) || load.size > part->p_memsz)
        return damaged(input, "a segment makes no sense");
    return HW_APPEND(&dump->loads, load);
}

static hw_error *read_files(const hw_input *input, const hw_note *note, hw_image *image, hw_dump *dump) {
    enum { HEADER = 16, ENTRY = 24 };
    if (note->size < HEADER || hw_load64(note->bytes) > (note->size - HEADER) / ENTRY)
        return damaged(input, "its list of files makes no sense");
    uint64_t count = hw_load64(note->bytes), unit = hw_load64(note->bytes + 8);
    if (dump->files.count + count > MAX_SEGMENTS)
        return too_many(input, "mapped files", MAX_SEGMENTS);
    const char *path = (const char *)note->bytes + HEADER + count * ENTRY,
               *end = (const char *)note->bytes + note->size;
    for (const uint8_t *entry = note->bytes + HEADER; count--; entry += ENTRY, path += strlen(path) + 1) {
        hw_mapping file = {.start = hw_load64(entry),
                           .end = hw_load64(entry + 8),
                           .file_offset = hw_load64(entry + 16) * unit};
        if (!memchr(path, '\0', (size_t)(end - path)) || !hw_is_range_of_pages(file.start, file.end) ||
            file.file_offset % HW_PAGE)
            return damaged(input, "its list of files makes no sense");
        file.path = hw_arena_string(&image->arena, path);
        if (*path == '/')
            HW_TRY(HW_APPEND(&dump->files, file));
    }
    return NULL;
}

static hw_error *read_thread(const hw_note *note, hw_image *image) {
    hw_os_thread thread = {.id = (int)hw_load32(note->bytes + HW_STATUS_THREAD)};
    uint64_t words[HW_KERNEL_REGISTER_WORDS];
    memcpy(words, note->bytes + HW_STATUS_REGISTERS, image->cpu->kernel_words * sizeof *words);
    hw_thread_from_kernel(image->cpu, &thread, words);
    /* gcore writes the signal by which it stopped the process. */
    int signal = hw_load16(note->bytes + HW_STATUS_SIGNAL);
    if (!image->threads.count && signal != SIGSTOP)
        image->signal = signal;
    return HW_APPEND(&image->threads, thread);
}

static hw_error *read_note(const hw_input *input, const hw_note *note, hw_image *image, hw_dump *dump) {
    if (note->type == NT_FILE)
        return read_files(input, note, image, dump);
    if (note->type == NT_PRSTATUS && note->size >= HW_STATUS_SIZE(image->cpu->kernel_words))
        return image->threads.count < MAX_THREADS ? read_thread(note, image)
                                                  : too_many(input, "threads", MAX_THREADS);
    if (note->type == NT_PRPSINFO && note->size >= HW_INFO_SIZE) {
        const char *name = (const char *)note->bytes + HW_INFO_NAME;
        const uint8_t *arguments = note->bytes + HW_INFO_ARGUMENTS;
        image->command_line =
            (hw_blob){arguments, strnlen((const char *)arguments, HW_INFO_SIZE - HW_INFO_ARGUMENTS)};
        image->pid = (int)(hw_load32(note->bytes + HW_INFO_PID) & INT32_MAX);
        image->program =
            hw_arena_escaped(&image->arena, name, strnlen(name, HW_INFO_ARGUMENTS - HW_INFO_NAME));
    }
    if (note->type == NT_AUXV)
        image->auxiliary = (hw_blob){note->bytes, note->size};
    return NULL;
}

hw_error *hw_dump_bound(const hw_input *start, uint64_t *most) {
    Elf64_Ehdr header = {0};
    HW_TRY(read_header(start, &header));
    const uint8_t *parts = header.e_phnum == PN_XNUM
                               ? NULL
                               : hw_input_at(start, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
    if (!parts)
        return NULL;
    uint64_t size = 0;
    for (uint64_t i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr part;
        memcpy(&part, parts + i * sizeof part, sizeof part);
        if (part.p_filesz)
            size = hw_max(size, hw_min(part.p_offset, MAX_CORE) + hw_min(part.p_filesz, MAX_CORE));
    }
    if (size > *most)
        return hw_fail(HW_ERROR_RESOURCES, "%s would unpack to %s, and the limit is %s; unpack it yourself",
                       start->name, hw_size_text(size).text, hw_size_text(*most).text);
    *most = size + MAX_TAIL;
    return NULL;
}

hw_error *hw_dump_read(const hw_input *input, hw_image *image, hw_dump *dump) {
    Elf64_Ehdr header = {0};
    HW_TRY(read_header(input, &header));
    image->cpu = hw_cpu_for_machine(header.e_machine);
    uint64_t count = count_parts(input, &header);
    if (count > MAX_SEGMENTS)
        return too_many(input, "segments", MAX_SEGMENTS);
    const uint8_t *parts = hw_input_at(input, header.e_phoff, count * sizeof(Elf64_Phdr));
    if (!parts)
        return damaged(input, "it is truncated within its list of segments");
    for (uint64_t i = 0; i < count; i++) {
        Elf64_Phdr part;
        memcpy(&part, parts + i * sizeof part, sizeof part);
        HW_TRY(read_part(input, &part, dump));
    }
    HW_EACH(note, &dump->notes) {
        if (hw_note_is(note, "CORE"))
            HW_TRY(read_note(input, note, image, dump));
    }
    dump->program_headers = hw_auxiliary_value(image, AT_PHDR);
    HW_SORT(&dump->loads, hw_compare_keys);
    HW_SORT(&dump->files, hw_compare_keys);
    for (size_t i = 1; i < dump->loads.count; i++)
        if (dump->loads.at[i].start < dump->loads.at[i - 1].end)
            return damaged(input, "its segments overlap");
    for (size_t i = 1; i < dump->files.count; i++)
        if (dump->files.at[i].start < dump->files.at[i - 1].end)
            return damaged(input, "its files overlap");
    return image->arena.failed ? HW_NO_MEMORY : NULL;
}

void hw_dump_release(hw_dump *dump) {
    free(dump->loads.at);
    free(dump->files.at);
    free(dump->notes.at);
}
