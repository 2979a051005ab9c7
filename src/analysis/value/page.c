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

static hw_error *write_lines(const hw_tokens *tokens, const uint64_t *needs, unsigned columns, FILE *out) {
    HW_SCOPED_ARRAY HW_ARRAY(group) outer = {0};
    group current = {.fits = true};
    uint64_t column = 0;
    for (size_t i = 0; i < tokens->count; i++) {
        const hw_token *token = &tokens->at[i];
        bool fits = !columns || column + needs[i] <= columns;
        if (token->kind == HW_TOKEN_OPEN) {
            HW_TRY(HW_APPEND(&outer, current));
            current = (group){hw_min(column + token->number, columns * 2 / 3), fits};
        } else if (token->kind == HW_TOKEN_CLOSE) {
            current = outer.count ? outer.at[--outer.count] : current;
        } else if (token->kind == HW_TOKEN_TEXT || (token->kind == HW_TOKEN_FILL ? fits : current.fits)) {
            fputs(token->text, out);
            column += width_of(token);
        } else {
            column = current.indent + token->number;
            fprintf(out, "\n%*s", (int)column, "");
        }
    }
    return ferror(out) || fflush(out) ? HW_NO_MEMORY : NULL;
}

hw_error *hw_lay_out(const hw_tokens *tokens, unsigned columns, hw_arena *arena, const char **text) {
    HW_SCOPED_MEMORY uint64_t *needs = calloc(tokens->count + 1, sizeof *needs);
    HW_SCOPED_MEMORY char *lines = NULL;
    size_t size;
    HW_SCOPED_FILE FILE *out = open_memstream(&lines, &size);
    if (!needs || !out)
        return HW_NO_MEMORY;
    HW_TRY(measure(tokens, needs));
    HW_TRY(write_lines(tokens, needs, columns, out));
    *text = hw_arena_string(arena, lines);
    return NULL;
}
