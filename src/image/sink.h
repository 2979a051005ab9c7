/* Where a snapshot, an export or a report goes: a file that appears whole or not at all, or a stream. */
#ifndef HW_IMAGE_SINK_H
#define HW_IMAGE_SINK_H

#include "base/arena.h"
#include "base/work.h"

typedef struct hw_sink {
    const char *name;      /* for messages */
    const char *path;      /* NULL for a stream */
    const char *temporary; /* the file's name while it has one that is not `path` */
    int fd;
    uint64_t size;                   /* written so far */
    struct hw_frame_packer *packers; /* NULL unless it compresses */
    unsigned packer_count, packers_full;
    hw_arena arena;
} hw_sink;

/* Says whether it could be opened, and changes nothing. */
hw_error *hw_sink_check(const char *path);

/* A file is private. "-" is standard output. Close it whether or not this fails. */
hw_error *hw_sink_open(const char *path, bool compress, unsigned jobs, hw_sink *sink);

/* The same for what holds no secrets. A file gets the permissions of the one that it replaces, or else the
 * usual ones, and a terminal will do. */
hw_error *hw_sink_open_public(const char *path, hw_sink *sink);

hw_error *hw_sink_write(hw_sink *sink, const void *bytes, uint64_t size);

/* Until this succeeds, nothing has changed at the path. */
hw_error *hw_sink_commit(hw_sink *sink);
void hw_sink_close(hw_sink *sink);

#endif
