#include "base/memory_stream.h"

#include "base/array.h"
#include "base/bytes.h"

#include <errno.h>

typedef struct memory {
    char **bytes;
    size_t *size, capacity, position;
    bool failed;
} memory;

static ssize_t write_bytes(void *cookie, const char *bytes, size_t size) {
    memory *self = cookie;
    size_t end = self->position + size;
    self->failed =
        self->failed || (end >= self->capacity && !hw_array_grow(self->bytes, &self->capacity, end + 1, 1));
    if (self->failed) {
        errno = ENOMEM;
        return 0;
    }
    memcpy(*self->bytes + self->position, bytes, size);
    self->position = end;
    *self->size = hw_max(*self->size, end);
    (*self->bytes)[*self->size] = '\0';
    return (ssize_t)size;
}

static int seek(void *cookie, off64_t *offset, int whence) {
    memory *self = cookie;
    size_t position = (size_t)*offset + (whence == SEEK_SET   ? 0
                                         : whence == SEEK_CUR ? self->position
                                                              : *self->size);
    if (position > *self->size)
        return -1;
    self->position = position;
    *offset = (off64_t)position;
    return 0;
}

static int finish(void *cookie) {
    bool failed = ((memory *)cookie)->failed;
    free(cookie);
    return failed ? EOF : 0;
}

FILE *hw_open_memory_stream(char **bytes, size_t *size) {
    memory *self = malloc(sizeof *self);
    *bytes = calloc(1, 1);
    *size = 0;
    FILE *stream = NULL;
    if (self && *bytes) {
        *self = (memory){.bytes = bytes, .size = size, .capacity = 1};
        stream = fopencookie(self, "w",
                             (cookie_io_functions_t){.write = write_bytes, .seek = seek, .close = finish});
    }
    if (!stream) {
        free(self);
        free(HW_TAKE(*bytes));
    }
    return stream;
}
