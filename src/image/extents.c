#include "image/extents.h"

#include "base/work.h"

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>
/* Where the library has it, this picks the widest vectors that the CPU has. */
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

hw_error *hw_extents_add(hw_extents *extents, const void *bytes, uint64_t size) {
    static uint8_t zeros[256 * HW_KIB]; /* not const, which would put them in the executable */
    for (uint64_t part; size; size -= part) {
        part = bytes ? size : hw_min(size, sizeof zeros);
        HW_TRY(HW_APPEND(extents, (hw_extent){hw_extents_size(extents), part, bytes ? bytes : zeros}));
    }
    return NULL;
}

typedef struct summing {
    uint64_t *sums;
    const hw_extents *extents;
} summing;

static hw_error *sum_chunk(void *context, size_t chunk, unsigned worker) {
    (void)worker;
    const summing *state = context;
    uint64_t at = chunk * HW_CHECKSUM_CHUNK,
             end = hw_min(at + HW_CHECKSUM_CHUNK, hw_extents_size(state->extents));
    XXH3_state_t hash;
    XXH3_INITSTATE(&hash);
    XXH3_64bits_reset(&hash);
    for (const hw_extent *extent = &state->extents->at[HW_COUNT_BELOW(state->extents, at + 1) - 1]; at < end;
         extent++) {
        uint64_t size = hw_min(end, extent->offset + extent->size) - at;
        XXH3_64bits_update(&hash, extent->bytes + (at - extent->offset), size);
        at += size;
    }
    state->sums[chunk] = XXH3_64bits_digest(&hash);
    return NULL;
}

hw_error *hw_extents_checksum(const hw_extents *extents, unsigned jobs, uint64_t *checksum) {
    size_t chunks = hw_round_up(hw_extents_size(extents), HW_CHECKSUM_CHUNK) / HW_CHECKSUM_CHUNK;
    HW_SCOPED_MEMORY uint64_t *sums = calloc(chunks + 1, sizeof *sums);
    if (!sums)
        return HW_NO_MEMORY;
    HW_TRY(hw_parallel(jobs, chunks, sum_chunk, &(summing){sums, extents}));
    *checksum = XXH3_64bits(sums, chunks * sizeof *sums);
    return NULL;
}
