#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static bool is_printable(uint32_t code) {
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    bool surrogate = code >= 0xd800 && code < 0xe000;
    return !control && !reorders && !surrogate && code <= 0x10ffff;
}

/* The length of the printable character at `bytes`, or 0. mbrtowc would depend on the caller's locale. */
static size_t printable_length(const uint8_t *bytes, size_t available) {
    static const uint32_t lowest_code[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0x80)
        return is_printable(bytes[0]);
    size_t length = (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));
    if (length < 2 || length > 4 || length > available)
        return 0;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    return code >= lowest_code[length] && is_printable(code) ? length : 0;
}

void hw_escape(char *out, const char *text, size_t length) {
    for (size_t at = 0; at < length;) {
        size_t printable = printable_length((const uint8_t *)text + at, length - at);
        if (printable) {
            out = mempcpy(out, text + at, printable);
            at += printable;
        } else {
            out += sprintf(out, "\\x%02x", (uint8_t)text[at++]);
        }
    }
    *out = '\0';
}

size_t hw_text_width(const char *text) {
    size_t width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}
