/* Searching a module's data for what has no symbol. Works on a running process too. */
#ifndef HW_RUNTIME_MERCURY_DATA_H
#define HW_RUNTIME_MERCURY_DATA_H

#include "image/image.h"

typedef struct mercury_data {
    uint64_t *words;
    size_t count;
    uint64_t start;
} mercury_data;

#define MERCURY_SCOPED_DATA HW_SCOPED_MEMORY

/* Copies what is writable in a module. Missing parts are zeros. */
hw_error *hw_mercury_read_data(const hw_image *image, const hw_module *module, mercury_data *data);

/* Whether a word could point to something that was allocated. */
bool hw_mercury_is_allocated(const hw_image *image, uint64_t address);

/* The part of a segment that is a module's constants or relocated data; empty if it is code, or another's. */
hw_segment hw_mercury_constants(const hw_image *image, const hw_module *module, const hw_segment *segment);

/* Where the C function around `pc` starts, by the unwinder's index; the module's start without one. */
uint64_t hw_mercury_function_start(const hw_image *image, const hw_module *module, uint64_t pc);

#endif
