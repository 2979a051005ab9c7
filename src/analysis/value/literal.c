#include "analysis/value/literal.h"

#include "base/text.h"

/* Marks a byte that stands for no character. */
#define BYTE 0x80000000U

enum { LONGEST_ESCAPE = 16 };
enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_BITS = 10, LAST_CHARACTER = 0x10ffff };

static uint32_t decode_utf8(const uint8_t *bytes, uint64_t available, uint64_t *length) {
    uint32_t code;
    size_t taken = hw_decode_utf8((const char *)bytes, available, &code);
    *length = taken ? taken : 1;
    return taken ? code : BYTE | bytes[0];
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
