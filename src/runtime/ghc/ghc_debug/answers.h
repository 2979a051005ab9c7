/* A ghc-debug snapshot is its client's cache: requests, each followed by its answer, in no order. */
#ifndef HW_RUNTIME_GHC_GHC_DEBUG_ANSWERS_H
#define HW_RUNTIME_GHC_GHC_DEBUG_ANSWERS_H

#include "base/cursor.h"
#include "image/input.h"
#include "runtime/ghc/ghc.h"

typedef enum ghc_request {
    GHC_ASK_VERSION = 1,
    GHC_ASK_PAUSE,
    GHC_ASK_RESUME,
    GHC_ASK_ROOTS,
    GHC_ASK_OBJECT,
    GHC_ASK_TABLE,
    GHC_ASK_FRAME,
    GHC_ASK_SAVED_OBJECTS = 9,
    GHC_ASK_CONSTRUCTOR = 11,
    GHC_ASK_SOURCE,
    GHC_ASK_BLOCKS = 14,
    GHC_ASK_BLOCK,
    GHC_ASK_ARGUMENTS,
    GHC_ASK_SRT,
    GHC_ASK_COST_CENTRE_STACK,
    GHC_ASK_COST_CENTRE,
    GHC_ASK_INDEX_TABLE,
    GHC_ASK_ROOT_COST_CENTRE_STACK,
    GHC_REQUESTS
} ghc_request;

enum { GHC_MAX_REQUEST = 32, GHC_SHORT_VERSION = 8 }; /* bytes */

/* Where ghc-debug takes the heap to be. */
#define GHC_DEBUG_HEAP ((hw_range){0x4200000000, 0x14200000000})

/* What each kind of answer is about is its key. */
typedef struct ghc_answer {
    uint64_t key;
    hw_cursor bytes;
} ghc_answer;
typedef HW_ARRAY(ghc_answer) ghc_answer_list;

typedef struct ghc_answers {
    uint32_t series, patch; /* 906 and 7 for 9.6.7 */
    bool profiled, has_tables_next_to_code;
    hw_u64s roots;
    ghc_answer_list blocks, objects, tables;
    ghc_answer_list constructors; /* three strings, in Haskell's encoding */
    ghc_answer_list sources;      /* six strings, each after its length */
    ghc_answer_list frames;       /* by a frame's address: a byte for each slot, 1 for a pointer */
    ghc_answer_list arguments;    /* likewise, by a function closure's */
} ghc_answers;

/* The answers point into the input. Release them whether or not this fails. */
hw_error *hw_ghc_read_answers(const hw_input *input, ghc_answers *answers);
void hw_ghc_release_answers(ghc_answers *answers);

void hw_ghc_read_version(hw_cursor *in, ghc_answers *answers);

/* Sets the release and the way, or says that they are not supported. */
hw_error *hw_ghc_take_answered_build(ghc_runtime *ghc, const ghc_answers *answers, hw_arena *arena);

/* Pointers alone are in the target's order. */
static inline uint64_t ghc_take_pointer(hw_cursor *in) { return __builtin_bswap64(hw_cursor_u64(in)); }

/* Bytes after their 32-bit count. */
static inline hw_cursor ghc_take_blob(hw_cursor *in) { return hw_cursor_part(in, hw_cursor_u32(in), 1); }

static inline ghc_answer ghc_take_block(hw_cursor *in) {
    hw_cursor_u16(in); /* flags */
    uint64_t start = ghc_take_pointer(in);
    return (ghc_answer){start, ghc_take_blob(in)};
}

/* Passes over a string of Haskell's. Each character is one byte of the original, which go to `out` while
 * they fit. Returns their number. */
size_t hw_ghc_take_characters(hw_cursor *in, char *out, size_t size);

#endif
