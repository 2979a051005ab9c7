/* Native stack frames, by each module's .eh_frame. */
#ifndef HW_IMAGE_UNWIND_H
#define HW_IMAGE_UNWIND_H

#include "base/map.h"
#include "image/image.h"

typedef enum hw_unwound {
    HW_UNWOUND_CALL,
    HW_UNWOUND_SIGNAL, /* to the code that a signal interrupted, which counts as innermost again. Only such
                          a step can lower the stack pointer, so a walk that bounds their number ends. */
    /* After these the registers are as they were. */
    HW_UNWOUND_OUTERMOST,
    HW_UNWOUND_NO_TABLE,
    HW_UNWOUND_MISSING, /* a register or a word that the table needs */
} hw_unwound;

/* Remembers the rules for each place in one image. All zeros is a new one. */
typedef struct hw_unwinder {
    hw_map rules;
} hw_unwinder;

void hw_unwinder_release(hw_unwinder *cache);

/* Replaces a frame's registers with its caller's. `innermost` says that the program counter is no return
 * address. `cache` may be NULL. */
hw_unwound hw_unwind(hw_unwinder *cache, const hw_image *image, hw_registers *registers, bool innermost);

static inline bool hw_unwind_step(const hw_image *image, hw_registers *registers, bool innermost) {
    return hw_unwind(NULL, image, registers, innermost) <= HW_UNWOUND_SIGNAL;
}

/* Where the last unwind table entry at or before `pc` begins; 0 if that is not known. It needs no file. */
uint64_t hw_unwind_entry_before(const hw_image *image, const hw_module *module, uint64_t pc);

/* Where the code that one unwind table entry covers begins; `pc` itself if that is not known. */
uint64_t hw_function_start(const hw_image *image, uint64_t pc);

#endif
