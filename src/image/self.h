/* Our own process as an image. Its segments are the memory itself, so what is writable may change. */
#ifndef HW_IMAGE_SELF_H
#define HW_IMAGE_SELF_H

#include "image/process.h"

#include <ucontext.h>

/* Until the image's `process` is cleared, hw_image_read asks the kernel, which makes a wild address harmless.
 * Close `process` whether or not this fails. */
hw_error *hw_self_open(hw_process *process, hw_image *image);

/* Adds the thread that filled `context`. The function that did so must not have returned. */
hw_error *hw_self_add_thread(hw_image *image, int id, const ucontext_t *context);

/* Replaces with copies the modules' data and what is captured, but for the windows: our own work changes the
 * memory around them. */
hw_error *hw_self_freeze(hw_image *image, const hw_ranges *windows);

#endif
