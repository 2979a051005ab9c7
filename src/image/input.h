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

/* "-" is standard input. Of a compressed file that is cut short, this gives the part that is there.
 * Close it whether or not this fails. */
hw_error *hw_input_open(const char *path, hw_work *work, hw_image *image, hw_input *input);
void hw_input_close(hw_input *input);

/* NULL unless the file has all those bytes. */
static inline uint8_t *hw_input_at(const hw_input *input, uint64_t offset, uint64_t size) {
    return offset <= input->size && size <= input->size - offset ? input->bytes + offset : NULL;
}

#endif
