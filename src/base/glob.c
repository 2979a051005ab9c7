#include "base/glob.h"

#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

enum { LONGEST_KNOWN = 256 };

bool hw_fits_glob(const char *pattern, const char *text) {
    /* Any other pattern fits the same texts byte by byte, which is faster. */
    if (!strpbrk(pattern, "?["))
        return !fnmatch(pattern, text, 0);
    locale_t before = uselocale(hw_utf8_locale());
    bool fits = !fnmatch(pattern, text, 0);
    uselocale(before);
    return fits;
}

bool hw_fits_known(const char *pattern, const char *text) {
    if (strncmp(pattern, text, strcspn(pattern, "*?[\\@")) != 0)
        return false;
    const char *choice = strstr(pattern, "@(");
    if (!choice)
        return !fnmatch(pattern, text, 0);
    const char *rest = strchr(choice, ')') + 1;
    char chosen[LONGEST_KNOWN], *middle = mempcpy(chosen, pattern, (size_t)(choice - pattern));
    for (const char *at = choice + strlen("@("); at < rest; at += strcspn(at, "|)") + 1) {
        stpcpy(mempcpy(middle, at, strcspn(at, "|)")), rest);
        if (hw_fits_known(chosen, text))
            return true;
    }
    return false;
}
