#include "cli/cli.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST 9e15

typedef struct unit {
    const char *names; /* each between spaces */
    double factor;
} unit;

/* A bare letter is binary, as in GHC's flags and Docker's. */
static const unit SIZES[] = {
    {"  b bytes ", 1},      {" kb ", 1e3},
    {" mb ", 1e6},          {" gb ", 1e9},
    {" tb ", 1e12},         {" k ki kib ", 0x1p10},
    {" m mi mib ", 0x1p20}, {" g gi gib ", 0x1p30},
    {" t ti tib ", 0x1p40}, {0},
};
static const unit TIMES[] = {
    {"  s sec secs second seconds ", 1}, {" ms msec ", 1e-3},      {" us µs ", 1e-6},
    {" m min mins minute minutes ", 60}, {" h hour hours ", 3600}, {0},
};
static const unit COUNTS[] = {{"  ", 1}, {0}};

bool cli_parse_quantity(cli_value kind, const char *text, double *number) {
    text += strspn(text, " \t");
    char *end, name[24];
    *number = strtod(text, &end);
    if (end == text || (size_t)(end - text) != strspn(text, kind == CLI_COUNT ? "0123456789" : "0123456789."))
        return false;
    end += strspn(end, " \t");
    size_t length = strlen(end);
    while (length && isspace((unsigned char)end[length - 1]))
        length--;
    if (length + 3 > sizeof name || memchr(end, ' ', length))
        return false;
    snprintf(name, sizeof name, " %.*s ", (int)length, end);
    for (const unit *each = kind == CLI_SIZE ? SIZES : kind == CLI_TIME ? TIMES : COUNTS; each->names; each++)
        if (strcasestr(each->names, name))
            return (*number *= each->factor) <= LARGEST;
    return false;
}
