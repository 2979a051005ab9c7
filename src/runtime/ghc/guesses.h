/* Words that may be pointers: what a thread that was stopped at an arbitrary instruction has in hand. */
#ifndef HW_RUNTIME_GHC_GUESSES_H
#define HW_RUNTIME_GHC_GUESSES_H

#include "runtime/ghc/ghc.h"

/* How much of a native stack the runtime's C code may be working in. */
#define GHC_CALLEE_BYTES (64 * GHC_WORD)

typedef struct ghc_guesses {
    hw_u64s words;
    ghc_runtime *ghc;
    uint64_t capability;
    uint64_t hp; /* 0 if unknown */
} ghc_guesses;

hw_error *hw_ghc_guess_words(ghc_guesses *guesses, uint64_t from, uint64_t to);
hw_error *hw_ghc_guess_registers(ghc_guesses *guesses, const hw_registers *registers);

/* Code that copies from an array for the last time keeps only a pointer to its elements, or just past them.
 */
hw_error *hw_ghc_guess_arrays(ghc_guesses *guesses, const hw_registers *registers);

/* For C code, which fills a stack chunk before it moves the chunk's stack pointer: adds what lies below that
 * in each chunk that has been guessed so far. */
hw_error *hw_ghc_guess_pushed_words(ghc_guesses *guesses);

/* Makes a root like `model` of each word that may point to a live closure. */
hw_error *hw_ghc_add_guesses(const ghc_guesses *guesses, const hw_ranges *unused_nursery, hw_root model);

#endif
