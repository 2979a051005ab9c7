#include "analysis/selection/source_span.h"

#include "base/bytes.h"

#include <ctype.h>
#include <stdlib.h>

hw_source_span hw_parse_span(const char *text) {
    const char *colon = text;
    while (*(colon = strchrnul(colon, ':')) && !isdigit((unsigned char)colon[1 + (colon[1] == '(')]))
        colon++;
    hw_source_span span = {.file_length = (size_t)(colon - text)};
    if (!*colon)
        return span;
    char *end;
    span.first_line = span.last_line = strtoul(colon + 1 + (colon[1] == '('), &end, 10);
    span.has_columns = *end == ':' || *end == ',';
    const char *last = *end == '-' ? end + 1 : strstr(end, "-(") ? strstr(end, "-(") + 2 : NULL;
    if (last)
        span.last_line = strtoul(last, NULL, 10);
    return span;
}

unsigned hw_span_closeness(const char *what, const char *source) {
    hw_source_span wanted = hw_parse_span(what), its = hw_parse_span(source);
    const char *tail = source + its.file_length - hw_min(its.file_length, wanted.file_length);
    if (wanted.file_length > its.file_length || strncmp(tail, what, wanted.file_length) != 0 ||
        (tail > source && tail[-1] != '/'))
        return 0;
    if (!wanted.first_line || (wanted.has_columns && !strcmp(tail, what)))
        return 4;
    if (wanted.has_columns && !strncmp(tail, what, strlen(what)) &&
        !isdigit((unsigned char)tail[strlen(what)]))
        return 3;
    if (its.first_line >= wanted.first_line && its.first_line <= wanted.last_line)
        return 2;
    return its.first_line <= wanted.first_line && its.last_line >= wanted.first_line;
}
