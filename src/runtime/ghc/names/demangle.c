/* GHC's symbols: [package_]Module_name[_unique]_suffix, each part Z-encoded. */
#include "runtime/ghc/names/namer.h"

#include "base/text.h"

#include <ctype.h>

enum { MAX_PARTS = 6, MAX_SYMBOL = 1024, MAX_TUPLE = 64 };

static char *put_tuple(char *out, unsigned long arity, bool is_unboxed) {
    out = stpcpy(out, is_unboxed ? "(#" : "(");
    for (; arity > 1; arity--)
        *out++ = ',';
    return stpcpy(out, is_unboxed ? "#)" : ")");
}

/* `text` follows a z or a Z, and is moved past the code. NULL if it is none. */
static char *decode_escape(const char **text, bool is_upper, char *out) {
    static const char *const CODES[] = {"zabcdeghilmnpqrstuv", "ZLRMNC"};
    static const char *const MEANINGS[] = {"z&|^$=>#.<-!+'\\/*_%", "Z()[]:"};
    if (!isdigit((unsigned char)**text)) {
        const char *code = **text ? strchr(CODES[is_upper], *(*text)++) : NULL;
        if (code)
            *out++ = MEANINGS[is_upper][code - CODES[is_upper]];
        return code ? out : NULL;
    }
    char *end;
    unsigned long number = strtoul(*text, &end, is_upper ? 10 : 16);
    *text = *end ? end + 1 : end;
    if (is_upper)
        return number <= MAX_TUPLE && (*end == 'T' || *end == 'H') ? put_tuple(out, number, *end == 'H')
                                                                   : NULL;
    return *end == 'U' && number <= 0x10ffff ? out + hw_encode_utf8((uint32_t)number, out) : NULL;
}

static const char *decode(const char *text, hw_arena *arena) {
    char decoded[MAX_SYMBOL + MAX_TUPLE + 8], *out = decoded;
    while (out && *text && out < decoded + MAX_SYMBOL) {
        char letter = *text++;
        if (letter == 'z' || letter == 'Z')
            out = decode_escape(&text, letter == 'Z', out);
        else
            *out++ = letter;
    }
    return out && out > decoded ? hw_arena_escaped(arena, decoded, (size_t)(out - decoded)) : NULL;
}

static bool starts_beyond_ascii(const char *encoded) {
    return *encoded == 'z' && isdigit((unsigned char)encoded[1]);
}

static bool is_module(const char *encoded) {
    return starts_beyond_ascii(encoded) ||
           (isupper((unsigned char)*encoded) &&
            (*encoded != 'Z' || encoded[1] == 'Z' || !strcmp(encoded, "ZCMain")));
}

/* The case of a letter beyond ASCII is not known here, so it may begin a module or a binding. A package that
 * could pass for a module has a dash before its version. */
static bool are_package_and_module(const char *first, const char *second) {
    return is_module(second) && (!starts_beyond_ascii(second) || !is_module(first) || strstr(first, "zm"));
}

static bool is_suffix(const char *part) {
    /* The LLVM back end, which AArch64 needs before GHC 9.2, defines code under a second name. */
    static const char *const SUFFIXES[] = {"info", "entry", "closure", "slow", "info$def", "slow$def"};
    for (size_t i = 0; i < HW_COUNT(SUFFIXES); i++)
        if (!strcmp(part, SUFFIXES[i]))
            return true;
    return false;
}

bool hw_ghc_demangle(const char *symbol, hw_arena *arena, ghc_symbol *parts) {
    char copy[MAX_SYMBOL], *rest = copy, *all[MAX_PARTS], **part = all;
    if (!strncmp(symbol, "stg_", 4) ||
        (size_t)snprintf(copy, sizeof copy, "%s", symbol + (*symbol == '_')) >= sizeof copy)
        return false;
    size_t count = 0;
    while (rest && count < MAX_PARTS)
        all[count++] = strsep(&rest, "_");
    if (rest || count < 3 || !is_suffix(all[--count]))
        return false;
    *parts = (ghc_symbol){.package = "main"};
    parts->is_constructor = count > 2 && !strcmp(all[count - 1], "con") && is_module(all[count - 3]);
    count -= parts->is_constructor;
    if (count > 2 && are_package_and_module(part[0], part[1])) {
        parts->package = decode(*part++, arena);
        count--;
    }
    if (count > 3 || !is_module(part[0]))
        return false;
    parts->module = !strcmp(part[0], "ZCMain") ? "Main" : decode(part[0], arena);
    parts->binding = decode(part[1], arena);
    parts->is_local = count == 3;
    if (parts->binding && parts->is_local)
        parts->binding = hw_arena_format(arena, "%s_%s", parts->binding,
                                         hw_arena_escaped(arena, part[2], strlen(part[2])));
    return parts->package && parts->module && parts->binding;
}
