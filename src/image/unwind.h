/* Native stack frames, by each module's .eh_frame. */
#ifndef HW_IMAGE_UNWIND_H
#define HW_IMAGE_UNWIND_H

#include "image/image.h"

/* Replaces a frame's registers with its caller's. False, leaving them as they are, where no unwind table
 * covers the code or the stack ends. `innermost` says that the program counter is no return address. */
bool hw_unwind_step(const hw_image *image, hw_registers *registers, bool innermost);

#endif
