/* Unaligned little-endian loads, and arithmetic on sizes. */
#ifndef HW_BASE_BYTES_H
#define HW_BASE_BYTES_H

#include <stdint.h>
#include <string.h>

#define HW_INLINE static inline __attribute__((always_inline))
#define HW_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define HW_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define HW_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define HW_KIB ((uint64_t)1 << 10)
#define HW_MIB ((uint64_t)1 << 20)
#define HW_PAGE ((uint64_t)4096)

HW_INLINE uint64_t hw_load64(const void *at) {
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

HW_INLINE uint32_t hw_load32(const void *at) {
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

HW_INLINE uint16_t hw_load16(const void *at) {
    uint16_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

HW_INLINE uint64_t hw_min(uint64_t a, uint64_t b) { return a < b ? a : b; }
HW_INLINE uint64_t hw_max(uint64_t a, uint64_t b) { return a > b ? a : b; }
HW_INLINE int hw_compare(uint64_t a, uint64_t b) { return (a > b) - (a < b); }

/* `unit` is a power of two. */
HW_INLINE uint64_t hw_round_down(uint64_t value, uint64_t unit) { return value & ~(unit - 1); }
HW_INLINE uint64_t hw_round_up(uint64_t value, uint64_t unit) {
    return hw_round_down(value + unit - 1, unit);
}

#endif
