/* Stack frames. A stack is a chain of chunks, each of which ends in an underflow or a stop frame. */
#ifndef HW_RUNTIME_GHC_FRAMES_H
#define HW_RUNTIME_GHC_FRAMES_H

#include "runtime/ghc/info.h"

#define GHC_UNDERFLOW_BYTES (2 * GHC_WORD)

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

static inline bool ghc_ends_chunk(const ghc_frame *frame) {
    return frame->info.type == GHC_STOP_FRAME || frame->info.type == GHC_UNDERFLOW_FRAME;
}

/* An underflow frame's next chunk, or a catch frame's handler. */
static inline uint64_t ghc_last_slot(const ghc_frame *frame) {
    return hw_load64(frame->at + (frame->words - 1) * GHC_WORD);
}

/* The first slot that points to `closure`; the count of slots if none does. */
uint64_t hw_ghc_slot_of(const ghc_runtime *ghc, const ghc_frame *frame, uint64_t closure);

bool hw_ghc_scan_frames(const ghc_runtime *ghc, const uint8_t *at, const uint8_t *end, hw_scan *scan);

typedef struct ghc_chunk {
    uint64_t size;
    hw_range slots;
    uint64_t saved_sp;
    uint64_t top, trusted; /* as in ghc_running; both are the saved pointer if the thread is not running */
} ghc_chunk;

/* Only the slots are known to be in the image. */
bool hw_ghc_chunk(const ghc_runtime *ghc, uint64_t stack, ghc_chunk *chunk);

/* The slots of all of a thread's chunks; more than `most` if they go on beyond that. The runtime's own figure
 * still counts a first chunk that it has dropped. */
uint64_t hw_ghc_stack_bytes(const ghc_runtime *ghc, const hw_segment **recent, uint64_t thread,
                            uint64_t most);

enum { GHC_STACK_WINDOW = 8192 };

/* Goes down a whole stack, passing over the frames that join its chunks. In a running process it reads a
 * window at a time, and frames that a function lays out come without their bitmaps. */
typedef struct ghc_stack {
    const ghc_runtime *ghc;
    uint8_t *window; /* for a running process */
    const hw_segment *code;
    const uint8_t *at, *end; /* the bytes at hand */
    hw_range rest;           /* of the chunk */
    uint64_t allowance;      /* bytes; it ends a chain of chunks that is cyclic */
    bool is_whole;           /* the stop frame has been reached */
    ghc_frame frame;
    uint64_t frame_address;
} ghc_stack;

/* `window` has room for GHC_STACK_WINDOW bytes. */
void hw_ghc_stack_open(ghc_stack *stack, const ghc_runtime *ghc, uint64_t thread, uint8_t *window);

/* For a thread of a running process that is in Haskell code: starts at the first whole frame from `sp` up. */
bool hw_ghc_stack_open_at(ghc_stack *stack, const ghc_runtime *ghc, uint64_t thread, uint64_t sp,
                          uint8_t *window);

bool hw_ghc_stack_next(ghc_stack *stack);

/* Passes over the frames in this chunk that return to the same place as the last one, and counts them. */
uint64_t hw_ghc_stack_skip_repeats(ghc_stack *stack);

/* After a frame: passes quickly over some or all of the next ones that are no handlers. */
void hw_ghc_stack_skip_plain(ghc_stack *stack);

#endif
