#include "image/sink.h"

#include "base/bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <zstd.h>

#define FRAME_SIZE (4 * HW_MIB)
#define MAX_WRITE (16 * HW_MIB)

/* Heaps are so regular that higher levels gain little. */
enum { COMPRESSION_LEVEL = 1, MAX_PACKERS = 8 };

/* Each worker packs a zstd frame of its own. libzstd's workers would take signals, and before 1.5.6 it
 * crashes if they cannot be started. */
typedef struct hw_frame_packer {
    ZSTD_CCtx *context;
    uint8_t *plain, *packed;
    size_t plain_size, packed_size;
} packer;

static hw_error *cannot_write(const hw_sink *sink) {
    return hw_fail(HW_ERROR_RESOURCES, "cannot write %s: %m", sink->name);
}

static int make_temporary(hw_sink *sink) {
    char *name = (char *)hw_arena_format(&sink->arena, "%s.XXXXXX.partial", sink->path);
    int fd = sink->arena.failed ? -1 : mkostemps(name, (int)strlen(".partial"), O_CLOEXEC);
    sink->temporary = fd < 0 ? NULL : name;
    return fd;
}

/* Behind /dev/stderr there may be a log, which is to be added to and not replaced. */
static int standard_stream(const char *path, const struct stat *file) {
    struct stat stream;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO && !strncmp(path, "/dev/", strlen("/dev/")); fd++)
        if (!fstat(fd, &stream) && stream.st_dev == file->st_dev && stream.st_ino == file->st_ino)
            return fd;
    return -1;
}

static int open_unnamed(hw_sink *sink, const char *path, mode_t mode) {
    /* A link stays, and its file is replaced. */
    HW_SCOPED_MEMORY char *real = realpath(path, NULL);
    if (!real && errno != ENOENT)
        return -1;
    sink->path = hw_arena_string(&sink->arena, real ? real : path);
    HW_SCOPED_MEMORY char *copy = strdup(sink->path);
    if (!copy || sink->arena.failed)
        return -1;
    /* Only through /proc can an unnamed file be given a name, and some file systems have no such files. */
    if (access("/proc/self/fd", F_OK))
        return make_temporary(sink);
    int fd = open(dirname(copy), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    return fd < 0 && (errno == EOPNOTSUPP || errno == EISDIR) ? make_temporary(sink) : fd;
}

static hw_error *open_path(const char *path, bool is_public, hw_sink *sink) {
    bool is_standard = !strcmp(path, "-");
    *sink = (hw_sink){.name = is_standard ? "standard output" : path};
    struct stat older;
    bool exists = !is_standard && !stat(path, &older);
    int stream = is_standard ? STDOUT_FILENO : exists ? standard_stream(path, &older) : -1;
    if (stream >= 0)
        sink->fd = fcntl(stream, F_DUPFD_CLOEXEC, 0);
    else if (exists && !S_ISREG(older.st_mode))
        sink->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    else if ((sink->fd = open_unnamed(sink, path, is_public ? 0666 : 0600)) >= 0 && is_public && exists)
        fchmod(sink->fd, older.st_mode & 0666);
    return sink->fd < 0 ? cannot_write(sink) : NULL;
}

hw_error *hw_sink_open_public(const char *path, hw_sink *sink) { return open_path(path, true, sink); }

hw_error *hw_sink_open(const char *path, bool compress, unsigned jobs, hw_sink *sink) {
    HW_TRY(open_path(path, false, sink));
    if (isatty(sink->fd))
        return hw_fail(HW_ERROR_USAGE,
                       "%s is a terminal; redirect it, and leave out -t from ssh, docker or kubectl",
                       sink->name);
    if (!compress)
        return NULL;
    unsigned count = (unsigned)hw_min(jobs, MAX_PACKERS);
    sink->packers = HW_NEW(&sink->arena, packer, count);
    while (sink->packers && sink->packer_count < count) {
        packer *each = &sink->packers[sink->packer_count++];
        each->plain = hw_arena_allocate(&sink->arena, FRAME_SIZE, 1);
        each->packed = hw_arena_allocate(&sink->arena, ZSTD_compressBound(FRAME_SIZE), 1);
        sink->arena.failed |= !(each->context = ZSTD_createCCtx());
    }
    return sink->arena.failed ? HW_NO_MEMORY : NULL;
}

hw_error *hw_sink_check(const char *path) {
    /* Opening a named pipe and closing it again would end its reader. */
    struct stat file;
    if (!stat(path, &file) && S_ISFIFO(file.st_mode))
        return NULL;
    HW_SCOPED(hw_sink_close) hw_sink sink;
    return hw_sink_open(path, false, 1, &sink);
}

static hw_error *write_all(hw_sink *sink, const uint8_t *bytes, uint64_t size) {
    for (uint64_t done = 0; done < size;) {
        ssize_t length = write(sink->fd, bytes + done, hw_min(size - done, MAX_WRITE));
        /* The disk then works while we write, instead of after. A pipe refuses, which does no harm. */
        if (length > 0 && (sink->size + done) % MAX_WRITE + (uint64_t)length >= MAX_WRITE)
            sync_file_range(sink->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
        if (length >= 0)
            done += (uint64_t)length;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = sink->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return cannot_write(sink);
    }
    sink->size += size;
    return NULL;
}

static hw_error *pack_frame(void *context, size_t index, unsigned worker) {
    (void)worker;
    packer *own = (packer *)context + index;
    ZSTD_CCtx_setParameter(own->context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    /* One flipped bit can spoil every sign that this is a snapshot, whose own sum then goes unchecked. */
    ZSTD_CCtx_setParameter(own->context, ZSTD_c_checksumFlag, 1);
    own->packed_size = ZSTD_compress2(own->context, own->packed, ZSTD_compressBound(FRAME_SIZE), own->plain,
                                      own->plain_size);
    own->plain_size = 0;
    return ZSTD_isError(own->packed_size) ? HW_NO_MEMORY : NULL;
}

static hw_error *write_frames(hw_sink *sink, unsigned count) {
    sink->packers_full = 0;
    HW_TRY(hw_parallel(count, count, pack_frame, sink->packers));
    for (const packer *each = sink->packers; each < sink->packers + count; each++)
        HW_TRY(write_all(sink, each->packed, each->packed_size));
    return NULL;
}

hw_error *hw_sink_write(hw_sink *sink, const void *bytes, uint64_t size) {
    if (!sink->packers)
        return write_all(sink, bytes, size);
    for (uint64_t done = 0, part; done < size; done += part) {
        packer *open = &sink->packers[sink->packers_full];
        part = hw_min(size - done, FRAME_SIZE - open->plain_size);
        memcpy(open->plain + open->plain_size, (const uint8_t *)bytes + done, part);
        open->plain_size += part;
        if (open->plain_size == FRAME_SIZE && ++sink->packers_full == sink->packer_count)
            HW_TRY(write_frames(sink, sink->packer_count));
    }
    return NULL;
}

static bool link_as(const hw_sink *sink, const char *path) {
    char own[32];
    snprintf(own, sizeof own, "/proc/self/fd/%d", sink->fd);
    return !linkat(AT_FDCWD, own, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
}

static hw_error *replace_older(hw_sink *sink) {
    if (!sink->temporary) {
        HW_SCOPED_FD int placeholder = make_temporary(sink);
        if (placeholder < 0 || unlink(sink->temporary) || !link_as(sink, sink->temporary))
            return cannot_write(sink);
    }
    if (rename(sink->temporary, sink->path))
        return cannot_write(sink);
    sink->temporary = NULL;
    return NULL;
}

hw_error *hw_sink_commit(hw_sink *sink) {
    if (sink->packers)
        HW_TRY(write_frames(sink, sink->packers_full + !!sink->packers[sink->packers_full].plain_size));
    if (!sink->path || (!sink->temporary && link_as(sink, sink->path)))
        return NULL;
    /* An older file gives way only to one that is on the disk. NFS says only now if it is full. */
    if (fdatasync(sink->fd))
        return cannot_write(sink);
    /* Ctrl-C waits while the file has its temporary name. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    hw_error *error = replace_older(sink);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

void hw_sink_close(hw_sink *sink) {
    if (sink->temporary)
        unlink(sink->temporary);
    hw_release_fd(&sink->fd);
    for (unsigned i = 0; i < sink->packer_count; i++)
        ZSTD_freeCCtx(sink->packers[i].context);
    hw_arena_release(&sink->arena);
}
