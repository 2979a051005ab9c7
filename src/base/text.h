/* Makes bytes from outside safe to print. */
#ifndef HW_BASE_TEXT_H
#define HW_BASE_TEXT_H

#include <locale.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HW_ESCAPED_SIZE(length) (4 * (length) + 1)

/* Copies `length` bytes and a final NUL. Control characters, characters that reorder text, and bytes
 * that are not UTF-8 become \xNN. */
void hw_escape(char *out, const char *text, size_t length);

enum { HW_LONGEST_UTF8 = 4 };

/* Writes no NUL, and gives the length. */
size_t hw_encode_utf8(uint32_t code, char *out);

/* The length of the character at `text`, or 0 if there is none. */
size_t hw_decode_utf8(const char *text, size_t available, uint32_t *code);

bool hw_is_utf8(const char *text);

/* The columns of a terminal that UTF-8 takes. */
size_t hw_text_width(const char *text);

/* The same for one character, past which `*text` then moves. */
size_t hw_take_character(const char **text);

/* For uselocale, which changes nothing if the system has no such locale. */
locale_t hw_utf8_locale(void);

#endif
