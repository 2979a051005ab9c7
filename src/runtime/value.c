#include "runtime/value.h"

#include <ctype.h>
#include <float.h>
#include <math.h>

/* The exponents that are not written. */
typedef struct plain_range {
    int least, most;
} plain_range;

static const char *write_float(hw_arena *arena, double number, bool is_single, plain_range range) {
    if (!isfinite(number))
        return isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity";
    /* A normal number that needs fewer digits than these comes out with zeros for the rest. */
    int sure_digits = is_single ? FLT_DIG : DBL_DIG;
    char text[48], digits[24] = "";
    for (int precision = fabs(number) < (is_single ? FLT_MIN : DBL_MIN) ? 0 : sure_digits - 1;
         precision < DBL_DECIMAL_DIG; precision++) {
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
    while (count > 1 && digits[count - 1] == '0')
        digits[--count] = '\0';
    bool is_plain = exponent >= range.least && exponent <= range.most;
    if (is_plain && exponent < 0)
        return hw_arena_format(arena, "%s0.%.*s%s", sign, -exponent - 1, "000", digits);
    int whole = is_plain ? exponent + 1 : 1;
    while (count <= whole)
        digits[count++] = '0';
    const char *plain = hw_arena_format(arena, "%s%.*s.%s", sign, whole, digits, digits + whole);
    return is_plain ? plain : hw_arena_format(arena, "%se%d", plain, exponent);
}

const char *hw_float_text(hw_arena *arena, double number, bool is_single) {
    return write_float(arena, number, is_single, (plain_range){-1, 6});
}

const char *hw_plain_float_text(hw_arena *arena, double number) {
    return write_float(arena, number, false, (plain_range){-4, DBL_DIG - 1});
}
