#ifndef HW_BASE_MEMORY_STREAM_H
#define HW_BASE_MEMORY_STREAM_H

#include <stdio.h>

/* As open_memstream, which in glibc drops bytes without a word when memory runs out. This one reports that
 * through ferror and fclose. The caller frees `*bytes`, which ends with NUL unless this gives NULL. */
FILE *hw_open_memory_stream(char **bytes, size_t *size);

#endif
