/* Reads bytes from outside, in either byte order, without ever leaving them.
 *
 * Failure is sticky: a read past the end gives 0 and sets `overrun`, as does every read after it. So a
 * parser checks once for each structure, and before it trusts a count. */
#ifndef HW_BASE_CURSOR_H
#define HW_BASE_CURSOR_H

#include "base/bytes.h"

#include <stdbool.h>

typedef enum hw_byte_order { HW_LITTLE_ENDIAN, HW_BIG_ENDIAN } hw_byte_order;

typedef struct hw_cursor {
    const uint8_t *bytes;
    uint64_t size, offset; /* offset <= size */
    hw_byte_order order;
    bool overrun;
} hw_cursor;

HW_INLINE hw_cursor hw_cursor_over(const void *bytes, uint64_t size, hw_byte_order order) {
    return (hw_cursor){.bytes = bytes, .size = bytes ? size : 0, .order = order};
}

HW_INLINE uint64_t hw_cursor_left(const hw_cursor *cursor) { return cursor->size - cursor->offset; }

/* Whether `count` elements of `size` bytes are left. Ask before allocating for a count from outside. */
HW_INLINE bool hw_cursor_holds(const hw_cursor *cursor, uint64_t count, uint64_t size) {
    uint64_t bytes;
    return !__builtin_mul_overflow(count, size, &bytes) && bytes <= hw_cursor_left(cursor);
}

/* Passes over `size` bytes and gives them in place, or NULL. */
HW_INLINE const uint8_t *hw_cursor_take(hw_cursor *cursor, uint64_t size) {
    if (HW_UNLIKELY(size > hw_cursor_left(cursor) || cursor->overrun || !cursor->bytes)) {
        cursor->offset = cursor->size;
        cursor->overrun = true;
        return NULL;
    }
    cursor->offset += size;
    return cursor->bytes + cursor->offset - size;
}

HW_INLINE uint8_t hw_cursor_u8(hw_cursor *cursor) {
    const uint8_t *at = hw_cursor_take(cursor, 1);
    return at ? *at : 0;
}

HW_INLINE uint16_t hw_cursor_u16(hw_cursor *cursor) {
    const uint8_t *at = hw_cursor_take(cursor, 2);
    return !at ? 0 : cursor->order == HW_BIG_ENDIAN ? __builtin_bswap16(hw_load16(at)) : hw_load16(at);
}

HW_INLINE uint32_t hw_cursor_u32(hw_cursor *cursor) {
    const uint8_t *at = hw_cursor_take(cursor, 4);
    return !at ? 0 : cursor->order == HW_BIG_ENDIAN ? __builtin_bswap32(hw_load32(at)) : hw_load32(at);
}

HW_INLINE uint64_t hw_cursor_u64(hw_cursor *cursor) {
    const uint8_t *at = hw_cursor_take(cursor, 8);
    return !at ? 0 : cursor->order == HW_BIG_ENDIAN ? __builtin_bswap64(hw_load64(at)) : hw_load64(at);
}

/* To the next multiple of `unit`, a power of two, from the start. */
HW_INLINE void hw_cursor_align(hw_cursor *cursor, uint64_t unit) {
    hw_cursor_take(cursor, hw_round_up(cursor->offset, unit) - cursor->offset);
}

/* Passes over `count` elements of `size` bytes, and gives a cursor over them alone. If they are not
 * there, both cursors have overrun. */
hw_cursor hw_cursor_part(hw_cursor *cursor, uint64_t count, uint64_t size);

/* To `offset` from the start. */
void hw_cursor_seek(hw_cursor *cursor, uint64_t offset);

/* Passes over a string and its NUL, and gives it in place, or NULL. It is not yet safe to print. */
const char *hw_cursor_string(hw_cursor *cursor);

#endif
