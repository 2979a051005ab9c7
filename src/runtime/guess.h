/* Conservative roots: the words that may be pointers, where nothing says which are. */
#ifndef HW_RUNTIME_GUESS_H
#define HW_RUNTIME_GUESS_H

#include "runtime/runtime.h"

/* Receives each word but 0, and the address that holds it: 0 for a register. */
typedef struct hw_guesser {
    hw_error *(*guess)(struct hw_guesser *guesser, uint64_t word, uint64_t at);
} hw_guesser;

typedef enum hw_direction { HW_UPWARD, HW_DOWNWARD } hw_direction;

/* The aligned words that the image holds of a range. */
hw_error *hw_guess_within(const hw_image *image, hw_range range, hw_direction direction, hw_guesser *guesser);

hw_error *hw_guess_in_registers(const hw_image *image, hw_guesser *guesser);

/* Each OS thread's stack from its outermost frame, then the registers. The answer says what was missing. */
hw_error *hw_guess_in_threads(hw_runtime *runtime, hw_guesser *guesser);

#endif
