/* Where a live capture's bytes go. Memory is made ready beforehand, so that the pause is spent on
 * copying alone. */
#ifndef HW_IMAGE_COPY_H
#define HW_IMAGE_COPY_H

#include "image/hold.h"
#include "image/live.h"

typedef struct hw_window {
    hw_range range;
    hw_region region;
    uint32_t *ready; /* bytes prepared in each huge page's worth of the region */
} hw_window;

typedef struct hw_copy {
    hw_image *image;
    hw_work *work;
    HW_ARRAY(hw_window) windows;
    hw_region loose; /* what lies in no window or module */
    HW_ARRAY(hw_segment) loose_segments;
} hw_copy;

void hw_copy_release(hw_copy *copy);

/* Gives each module's mappings a segment, from its file where we have that. Writable ones are as the program
 * started, until hw_copy_run. */
hw_error *hw_copy_modules(hw_image *image, hw_work *work);

hw_error *hw_copy_prepare(hw_copy *copy, const hw_plan *plan);

typedef enum hw_readiness { HW_READY, HW_READY_BUT_SLOW, HW_NOT_READY } hw_readiness;

/* Whether the memory that was prepared for an earlier plan serves this one. */
hw_error *hw_copy_readiness(hw_copy *copy, const hw_plan *plan, hw_readiness *readiness);

/* Stops early if the hold breaks. */
hw_error *hw_copy_run(hw_copy *copy, const hw_plan *plan, const hw_hold *hold);

/* Hands the bytes to the image. */
hw_error *hw_copy_finish(hw_copy *copy);

#endif
