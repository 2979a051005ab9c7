/* Numbers as people read them. */
#ifndef HW_BASE_FIGURES_H
#define HW_BASE_FIGURES_H

#include <stdint.h>

/* Returned by value, so that several can go into one printf. */
typedef struct hw_short_text {
    char text[32];
} hw_short_text;

hw_short_text hw_size_text(uint64_t bytes);  /* "840 MB"; a megabyte is 10^6 bytes */
hw_short_text hw_count_text(uint64_t count); /* "1,234,567" */
hw_short_text hw_share_text(uint64_t part, uint64_t whole);

static inline const char *hw_plural(uint64_t count) { return count == 1 ? "" : "s"; }

#endif
