/* From a C symbol to a procedure's name, written as layouts give it.
 *
 *   low-level   [_entry_]mercury__[fn__]MODULE__NAME_ARITY_MODE[_iLABEL]
 *   high-level  [mercury__]MODULE__NAME_ARITY_{p,f}_MODE[_CONTINUATION] */
#include "runtime/mercury/mercury.h"

#include <ctype.h>

enum { MAX_SYMBOL = 1024 };

static bool take_prefix(char **text, const char *prefix) {
    bool found = !strncmp(*text, prefix, strlen(prefix));
    *text += found ? strlen(prefix) : 0;
    return found;
}

/* Cuts off `separator` and a number, if the text ends so. */
static const char *take_number(char *text, const char *separator) {
    char *end = text + strlen(text), *digits = end;
    while (digits > text && isdigit((unsigned char)digits[-1]))
        digits--;
    size_t length = strlen(separator);
    if (digits == end || (size_t)(digits - text) <= length ||
        strncmp(digits - length, separator, length) != 0)
        return NULL;
    *(digits - length) = '\0';
    return digits;
}

/* A name with punctuation is spelt as f_ and the codes of its characters. */
static void decode_characters(char *name) {
    char *out = name, *in = name + 1;
    if (name[0] != 'f' || name[1] != '_' || !name[2] || name[1 + strspn(in, "_0123456789")])
        return;
    while (*in == '_')
        *out++ = (char)strtoul(in + 1, &in, 10);
    *out = '\0';
}

static const char *qualified(const char *name, hw_arena *arena) {
    char text[MAX_SYMBOL], *out = text;
    for (const char *in = name; *in; in++) {
        bool separates = in > name && in[0] == '_' && in[1] == '_' && in[2];
        *out++ = *(separates ? "." : in);
        in += separates;
    }
    return hw_arena_escaped(arena, text, (size_t)(out - text));
}

/* __Unify___MODULE__TYPE in low-level code, MODULE____Unify____TYPE in high-level. */
static const char *name_generated(char *text, const char *arity, const char *mode, hw_arena *arena) {
    static const char *const KINDS[] = {"__Unify__", "__Compare__", "__CompareRep__", "__Index__"};
    for (size_t i = 0; i < HW_COUNT(KINDS); i++) {
        char *kind = strstr(text, KINDS[i]);
        if (!kind)
            continue;
        const char *type = kind + strlen(KINDS[i]);
        type += strspn(type, "_");
        return hw_arena_format(
            arena, "%s for %s/%s-%s", KINDS[i],
            qualified(hw_arena_format(arena, "%.*s%s", (int)(kind - text), text, type), arena), arity, mode);
    }
    return NULL;
}

/* MODULE__IntroducedFrom__pred__PARENT__LINE__N */
static const char *name_lambda(char *text, hw_arena *arena) {
    char *parent = strstr(text, "__IntroducedFrom__"), *module_end = parent;
    if (!parent || !take_prefix(&parent, "__IntroducedFrom__") ||
        !(take_prefix(&parent, "pred__") || take_prefix(&parent, "func__")))
        return NULL;
    const char *number = take_number(parent, "__"), *line = number ? take_number(parent, "__") : NULL;
    if (!line)
        return NULL;
    *module_end = '\0';
    return hw_arena_format(arena, "lambda %s in %s.%s, line %s", number, qualified(text, arena),
                           qualified(parent, arena), line);
}

static const char *take_high_level_mode(char *text, bool *is_function) {
    const char *mode = take_number(text, "_p_");
    *is_function = !mode && (mode = take_number(text, "_f_"));
    return mode;
}

const char *hw_mercury_demangle(const char *symbol, hw_arena *arena) {
    char copy[MAX_SYMBOL], *text = copy;
    /* The C compiler adds suffixes such as .cold. */
    size_t length = strcspn(symbol, ".");
    if (length >= sizeof copy)
        return NULL;
    snprintf(copy, sizeof copy, "%.*s", (int)length, symbol);
    take_prefix(&text, "_entry_");
    bool has_prefix = take_prefix(&text, "mercury__"), is_function;
    const char *mode = take_high_level_mode(text, &is_function);
    if (!mode) {
        take_number(text, "_i");
        mode = take_number(text, "_");
        const char *continued = mode ? take_high_level_mode(text, &is_function) : NULL;
        if (!continued && !has_prefix && !strstr(text, "____Unify____") && !strstr(text, "____Compare____"))
            return NULL;
        mode = continued ? continued : mode;
        is_function |= take_prefix(&text, "fn__");
    }
    const char *arity = mode ? take_number(text, "_") : NULL;
    if (!arity)
        return NULL;
    decode_characters(text);
    const char *name = name_generated(text, arity, mode, arena);
    if (name || (name = name_lambda(text, arena)))
        return name;
    return hw_arena_format(arena, "%s %s/%s-%s", is_function ? "func" : "pred", qualified(text, arena), arity,
                           mode);
}
