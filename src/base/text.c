#include "base/text.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

static bool is_printable(uint32_t code) {
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool reorders = code == 0x61c || code == 0x200e || code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
                    (code >= 0x2066 && code <= 0x2069);
    bool breaks_xml = code == 0xfffe || code == 0xffff;
    return !control && !reorders && !breaks_xml;
}

size_t hw_encode_utf8(uint32_t code, char *out) {
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(length > 1 ? 0xff00U >> length | code : code);
    return length;
}

/* mbrtowc would depend on a locale. */
size_t hw_decode_utf8(const char *text, size_t available, uint32_t *code) {
    static const uint32_t lowest_code[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    if ((*code = bytes[0]) < 0x80)
        return 1;
    size_t length = (size_t)__builtin_clz(~(*code << 24));
    if (length < 2 || length > 4 || length > available)
        return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    bool is_surrogate = *code >= 0xd800 && *code < 0xe000;
    return *code >= lowest_code[length] && *code <= 0x10ffff && !is_surrogate ? length : 0;
}

void hw_escape(char *out, const char *text, size_t length) {
    for (size_t at = 0; at < length;) {
        uint32_t code;
        size_t taken = hw_decode_utf8(text + at, length - at, &code);
        if (taken && is_printable(code)) {
            out = mempcpy(out, text + at, taken);
            at += taken;
        } else {
            out += sprintf(out, "\\x%02x", (uint8_t)text[at++]);
        }
    }
    *out = '\0';
}

bool hw_is_utf8(const char *text) {
    uint32_t code;
    for (size_t taken; *text; text += taken)
        if (!(taken = hw_decode_utf8(text, SIZE_MAX, &code)))
            return false;
    return true;
}

static locale_t utf8_locale;

static void load_locale(void) { utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL); }

locale_t hw_utf8_locale(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_locale);
    return utf8_locale;
}

size_t hw_take_character(const char **text) {
    uint32_t code;
    size_t taken = hw_decode_utf8(*text, SIZE_MAX, &code);
    *text += taken ? taken : 1;
    if (taken < 2)
        return 1;
    locale_t before = uselocale(hw_utf8_locale());
    int width = wcwidth((wchar_t)code);
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}

size_t hw_text_width(const char *text) {
    size_t width = 0;
    while (*text)
        width += hw_take_character(&text);
    return width;
}
