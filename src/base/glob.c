#include "base/glob.h"

#include <fnmatch.h>
#include <locale.h>
#include <pthread.h>
#include <string.h>

static locale_t utf8;

static void load_utf8(void) { utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL); }

bool hw_fits_glob(const char *pattern, const char *text) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    /* Any other pattern fits the same texts byte by byte, which is faster. */
    if (!strpbrk(pattern, "?[") || pthread_once(&once, load_utf8) || !utf8)
        return !fnmatch(pattern, text, 0);
    locale_t before = uselocale(utf8);
    bool fits = !fnmatch(pattern, text, 0);
    uselocale(before);
    return fits;
}
