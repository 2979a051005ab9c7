#include "base/glob.h"

#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

bool hw_fits_glob(const char *pattern, const char *text) {
    /* Any other pattern fits the same texts byte by byte, which is faster. */
    if (!strpbrk(pattern, "?["))
        return !fnmatch(pattern, text, 0);
    locale_t before = uselocale(hw_utf8_locale());
    bool fits = !fnmatch(pattern, text, 0);
    uselocale(before);
    return fits;
}
