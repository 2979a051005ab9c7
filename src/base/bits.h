/* Bitmaps, and the rank that turns a set bit into a dense number. */
#ifndef HW_BASE_BITS_H
#define HW_BASE_BITS_H

#include "base/bytes.h"

#include <stdbool.h>

HW_INLINE uint64_t hw_bit_words(uint64_t bits) { return bits / 64 + 1; }
HW_INLINE uint64_t hw_bit_mask(uint64_t bit) { return (uint64_t)1 << (bit % 64); }

HW_INLINE bool hw_bit(const uint64_t *bits, uint64_t bit) {
    return __atomic_load_n(&bits[bit / 64], __ATOMIC_RELAXED) >> (bit % 64) & 1;
}

HW_INLINE void hw_bit_set(uint64_t *bits, uint64_t bit) { bits[bit / 64] |= hw_bit_mask(bit); }

/* Sets a bit that other threads may be setting too. True for the one that changed it. */
HW_INLINE bool hw_bit_claim(uint64_t *bits, uint64_t bit) {
    uint64_t mask = hw_bit_mask(bit);
    return !hw_bit(bits, bit) && !(__atomic_fetch_or(&bits[bit / 64], mask, __ATOMIC_RELAXED) & mask);
}

static inline uint64_t hw_bits_count(const uint64_t *bits, uint64_t words) {
    uint64_t total = 0;
    for (uint64_t word = 0; word < words; word++)
        total += (uint64_t)__builtin_popcountll(bits[word]);
    return total;
}

/* Fills `before` with the number of set bits ahead of each word, and returns the total. */
static inline uint64_t hw_bits_index(const uint64_t *bits, uint64_t words, uint32_t *before) {
    uint64_t total = 0;
    for (uint64_t word = 0; word < words; word++) {
        before[word] = (uint32_t)total;
        total += (uint64_t)__builtin_popcountll(bits[word]);
    }
    return total;
}

HW_INLINE uint32_t hw_bit_rank(const uint64_t *bits, const uint32_t *before, uint64_t bit) {
    return before[bit / 64] + (uint32_t)__builtin_popcountll(bits[bit / 64] & (hw_bit_mask(bit) - 1));
}

/* The inverse of hw_bit_rank. */
static inline uint64_t hw_bit_select(const uint64_t *bits, const uint32_t *before, uint64_t words,
                                     uint32_t rank) {
    uint64_t low = 0;
    for (uint64_t high = words; high - low > 1;) {
        uint64_t middle = low + (high - low) / 2;
        *(before[middle] <= rank ? &low : &high) = middle;
    }
    uint64_t word = bits[low];
    for (uint32_t skip = rank - before[low]; skip; skip--)
        word &= word - 1;
    return low * 64 + (uint64_t)__builtin_ctzll(word);
}

/* Visits the set bits of words [from, to) in order. */
typedef struct hw_bit_cursor {
    const uint64_t *bits;
    uint64_t next_word, end_word, rest;
} hw_bit_cursor;

HW_INLINE hw_bit_cursor hw_bits_between(const uint64_t *bits, uint64_t from, uint64_t to) {
    return (hw_bit_cursor){bits, from, to, 0};
}

HW_INLINE bool hw_bit_next(hw_bit_cursor *cursor, uint64_t *bit) {
    while (!cursor->rest) {
        if (cursor->next_word >= cursor->end_word)
            return false;
        cursor->rest = cursor->bits[cursor->next_word++];
    }
    *bit = (cursor->next_word - 1) * 64 + (uint64_t)__builtin_ctzll(cursor->rest);
    cursor->rest &= cursor->rest - 1;
    return true;
}

#endif
