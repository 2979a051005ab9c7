#include "image/process.h"

#include "base/file.h"
#include "image/access.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <time.h>

static int open_entry(const hw_process *process, const char *name) {
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "/proc/%d/%s", hw_process_entry(process), name);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

FILE *hw_process_open_lines(const hw_process *process, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", hw_process_entry(process), name);
    return fopen(path, "re");
}

static hw_error *refusal(const hw_process *process) {
    return hw_explain_refusal(process->pid, hw_process_entry(process), errno);
}

hw_error *hw_process_open(int pid, hw_process *process) {
    *process = (hw_process){.pid = pid, .memory_fd = -1, .page_map_fd = -1};
    HW_TRY(hw_check_traceable(&process->pid, &process->stand_in));
    process->memory_fd = open_entry(process, "mem");
    if (process->memory_fd < 0)
        return refusal(process);
    process->page_map_fd = open_entry(process, "pagemap");

    char byte;
    struct iovec local = {&byte, 1}, nowhere = {NULL, 1};
    process->through_file =
        process_vm_readv(hw_process_entry(process), &local, 1, &nowhere, 1, 0) < 0 && errno != EFAULT;
    return NULL;
}

/* The open file stays with the address space that it was opened on, and is empty once that has gone. */
hw_error *hw_process_check(const hw_process *process) {
    char text[128];
    if (pread(process->memory_fd, text, 1, 0))
        return NULL;
    hw_read_text(text, sizeof text, "/proc/%d/statm", process->pid);
    if (!strtoull(text, NULL, 10))
        return hw_explain_refusal(process->pid, process->pid, ESRCH);
    return hw_fail(HW_ERROR_TARGET, "process %d has ended its program and started another; try again",
                   process->pid);
}

void hw_process_close(hw_process *process) {
    hw_release_fd(&process->memory_fd);
    hw_release_fd(&process->page_map_fd);
}

static ssize_t read_pieces(const hw_process *process, const struct iovec *local, const struct iovec *remote,
                           size_t count) {
    if (!process->through_file)
        return process_vm_readv(hw_process_entry(process), local, count, remote, count, 0);
    ssize_t length = pread(process->memory_fd, local->iov_base, local->iov_len, (off_t)remote->iov_base);
    errno = length ? errno : ESRCH;
    return length ? length : -1;
}

bool hw_process_read(const hw_process *process, uint64_t address, void *out, uint64_t size) {
    struct iovec local = {out, size}, remote = {(void *)address, size};
    return !size || read_pieces(process, &local, &remote, 1) == (ssize_t)size;
}

/* A read ends at the first page that fails, such as a guard, though those after it may be sound. It fails
 * in the same way if our own page cannot be written, as when a file behind it has no room. */
static hw_error *salvage(const hw_process *process, uint8_t *to, hw_range from) {
    for (uint64_t size; from.start < from.end; from.start += size, to += size) {
        uint8_t page[HW_PAGE];
        size = hw_min(from.end - from.start, HW_PAGE - from.start % HW_PAGE);
        if (hw_process_read(process, from.start, to, size))
            continue;
        if (errno != EFAULT && errno != EIO)
            return refusal(process);
        if (hw_process_read(process, from.start, page, size) &&
            !hw_process_read(process, from.start, to, size))
            return hw_fail(HW_ERROR_RESOURCES,
                           "no room for a copy of process %d; set TMPDIR to a folder with more",
                           process->pid);
    }
    return NULL;
}

hw_error *hw_process_gather(const hw_process *process, const struct iovec *local, const struct iovec *remote,
                            size_t count) {
    for (size_t next = 0; next < count;) {
        ssize_t length = read_pieces(process, local + next, remote + next, hw_min(count - next, IOV_MAX));
        if (length < 0 && errno != EFAULT && errno != EIO)
            return refusal(process);
        size_t first = next;
        for (; next < count && length >= (ssize_t)local[next].iov_len; next++)
            length -= (ssize_t)local[next].iov_len;
        if (next > first)
            continue;
        uint64_t start = (uintptr_t)remote[next].iov_base;
        HW_TRY(salvage(process, local[next].iov_base, (hw_range){start, start + remote[next].iov_len}));
        next++;
    }
    return NULL;
}

/* A line break is the one character that the kernel escapes there. */
static char *unescaped(char *path) {
    for (char *at = path; (at = strstr(at, "\\012"));) {
        *at++ = '\n';
        memmove(at, at + 3, strlen(at + 3) + 1);
    }
    return path;
}

static hw_mapping parse_mapping(char *line, hw_arena *arena) {
    hw_mapping mapping = {.start = strtoull(line, &line, 16)};
    mapping.end = strtoull(line + 1, &line, 16);
    mapping.readable = line[1] == 'r';
    mapping.writable = line[2] == 'w';
    mapping.executable = line[3] == 'x';
    mapping.shared = line[4] == 's';
    mapping.file_offset = strtoull(line + 5, &line, 16);
    line += 1 + strcspn(line + 1, " "); /* the device */
    mapping.inode = strtoull(line, &line, 10);
    line += strspn(line, " ");
    line[strcspn(line, "\n")] = '\0';
    mapping.path = *line == '/' ? hw_arena_string(arena, unescaped(line)) : NULL;
    mapping.label = *line == '[' ? hw_arena_escaped(arena, line, strlen(line)) : NULL;
    return mapping;
}

hw_error *hw_process_mappings(const hw_process *process, hw_image *image) {
    HW_SCOPED_FILE FILE *file = hw_process_open_lines(process, "maps");
    if (!file)
        return refusal(process);
    HW_SCOPED_MEMORY char *line = NULL;
    size_t size = 0;
    uint64_t covered = 0;
    image->mappings.count = 0;
    while (getline(&line, &size, file) > 0) {
        /* A running process may change its mappings between two reads. */
        hw_mapping mapping = parse_mapping(line, &image->arena);
        if (mapping.start >= covered)
            HW_TRY(HW_APPEND(&image->mappings, mapping));
        covered = hw_max(covered, mapping.end);
    }
    if (!feof(file))
        return refusal(process);
    if (!image->mappings.count)
        return hw_explain_refusal(process->pid, process->pid, ESRCH);
    return image->arena.failed ? HW_NO_MEMORY : NULL;
}

int hw_process_open_file(const hw_process *process, const hw_mapping *mapping, bool *is_executable) {
    char name[PATH_MAX + 32], executable[PATH_MAX] = "";
    snprintf(name, sizeof name, "/proc/%d/exe", hw_process_entry(process));
    *is_executable =
        readlink(name, executable, sizeof executable - 1) > 0 && !strcmp(executable, mapping->path);
    if (*is_executable)
        return open_entry(process, "exe");

    /* This one needs privilege, but finds deleted files too. */
    snprintf(name, sizeof name, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    int fd = open_entry(process, name);
    if (fd >= 0)
        return fd;

    snprintf(name, sizeof name, "/proc/%d/root%s", hw_process_entry(process), mapping->path);
    fd = hw_open_regular(name);
    struct stat file;
    if (fd >= 0 && !fstat(fd, &file) && file.st_ino == mapping->inode)
        return fd;
    hw_release_fd(&fd);
    return -1;
}

static hw_blob read_entry(const hw_process *process, const char *name, hw_arena *arena) {
    uint8_t bytes[4 * HW_PAGE];
    HW_SCOPED_FD int fd = open_entry(process, name);
    ssize_t size = fd < 0 ? 0 : read(fd, bytes, sizeof bytes);
    const uint8_t *copy = size > 0 ? hw_arena_copy(arena, bytes, (size_t)size, 1) : NULL;
    return (hw_blob){copy, copy ? (uint64_t)size : 0};
}

void hw_process_describe(const hw_process *process, hw_image *image) {
    image->command_line = read_entry(process, "cmdline", &image->arena);
    image->auxiliary = read_entry(process, "auxv", &image->arena);
    image->time = (uint64_t)time(NULL);
}
