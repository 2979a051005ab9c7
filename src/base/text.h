/* Makes bytes from outside safe to print. */
#ifndef HW_BASE_TEXT_H
#define HW_BASE_TEXT_H

#include <stddef.h>

#define HW_ESCAPED_SIZE(length) (4 * (length) + 1)

/* Copies `length` bytes and a final NUL. Control characters, characters that reorder text, and bytes
 * that are not UTF-8 become \xNN. */
void hw_escape(char *out, const char *text, size_t length);

/* The number of characters in valid UTF-8. */
size_t hw_text_width(const char *text);

#endif
