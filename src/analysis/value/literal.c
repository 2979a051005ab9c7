#include "analysis/value/literal.h"

#include "base/text.h"

/* Marks a byte that stands for no character. */
#define BYTE 0x80000000U

enum { LONGEST_ESCAPE = 16 };
enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_BITS = 10, LAST_CHARACTER = 0x10ffff };

size_t hw_encode_utf8(uint32_t code, char *out) {
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(length > 1 ? 0xff00U >> length | code : code);
    return length;
}

/* What does not encode back to the same bytes is not UTF-8. */
static uint32_t decode_utf8(const uint8_t *bytes, uint64_t available, uint64_t *length) {
    size_t count = (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));
    if (count < 2 || count > HW_LONGEST_UTF8 || count > available)
        return BYTE | bytes[0];
    uint32_t code = bytes[0] & 0x7fU >> count;
    for (size_t i = 1; i < count; i++)
        code = code << 6 | (bytes[i] & 0x3fU);
    char again[HW_LONGEST_UTF8];
    bool is_character = code <= LAST_CHARACTER && (code - HIGH_SURROGATE) >> (SURROGATE_BITS + 1);
    if (!is_character || hw_encode_utf8(code, again) != count || memcmp(again, bytes, count) != 0)
        return BYTE | bytes[0];
    *length = count;
    return code;
}

static uint32_t decode_utf16(const uint8_t *bytes, uint64_t available, uint64_t *length) {
    uint32_t high = hw_load16(bytes) - HIGH_SURROGATE, low = available < 4 ? 0 : hw_load16(bytes + 2);
    low -= LOW_SURROGATE;
    *length = (high | low) >> SURROGATE_BITS ? 2 : 4;
    return *length == 2 ? hw_load16(bytes) : 0x10000 + (high << SURROGATE_BITS | low);
}

hw_error *hw_decode_string(const hw_view *string, uint64_t most, hw_u32s *characters, uint64_t *used) {
    for (*used = 0; *used < string->byte_count && most; most--) {
        const uint8_t *at = string->bytes + *used;
        uint64_t available = string->byte_count - *used, length = 1;
        uint32_t code = string->encoding == HW_UTF16 && available > 1 ? decode_utf16(at, available, &length)
                        : *at < 0x80                                  ? *at
                        : string->encoding == HW_UTF8                 ? decode_utf8(at, available, &length)
                                                                      : BYTE | *at;
        HW_TRY(HW_APPEND(characters, code));
        *used += length;
    }
    return NULL;
}

static char *put_character(char *out, hw_syntax syntax, char quote, uint32_t code, uint32_t next) {
    static const char SPECIAL[] = "\n\t\r\\", LETTERS[] = "ntr\\";
    if (code >= ' ' && code <= '~' && code != '\\' && code != (uint32_t)quote) {
        *out = (char)code;
        return out + 1;
    }
    const char *special = code && code < 0x80 ? strchr(SPECIAL, (int)code) : NULL;
    if (special || code == (uint32_t)quote)
        return out + sprintf(out, "\\%c", special ? LETTERS[special - SPECIAL] : quote);
    if (code <= LAST_CHARACTER) {
        char plain[HW_LONGEST_UTF8], safe[HW_ESCAPED_SIZE(HW_LONGEST_UTF8)];
        size_t length = hw_encode_utf8(code, plain);
        hw_escape(safe, plain, length);
        if (strlen(safe) == length)
            return stpcpy(out, safe);
    }
    if (syntax == HW_SYNTAX_MERCURY)
        return out + sprintf(out, "\\x%x\\", code & ~BYTE);
    return out + sprintf(out, "\\%u%s", code & ~BYTE, next >= '0' && next <= '9' ? "\\&" : "");
}

const char *hw_quote(hw_arena *arena, hw_syntax syntax, char quote, const uint32_t *characters,
                     size_t count) {
    HW_SCOPED_MEMORY char *text = calloc(count + 1, LONGEST_ESCAPE);
    arena->failed |= !text;
    if (!text)
        return "";
    char *out = text;
    *out++ = quote;
    for (size_t i = 0; i < count; i++)
        out = put_character(out, syntax, quote, characters[i], i + 1 < count ? characters[i + 1] : 0);
    *out = quote;
    return hw_arena_string(arena, text);
}
