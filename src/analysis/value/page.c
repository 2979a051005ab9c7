#include "analysis/value/page.h"

#include "base/bytes.h"
#include "base/text.h"

typedef struct group {
    uint64_t indent;
    bool fits;
} group;

static uint64_t width_of(const hw_token *token) { return token->text ? hw_text_width(token->text) : 0; }

/* For a group or a fill, the width up to the first break that lies after it and no deeper. */
static hw_error *measure(const hw_tokens *tokens, uint64_t *needs) {
    HW_SCOPED_ARRAY hw_u64s outer = {0};
    uint64_t rest = 0, rest_at_break = 0;
    for (size_t i = tokens->count; i--;) {
        const hw_token *token = &tokens->at[i];
        if (token->kind == HW_TOKEN_CLOSE)
            HW_TRY(HW_APPEND(&outer, rest_at_break));
        rest += width_of(token);
        bool opens = token->kind == HW_TOKEN_OPEN && outer.count;
        needs[i] = rest - (opens ? outer.at[--outer.count] : rest_at_break);
        if (token->kind == HW_TOKEN_BREAK || token->kind == HW_TOKEN_FILL)
            rest_at_break = rest;
    }
    return NULL;
}

typedef HW_ARRAY(char) characters;

static hw_error *add_text(characters *out, const char *text) {
    size_t length = strlen(text);
    if (!HW_RESERVE(out, length))
        return HW_NO_MEMORY;
    memcpy(out->at + out->count, text, length);
    out->count += length;
    return NULL;
}

static hw_error *add_line_break(characters *out, uint64_t indent) {
    HW_TRY(HW_APPEND(out, '\n'));
    while (indent--)
        HW_TRY(HW_APPEND(out, ' '));
    return NULL;
}

static hw_error *write_one_line(const hw_tokens *tokens, characters *out) {
    HW_EACH(token, tokens) {
        if (token->text)
            HW_TRY(add_text(out, token->text));
    }
    return NULL;
}

static hw_error *write_lines(const hw_tokens *tokens, unsigned columns, characters *out) {
    HW_SCOPED_ARRAY hw_u64s needs = {0};
    if (!HW_RESERVE(&needs, tokens->count))
        return HW_NO_MEMORY;
    HW_TRY(measure(tokens, needs.at));
    HW_SCOPED_ARRAY HW_ARRAY(group) outer = {0};
    group current = {.fits = true};
    uint64_t column = 0;
    for (size_t i = 0; i < tokens->count; i++) {
        const hw_token *token = &tokens->at[i];
        bool fits = column + needs.at[i] <= columns;
        if (token->kind == HW_TOKEN_OPEN) {
            HW_TRY(HW_APPEND(&outer, current));
            current = (group){hw_min(column + token->number, columns * 2 / 3), fits};
        } else if (token->kind == HW_TOKEN_CLOSE) {
            current = outer.count ? outer.at[--outer.count] : current;
        } else if (token->kind == HW_TOKEN_TEXT || (token->kind == HW_TOKEN_FILL ? fits : current.fits)) {
            HW_TRY(add_text(out, token->text));
            column += width_of(token);
        } else {
            column = current.indent + token->number;
            HW_TRY(add_line_break(out, column));
        }
    }
    return NULL;
}

hw_error *hw_lay_out(const hw_tokens *tokens, unsigned columns, hw_arena *arena, const char **text) {
    HW_SCOPED_ARRAY characters out = {0};
    HW_TRY(columns ? write_lines(tokens, columns, &out) : write_one_line(tokens, &out));
    HW_TRY(HW_APPEND(&out, '\0'));
    *text = hw_arena_string(arena, out.at);
    return NULL;
}
