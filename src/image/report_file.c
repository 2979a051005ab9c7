/* A sink behind a stream, for the library's clients. */
#include "image/sink.h"

#include <errno.h>
#include <fcntl.h>

struct hw_file {
    hw_sink sink;
    FILE *stream;
    char path[];
};

void hw_drop_file(hw_file *file) {
    if (!file)
        return;
    hw_release_file(&file->stream);
    hw_sink_close(&file->sink);
    free(file);
}

static void drop_scoped(hw_file **file) { hw_drop_file(*file); }

hw_error *hw_begin_file(const char *path, hw_file **out, FILE **stream) {
    HW_SCOPED(drop_scoped) hw_file *file = calloc(1, sizeof *file + strlen(path) + 1);
    if (!file)
        return HW_NO_MEMORY;
    HW_TRY(hw_sink_open_public(memcpy(file->path, path, strlen(path) + 1), &file->sink));
    int fd = fcntl(file->sink.fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0 || !(file->stream = fdopen(fd, "w"))) {
        hw_error *error = hw_fail(HW_ERROR_RESOURCES, "cannot write %s: %m", file->sink.name);
        hw_release_fd(&fd);
        return error;
    }
    *stream = file->stream;
    *out = HW_TAKE(file);
    return NULL;
}

hw_error *hw_keep_file(hw_file *given) {
    HW_SCOPED(drop_scoped) hw_file *file = given;
    if (!file)
        return NULL;
    errno = EIO; /* for an earlier failure, whose cause is lost */
    bool failed = ferror(file->stream);
    if (fclose(HW_TAKE(file->stream)) || failed)
        return hw_fail(HW_ERROR_RESOURCES, "cannot write %s: %m", file->sink.name);
    return hw_sink_commit(&file->sink);
}
