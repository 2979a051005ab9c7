#include "base/cursor.h"

hw_cursor hw_cursor_part(hw_cursor *cursor, uint64_t count, uint64_t size) {
    uint64_t bytes = hw_cursor_holds(cursor, count, size) ? count * size : UINT64_MAX;
    hw_cursor part = hw_cursor_over(hw_cursor_take(cursor, bytes), bytes, cursor->order);
    part.overrun = cursor->overrun;
    return part;
}

void hw_cursor_seek(hw_cursor *cursor, uint64_t offset) {
    cursor->offset = 0;
    hw_cursor_take(cursor, offset);
}

const char *hw_cursor_string(hw_cursor *cursor) {
    uint64_t left = hw_cursor_left(cursor);
    uint64_t length = left ? strnlen((const char *)cursor->bytes + cursor->offset, left) : 0;
    return (const char *)hw_cursor_take(cursor, length + 1);
}
