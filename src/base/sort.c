#include "base/sort.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

hw_error *hw_sort_pairs(hw_pairs *pairs) {
    uint64_t varying = 0;
    HW_EACH(pair, pairs) { varying |= pair->key ^ pairs->at[0].key; }
    HW_SCOPED_ARRAY hw_pairs spare = {0};
    if (varying && !HW_RESERVE(&spare, pairs->count))
        return HW_NO_MEMORY;
    spare.count = pairs->count;

    while (varying) {
        unsigned shift = (unsigned)__builtin_ctzll(varying);
        varying &= ~((uint64_t)(DIGITS - 1) << shift);
        size_t next[DIGITS + 1] = {0};
        HW_EACH(pair, pairs) { next[(pair->key >> shift) % DIGITS + 1]++; }
        for (size_t digit = 1; digit < DIGITS; digit++)
            next[digit] += next[digit - 1];
        HW_EACH(pair, pairs) { spare.at[next[(pair->key >> shift) % DIGITS]++] = *pair; }
        hw_pairs sorted = spare;
        spare = *pairs;
        *pairs = sorted;
    }
    return NULL;
}
