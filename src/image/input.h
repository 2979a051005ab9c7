/* A file, mapped whole. One that is compressed or is a pipe goes to an unnamed, sparse file first. */
#ifndef HW_IMAGE_INPUT_H
#define HW_IMAGE_INPUT_H

#include "image/image.h"

typedef struct hw_input {
    const char *name; /* for messages */
    int fd;
    uint8_t *bytes; /* read-only; they live as long as the image */
    uint64_t size;
} hw_input;

/* Above any core that a machine could write. */
#define HW_MAX_UNPACKED ((uint64_t)2000 * 1000 * 1000 * 1000)

/* Given the start of what is being unpacked, refuses it or lowers the most that it may come to. */
typedef hw_error *hw_input_bound(const hw_input *start, uint64_t *most);

/* "-" is standard input. Of a compressed file that is cut short, this gives the part that is there.
 * Close it whether or not this fails. */
hw_error *hw_input_open(const char *path, hw_input_bound *bound, hw_work *work, hw_image *image,
                        hw_input *input);
void hw_input_close(hw_input *input);

/* For one that has all but its bytes. */
hw_error *hw_input_map(hw_input *input, hw_image *image);

/* An unnamed file: on disk, or failing that in memory. */
typedef struct hw_spool {
    int fd;
    bool in_memory;
    uint64_t size;
} hw_spool;

hw_error *hw_spool_open(hw_spool *out);

/* Pages of zeros become holes, so the file may end short of `size`. False if there is no room. */
bool hw_spool_append(hw_spool *out, const uint8_t *bytes, size_t size);

/* NULL unless the file has all those bytes. */
static inline uint8_t *hw_input_at(const hw_input *input, uint64_t offset, uint64_t size) {
    return offset <= input->size && size <= input->size - offset ? input->bytes + offset : NULL;
}

#endif
