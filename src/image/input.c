#include "image/input.h"

#include "base/figures.h"
#include "base/headroom.h"

#include <archive.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define CHUNK HW_MIB

hw_error *hw_spool_open(hw_spool *out) {
    *out = (hw_spool){.fd = -1};
    hw_error *error = hw_open_spool(&out->fd);
    /* A container may have no disk to write to. */
    out->in_memory = error && (out->fd = memfd_create("heapwright", MFD_CLOEXEC)) >= 0;
    if (!out->in_memory)
        return error;
    hw_error_free(error);
    return NULL;
}

static bool is_blank(const uint8_t *bytes, size_t size) {
    return !*bytes && !memcmp(bytes, bytes + 1, size - 1);
}

static hw_error *spool_failed(const char *name) {
    return hw_fail(HW_ERROR_RESOURCES,
                   "no room to unpack %s; set TMPDIR to a folder on a real disk with more room", name);
}

bool hw_spool_append(hw_spool *out, const uint8_t *bytes, size_t size) {
    if (out->in_memory && hw_headroom() < 16 * CHUNK)
        return false;
    for (size_t at = 0; at < size;) {
        size_t end = at;
        while (end < size && !is_blank(bytes + end, hw_min(HW_PAGE, size - end)))
            end = hw_min(end + HW_PAGE, size);
        if (end > at && pwrite(out->fd, bytes + at, end - at, (off_t)(out->size + at)) != (ssize_t)(end - at))
            return false;
        at = end + HW_PAGE;
    }
    out->size += size;
    return true;
}

typedef struct source {
    int fd;
    uint8_t bytes[32 * HW_PAGE];
} source;

/* archive_read_open_fd would do, but that it crashes if memory runs out. */
static ssize_t read_source(struct archive *archive, void *context, const void **bytes) {
    source *from = context;
    ssize_t length = TEMP_FAILURE_RETRY(read(from->fd, from->bytes, sizeof from->bytes));
    if (length < 0)
        archive_set_error(archive, errno, "%s", strerror(errno));
    *bytes = from->bytes;
    return length;
}

static void release_archive(struct archive **archive) { archive_read_free(*archive); }

static const char *complaint(struct archive *archive) {
    return archive_error_string(archive) ? archive_error_string(archive) : "it is damaged";
}

/* Small reads, because a failed one loses what it had got. */
static ssize_t read_chunk(struct archive *archive, uint8_t *chunk, size_t *size) {
    ssize_t length = 0;
    for (*size = 0; *size < CHUNK && (length = archive_read_data(archive, chunk + *size,
                                                                 hw_min(CHUNK - *size, 16 * HW_PAGE))) > 0;)
        *size += (size_t)length;
    return length;
}

static hw_error *unpack(struct archive *archive, hw_input_bound *bound, hw_work *work, hw_input *input) {
    HW_SCOPED_MEMORY uint8_t *chunk = malloc(CHUNK);
    if (!chunk)
        return HW_NO_MEMORY;
    HW_SCOPED_FD __attribute__((unused)) int packed = input->fd;
    hw_spool out;
    hw_error *error = hw_spool_open(&out);
    input->fd = out.fd;
    HW_TRY(error);
    ssize_t status;
    uint64_t most = HW_MAX_UNPACKED;
    do {
        HW_TRY(hw_begin_step(work, "unpacking"));
        size_t size;
        status = read_chunk(archive, chunk, &size);
        if (!out.size && status > 0)
            HW_TRY(bound(&(hw_input){input->name, -1, chunk, size}, &most));
        if (out.size + size > most)
            return hw_fail(HW_ERROR_TARGET, "cannot unpack %s: it goes on past %s, the most that it can hold",
                           input->name, hw_size_text(most).text);
        if (!hw_spool_append(&out, chunk, size))
            return spool_failed(input->name);
    } while (status > 0);
    /* What came before a cut is sound; what came before any other failure may not be. */
    if (status < 0 && !strcasestr(complaint(archive), "truncated") &&
        !strcasestr(complaint(archive), "no progress"))
        return hw_fail(HW_ERROR_TARGET, "cannot unpack %s: %s", input->name, complaint(archive));
    input->size = out.size;
    return ftruncate(out.fd, (off_t)out.size) ? spool_failed(input->name) : NULL;
}

static hw_error *unpack_if_needed(hw_input_bound *bound, hw_work *work, hw_input *input, bool is_mappable) {
    errno = 0;
    HW_SCOPED_MEMORY source *from = malloc(sizeof *from);
    HW_SCOPED(release_archive) struct archive *archive = archive_read_new();
    if (!archive || !from)
        return HW_NO_MEMORY;
    from->fd = input->fd;
    archive_read_set_read_callback(archive, read_source);
    archive_read_set_callback_data(archive, from);
    archive_read_support_filter_zstd(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_lz4(archive);
    archive_read_support_filter_gzip(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    /* It does not check all of its own allocations. */
    if (errno == ENOMEM)
        return HW_NO_MEMORY;
    struct archive_entry *entry;
    int status = archive_read_open1(archive);
    status = status == ARCHIVE_OK ? archive_read_next_header(archive, &entry) : status;
    if (errno == ENOMEM)
        return HW_NO_MEMORY;
    if (status != ARCHIVE_OK)
        return hw_fail(HW_ERROR_TARGET, "cannot read %s: %s", input->name,
                       status == ARCHIVE_EOF ? "it is empty" : complaint(archive));
    return is_mappable && archive_filter_code(archive, 0) == ARCHIVE_FILTER_NONE
               ? NULL
               : unpack(archive, bound, work, input);
}

static bool is_elf(int fd) {
    char magic[SELFMAG];
    return pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

hw_error *hw_input_open(const char *path, hw_input_bound *bound, hw_work *work, hw_image *image,
                        hw_input *input) {
    bool is_standard = !strcmp(path, "-");
    *input = (hw_input){.name = is_standard ? "standard input" : path,
                        .fd = is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                          : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY)};
    struct stat file;
    if (input->fd < 0 || fstat(input->fd, &file))
        return hw_fail(HW_ERROR_TARGET, "cannot open %s: %m", input->name);
    if (!S_ISREG(file.st_mode) && !S_ISFIFO(file.st_mode) && !S_ISSOCK(file.st_mode))
        return hw_fail(HW_ERROR_TARGET, "cannot read %s: it is neither a file nor a pipe", input->name);
    input->size = (uint64_t)file.st_size;
    bool is_mappable = S_ISREG(file.st_mode) && !lseek(input->fd, 0, SEEK_CUR);
    if (!is_mappable || !is_elf(input->fd))
        HW_TRY(unpack_if_needed(bound, work, input, is_mappable));
    return hw_input_map(input, image);
}

hw_error *hw_input_map(hw_input *input, hw_image *image) {
    if (!input->size)
        return hw_fail(HW_ERROR_TARGET, "cannot read %s: it is empty", input->name);
    void *bytes = mmap(NULL, input->size, PROT_READ, MAP_PRIVATE | MAP_NORESERVE, input->fd, 0);
    if (bytes == MAP_FAILED)
        return hw_fail(HW_ERROR_RESOURCES, "cannot map %s: %m", input->name);
    input->bytes = bytes;
    return hw_image_keep(image, &(hw_region){.bytes = bytes, .size = input->size});
}

void hw_input_close(hw_input *input) { hw_release_fd(&input->fd); }
