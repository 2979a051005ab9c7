/* The dynamic loader's list of libraries. We have no use for it, but a debugger that opens a snapshot has. */
#ifndef HW_IMAGE_LOADER_H
#define HW_IMAGE_LOADER_H

#include "image/process.h"

/* Merges the list's pages into `pages`. If `process` is not NULL, first gives the image those it lacks. */
hw_error *hw_keep_library_list(hw_image *image, const hw_process *process, hw_ranges *pages);

#endif
