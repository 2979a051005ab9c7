/* Stack frames. A stack is a chain of chunks, each of which ends in an underflow or a stop frame. */
#ifndef HW_RUNTIME_GHC_FRAMES_H
#define HW_RUNTIME_GHC_FRAMES_H

#include "runtime/ghc/info.h"

typedef struct ghc_frame {
    ghc_info info;
    const uint8_t *at;
    uint64_t words;
    const uint8_t *function; /* a slot ahead of the others that points to what lays them out; may be NULL */
    const uint8_t *slots;
    ghc_bitmap bitmap;
} ghc_frame;

/* Decodes the frame at `at`, which must end by `end`. */
bool hw_ghc_frame(const ghc_runtime *ghc, const hw_segment **recent, const uint8_t *at, const uint8_t *end,
                  ghc_frame *frame);

void hw_ghc_scan_frame(const ghc_frame *frame, hw_scan *scan);
bool hw_ghc_scan_frames(const ghc_runtime *ghc, const uint8_t *at, const uint8_t *end, hw_scan *scan);

typedef struct ghc_chunk {
    uint64_t size;
    hw_range slots;
    uint64_t saved_sp;
    uint64_t top, trusted; /* as in ghc_running; both are the saved pointer if the thread is not running */
} ghc_chunk;

/* Only the slots are known to be in the image. */
bool hw_ghc_chunk(const ghc_runtime *ghc, uint64_t stack, ghc_chunk *chunk);

#endif
