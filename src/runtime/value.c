#include "runtime/value.h"

#include <ctype.h>
#include <float.h>
#include <math.h>

/* Haskell's rule for when to write an exponent. */
enum { LEAST_PLAIN_EXPONENT = -1, MOST_PLAIN_EXPONENT = 6 };

const char *hw_float_text(hw_arena *arena, double number, bool is_single) {
    if (!isfinite(number))
        return isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity";
    char text[48], digits[24] = "";
    for (int precision = 0; precision < DBL_DECIMAL_DIG; precision++) {
        snprintf(text, sizeof text, "%.*e", precision, number);
        if ((is_single ? strtof(text, NULL) : strtod(text, NULL)) == number)
            break;
    }
    /* The point is put back by hand, since printf's follows the caller's locale. */
    const char *sign = signbit(number) ? "-" : "", *end = strrchr(text, 'e');
    int count = 0, exponent = (int)strtol(end + 1, NULL, 10);
    for (const char *at = text; at < end; at++)
        if (isdigit((unsigned char)*at))
            digits[count++] = *at;
    bool is_plain = exponent >= LEAST_PLAIN_EXPONENT && exponent <= MOST_PLAIN_EXPONENT;
    int whole = is_plain ? exponent + 1 : 1;
    while (count <= whole)
        digits[count++] = '0';
    const char *plain =
        hw_arena_format(arena, "%s%s%.*s.%s", sign, whole ? "" : "0", whole, digits, digits + whole);
    return is_plain ? plain : hw_arena_format(arena, "%se%d", plain, exponent);
}
