/* Makes an image's memory from scattered bytes. What is not put there is zero, or absent. */
#ifndef HW_IMAGE_SKETCH_H
#define HW_IMAGE_SKETCH_H

#include "base/map.h"
#include "image/image.h"

/* All zeros is an empty one. Failure is sticky, and reported by hw_sketch_finish. */
typedef struct hw_sketch {
    hw_range heap; /* becomes one segment */
    hw_region heap_bytes;
    uint64_t *heap_pages; /* a bit for each that was written */
    hw_map pages;         /* the others, to their bytes */
    hw_arena arena;
} hw_sketch;

/* About `expected` bytes will be put in the heap. */
hw_error *hw_sketch_open(hw_sketch *sketch, hw_work *work, hw_range heap, uint64_t expected);
void hw_sketch_release(hw_sketch *sketch);

void hw_sketch_put(hw_sketch *sketch, uint64_t address, const void *bytes, uint64_t size);

static inline void hw_sketch_put_word(hw_sketch *sketch, uint64_t address, uint64_t word) {
    hw_sketch_put(sketch, address, &word, sizeof word);
}

/* Of an aligned address; 0 where nothing was put. */
uint64_t hw_sketch_word(const hw_sketch *sketch, uint64_t address);

/* Gives an image that has none its segments and its captured ranges. */
hw_error *hw_sketch_finish(hw_sketch *sketch, hw_work *work, hw_image *image);

#endif
