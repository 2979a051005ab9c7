#include "report/paragraph.h"

#include "base/text.h"

#include <stdarg.h>
#include <string.h>

enum { NARROWEST = 20 };

void hw_say(hw_sentence *sentence, const char *format, ...) {
    size_t length = strlen(sentence->text);
    va_list arguments;
    va_start(arguments, format);
    int wanted = vsnprintf(sentence->text + length, sizeof sentence->text - length, format, arguments);
    va_end(arguments);
    /* The cut may have fallen within a character. */
    size_t end = sizeof sentence->text - 1;
    while (length + (size_t)wanted > end && end > length && !hw_is_utf8(sentence->text + length))
        sentence->text[--end] = '\0';
}

/* The end of the words that fit, or of the part of a first word that does. */
static const char *line_end(const char *text, size_t room) {
    const char *space = NULL;
    size_t width = 0;
    for (const char *next = text; *text && (width += hw_take_character(&next)) <= room; text = next)
        space = *text == ' ' ? text : space;
    return !*text || *text == ' ' || !space ? text : space;
}

size_t hw_put_paragraph(const hw_output *output, hw_style style, size_t indent, size_t most_lines,
                        const char *text) {
    size_t columns =
        output->columns && output->columns < HW_DEFAULT_COLUMNS ? output->columns : HW_DEFAULT_COLUMNS;
    size_t room = columns > indent + NARROWEST ? columns - indent : NARROWEST;
    for (size_t lines = 1;; lines++) {
        const char *end = line_end(text, room);
        bool is_cut = *end && lines == most_lines;
        end = is_cut ? line_end(text, room - 1) : end;
        hw_put(output, style, "%.*s%s", (int)(end - text), text, is_cut ? "…" : "");
        text = end + strspn(end, " ");
        hw_put(output, HW_PLAIN, "\n%*s", *text && !is_cut ? (int)indent : 0, "");
        if (!*text || is_cut)
            return lines;
    }
}
