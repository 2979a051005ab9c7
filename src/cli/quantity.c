#include "cli/cli.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST 9e15

static const char BLANKS[] = " \t\r\n", DIGITS[] = "0123456789";

typedef struct unit {
    const char *names; /* each between spaces */
    double factor;
} unit;

/* A bare letter is binary, as in GHC's flags and Docker's. */
static const unit SIZES[] = {
    {"  b byte bytes ", 1}, {" kb ", 1e3},
    {" mb ", 1e6},          {" gb ", 1e9},
    {" tb ", 1e12},         {" k ki kib ", 0x1p10},
    {" m mi mib ", 0x1p20}, {" g gi gib ", 0x1p30},
    {" t ti tib ", 0x1p40}, {0},
};
static const unit TIMES[] = {
    {"  s sec secs second seconds ", 1},
    {" ms msec msecs millisecond milliseconds ", 1e-3},
    {" us µs μs ", 1e-6},
    {" m min mins minute minutes ", 60},
    {" h hr hrs hour hours ", 3600},
    {" d day days ", 86400},
    {0},
};
static const unit COUNTS[] = {{"  ", 1}, {" k ", 1e3}, {" m ", 1e6}, {0}};

typedef struct term {
    double number, factor;
    bool has_point, has_unit;
    size_t commas;
} term;

/* Digits may be grouped in threes. */
static bool take_number(const char **text, term *taken) {
    char plain[64], *out = plain, *end;
    const char *at = *text;
    for (; *at && out < plain + sizeof plain - 1; at++) {
        bool follows_digit = at > *text && isdigit((unsigned char)at[-1]);
        bool is_exponent = follows_digit && tolower(*at) == 'e' && isdigit((unsigned char)at[1]);
        if (follows_digit && !taken->has_point && strchr(",_", *at) && strspn(at + 1, DIGITS) == 3)
            taken->commas += *at == ',';
        else if (isdigit((unsigned char)*at) || *at == '.' || is_exponent)
            taken->has_point |= (*out++ = *at) == '.';
        else
            break;
    }
    *out = '\0';
    *text = at;
    taken->number = strtod(plain, &end);
    return end > plain && !*end;
}

static bool take_unit(const char **text, const unit *units, term *taken) {
    char name[24];
    *text += strspn(*text, BLANKS);
    size_t length = strcspn(*text, " \t\r\n0123456789");
    if (length + 3 > sizeof name)
        return false;
    snprintf(name, sizeof name, " %.*s ", (int)length, *text);
    *text += length + strspn(*text + length, BLANKS);
    while (units->names && !strcasestr(units->names, name))
        units++;
    taken->has_unit = length;
    taken->factor = units->factor;
    return units->names;
}

/* In much of the world "1,500 GB" is one and a half, and "1.000" a thousand. */
static bool is_ambiguous(cli_value kind, const term *taken) {
    if (kind == CLI_COUNT && !taken->has_unit)
        return taken->has_point;
    return taken->commas == 1 && (kind != CLI_SIZE || taken->factor != 1);
}

bool cli_parse_quantity(cli_value kind, const char *text, double *number) {
    text += strspn(text, BLANKS);
    *number = 0;
    /* Only a time has several terms, each in a smaller unit. */
    for (double previous = INFINITY;;) {
        term taken = {0};
        if (!take_number(&text, &taken) ||
            !take_unit(&text,
                       kind == CLI_SIZE   ? SIZES
                       : kind == CLI_TIME ? TIMES
                                          : COUNTS,
                       &taken) ||
            is_ambiguous(kind, &taken) || taken.factor >= previous)
            return false;
        *number += kind == CLI_COUNT ? round(taken.number * taken.factor) : taken.number * taken.factor;
        if ((*text || previous < INFINITY) && (kind != CLI_TIME || !taken.has_unit))
            return false;
        if (!*text)
            return *number <= LARGEST;
        previous = taken.factor;
    }
}

bool cli_parse_address(const char *text, uint64_t *address) {
    char *end;
    text += strspn(text, BLANKS);
    errno = 0;
    *address = strtoull(text, &end, 16);
    return isxdigit((unsigned char)*text) && !errno && !end[strspn(end, BLANKS)];
}
