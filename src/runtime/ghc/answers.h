/* A ghc-debug snapshot is its client's cache: requests, each followed by its answer, in no order. */
#ifndef HW_RUNTIME_GHC_ANSWERS_H
#define HW_RUNTIME_GHC_ANSWERS_H

#include "base/cursor.h"
#include "image/input.h"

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

/* Bytes after their 32-bit count. */
static inline hw_cursor ghc_take_blob(hw_cursor *in) { return hw_cursor_part(in, hw_cursor_u32(in), 1); }

/* Passes over a string of Haskell's. Each character is one byte of the original, which go to `out` while
 * they fit. Returns their number. */
size_t hw_ghc_take_characters(hw_cursor *in, char *out, size_t size);

#endif
