#include "base/figures.h"

#include <inttypes.h>
#include <stdio.h>

hw_short_text hw_size_text(uint64_t bytes) {
    hw_short_text out;
    double size = (double)bytes;
    const char *unit = " kMGTPE";
    for (; size >= 999.5; unit++)
        size /= 1000;
    if (*unit == ' ')
        snprintf(out.text, sizeof out.text, "%" PRIu64 " B", bytes);
    else
        snprintf(out.text, sizeof out.text, "%.*f %cB", size < 9.995 ? 2 : size < 99.95, size, *unit);
    return out;
}

hw_short_text hw_count_text(uint64_t count) {
    hw_short_text out;
    char digits[24], *at = out.text;
    for (int i = 0, length = snprintf(digits, sizeof digits, "%" PRIu64, count); i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    *at = '\0';
    return out;
}

hw_short_text hw_share_text(uint64_t part, uint64_t whole) {
    hw_short_text out;
    snprintf(out.text, sizeof out.text, "%.1f%%", whole ? 100.0 * (double)part / (double)whole : 0);
    return out;
}
