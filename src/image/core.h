/* An ELF core as an image: the kernel's, gcore's, or a snapshot. */
#ifndef HW_IMAGE_CORE_H
#define HW_IMAGE_CORE_H

#include "image/files.h"
#include "image/input.h"

typedef struct hw_core {
    hw_input input;
    uint64_t full_size; /* by its headers; more than the input has if it is truncated */
} hw_core;

/* Fills the image from the core's input. */
hw_error *hw_core_read(hw_core *core, hw_work *work, const hw_options *options, hw_image *image);

/* Makes one segment of `window`, with zeros where the core has nothing. Little or nothing is copied. */
hw_error *hw_core_join(const hw_core *core, hw_image *image, hw_range window);

#endif
