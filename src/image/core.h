/* An ELF core as an image: the kernel's, gcore's, or a snapshot. */
#ifndef HW_IMAGE_CORE_H
#define HW_IMAGE_CORE_H

#include "image/files.h"
#include "image/input.h"

typedef struct hw_core {
    hw_input input;
    uint64_t full_size; /* by its headers; more than the input has if it is truncated */
} hw_core;

/* Fills an empty image, which outlives the core. Close the core whether or not this fails. */
hw_error *hw_core_open(const char *path, hw_work *work, const hw_options *options, hw_image *image,
                       hw_core *core);
void hw_core_close(hw_core *core);

/* Makes one segment of `window`, with zeros where the core has nothing. Little or nothing is copied. */
hw_error *hw_core_join(const hw_core *core, hw_image *image, hw_range window);

#endif
