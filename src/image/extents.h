/* A file's contents, as pieces of memory. */
#ifndef HW_IMAGE_EXTENTS_H
#define HW_IMAGE_EXTENTS_H

#include "base/array.h"
#include "base/bytes.h"

#define HW_CHECKSUM_CHUNK HW_MIB

typedef struct hw_extent {
    uint64_t offset, size;
    const uint8_t *bytes;
} hw_extent;

/* Each starts where the one before it ends. */
typedef HW_ARRAY(hw_extent) hw_extents;

static inline uint64_t hw_extents_size(const hw_extents *extents) {
    return extents->count ? extents->at[extents->count - 1].offset + extents->at[extents->count - 1].size : 0;
}

/* NULL stands for zeros. */
hw_error *hw_extents_add(hw_extents *extents, const void *bytes, uint64_t size);

/* XXH3 of the XXH3s of the chunks, so that threads can share the work. */
hw_error *hw_extents_checksum(const hw_extents *extents, unsigned jobs, uint64_t *checksum);

#endif
