/* Builds text where printf would be most of the cost. Each writes no NUL, and gives the end. */
#ifndef HW_BASE_DIGITS_H
#define HW_BASE_DIGITS_H

#include "base/bytes.h"

HW_INLINE char *hw_write_text(char *out, const char *text) { return mempcpy(out, text, strlen(text)); }

/* At most 20 bytes. */
HW_INLINE char *hw_write_unsigned(char *out, uint64_t value) {
    char *end = out + 1;
    for (uint64_t rest = value; rest >= 10; rest /= 10)
        end++;
    for (char *at = end; at > out; value /= 10)
        *--at = (char)('0' + value % 10);
    return end;
}

HW_INLINE char *hw_write_signed(char *out, int64_t value) {
    *out = '-';
    return hw_write_unsigned(out + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* With "0x"; at most 18 bytes. */
HW_INLINE char *hw_write_hex(char *out, uint64_t value) {
    out = hw_write_text(out, "0x");
    for (int shift = (63 - __builtin_clzll(value | 1)) & ~3; shift >= 0; shift -= 4)
        *out++ = "0123456789abcdef"[value >> shift & 15];
    return out;
}

#endif
