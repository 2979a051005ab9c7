/* Each term is spelled as tokens and further terms. Those wait on a stack, so nothing recurses. */
#include "analysis/value/notation.h"

#include "analysis/value/literal.h"
#include "analysis/value/page.h"

#include <inttypes.h>

typedef enum position { DEFINITION, ALONE, OPERAND, ARGUMENT } position;

typedef struct piece {
    hw_token token;
    bool is_term; /* then the token's number says which */
    position position;
} piece;

typedef struct writer {
    hw_terms terms;
    const hw_bounds *bounds;
    bool is_mercury;
    HW_ARRAY(piece) waiting;
    hw_u32s heads, characters;
    hw_tokens tokens;
    hw_written *written;
} writer;

static void release_writer(writer *self) {
    hw_terms_release(&self->terms);
    free(self->waiting.at);
    free(self->heads.at);
    free(self->characters.at);
    free(self->tokens.at);
}

#define FORMAT(self, ...) hw_arena_format(&(self)->terms.arena, __VA_ARGS__)

static void check(writer *self, const hw_error *no_memory) { self->terms.arena.failed |= !!no_memory; }

static void put(writer *self, hw_token_kind kind, uint32_t number, const char *text) {
    check(self, HW_APPEND(&self->waiting, (piece){.token = {kind, number, text}}));
}

static void put_text(writer *self, const char *text) {
    if (*text)
        put(self, HW_TOKEN_TEXT, 0, text);
}

static void put_term(writer *self, uint32_t term, position where) {
    check(self, HW_APPEND(&self->waiting, (piece){{.number = term}, true, where}));
}

static void open_group(writer *self, const char *bracket, uint32_t indent) {
    put_text(self, bracket);
    put(self, HW_TOKEN_OPEN, indent, NULL);
}

static void close_group(writer *self, const char *bracket) {
    put(self, HW_TOKEN_CLOSE, 0, NULL);
    put_text(self, bracket);
}

static void put_separator(writer *self, const char *separator, hw_token_kind kind) {
    put_text(self, separator);
    put(self, kind, 0, " ");
}

static void put_elision(writer *self, uint64_t omitted) {
    self->written->is_elided = true;
    put_text(self, omitted == HW_UNCOUNTED ? "…" : FORMAT(self, "… %" PRIu64 " more", omitted));
}

static const hw_term *term_at(const writer *self, uint32_t index) { return &self->terms.all.at[index]; }
static hw_syntax syntax_of(const writer *self) {
    return self->is_mercury ? HW_SYNTAX_MERCURY : HW_SYNTAX_HASKELL;
}

/* Leaves fill their lines; anything larger gets a line of its own. */
static hw_token_kind break_between(const writer *self, const uint32_t *terms, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (term_at(self, terms[i])->children && !term_at(self, terms[i])->binding)
            return HW_TOKEN_BREAK;
    return HW_TOKEN_FILL;
}

static void put_pair(writer *self, const uint32_t *terms) {
    open_group(self, "(", 0);
    put_term(self, terms[0], ALONE);
    put_separator(self, ",", HW_TOKEN_BREAK);
    put_term(self, terms[1], ALONE);
    close_group(self, ")");
}

/* The term's parts, with commas between. */
static void put_parts(writer *self, const hw_term *term, const char *open, const char *close) {
    const hw_view *view = &term->view;
    size_t count = term->children ? view->parts.count : 0, step = view->form == HW_FORM_PAIRS ? 2 : 1;
    hw_token_kind between =
        view->form == HW_FORM_RECORD ? HW_TOKEN_BREAK : break_between(self, term->children, count);
    open_group(self, open, 0);
    for (size_t i = 0; i < count; i += step) {
        if (i)
            put_separator(self, ",", between);
        if (view->parts.at[i].label)
            put_text(self, FORMAT(self, "%s = ", view->parts.at[i].label));
        if (step == 2)
            put_pair(self, term->children + i);
        else
            put_term(self, term->children[i], ALONE);
    }
    if (count && view->omitted)
        put_separator(self, ",", between);
    if (count < view->parts.count || view->omitted)
        put_elision(self, count < view->parts.count ? HW_UNCOUNTED : view->omitted);
    close_group(self, close);
}

static void put_application(writer *self, const hw_term *term, const char *open, const char *close) {
    size_t count = term->children ? term->view.parts.count : 0;
    hw_token_kind between = break_between(self, term->children, count);
    open_group(self, open, 2);
    put_text(self, term->view.name);
    for (size_t i = 0; i < count; i++) {
        put(self, between, 0, " ");
        put_term(self, term->children[i], ARGUMENT);
    }
    if (count < term->view.parts.count || term->view.omitted) {
        put(self, between, 0, " ");
        put_elision(self, count ? term->view.omitted : HW_UNCOUNTED);
    }
    close_group(self, close);
}

static void put_characters(writer *self, char quote) {
    put_text(self, hw_quote(&self->terms.arena, syntax_of(self), quote, self->characters.at,
                            self->characters.count));
}

static void put_string(writer *self, const hw_view *view) {
    uint64_t used = 0;
    check(self, hw_decode_string(view, self->bounds->characters, &self->characters, &used));
    put_characters(self, '"');
    if (used == view->byte_count)
        return;
    self->written->is_elided = true;
    put_text(self, FORMAT(self, "…(%" PRIu64 " bytes in all)", view->byte_count));
}

static void put_infix(writer *self, const hw_term *term, position where) {
    open_group(self, where >= OPERAND ? "(" : "", 0);
    for (size_t i = 0; i < 2; i++) {
        if (i)
            put_separator(self, FORMAT(self, " %s", term->view.name), HW_TOKEN_BREAK);
        if (term->children)
            put_term(self, term->children[i], OPERAND);
        else
            put_elision(self, HW_UNCOUNTED);
    }
    close_group(self, where >= OPERAND ? ")" : "");
}

/* Collects the heads as far as the list is plain, and gives the tail that is left. */
static uint32_t collect_heads(writer *self, uint32_t cell) {
    self->heads.count = 0;
    while (cell != HW_NO_TERM && term_at(self, cell)->view.form == HW_FORM_CONS) {
        const hw_term *term = term_at(self, cell);
        if (!term->children)
            return HW_NO_TERM;
        if (term->binding && self->heads.count)
            break;
        const hw_view *head = &term_at(self, term->children[0])->view;
        check(self, HW_APPEND(&self->heads, term->children[0]));
        if (head->form == HW_FORM_CHARACTER && !self->is_mercury)
            check(self, HW_APPEND(&self->characters, head->character));
        cell = term->children[1];
    }
    return cell;
}

static void put_list(writer *self, uint32_t cell, position where) {
    uint32_t tail = collect_heads(self, cell);
    size_t count = self->heads.count;
    bool is_cut = tail == HW_NO_TERM, goes_on = !is_cut && term_at(self, tail)->view.form != HW_FORM_NIL;
    bool is_string = count && self->characters.count == count;
    bool has_brackets = !is_string && (self->is_mercury || !goes_on);
    bool has_parentheses = !has_brackets && goes_on && where >= OPERAND;
    hw_token_kind between = is_string ? HW_TOKEN_FILL : break_between(self, self->heads.at, count);

    open_group(self, has_brackets ? "[" : has_parentheses ? "(" : "", 0);
    if (is_string)
        put_characters(self, '"');
    for (size_t i = 0; i < count && !is_string; i++) {
        put_term(self, self->heads.at[i], has_brackets ? ALONE : OPERAND);
        if (i + 1 < count || is_cut)
            put_separator(self, has_brackets ? "," : " :", between);
    }
    if (is_cut)
        put_elision(self, HW_UNCOUNTED);
    if (goes_on) {
        put_separator(self, has_brackets ? " |" : is_string ? " ++" : " :", between);
        put_term(self, tail, OPERAND);
    }
    close_group(self, has_brackets ? "]" : has_parentheses ? ")" : "");
}

/* A string, a record or a collection, after its name if it has one. */
static void put_named(writer *self, const hw_term *term, position where) {
    const hw_view *view = &term->view;
    bool is_call = view->name && self->is_mercury, needs_parentheses = view->name && where == ARGUMENT;
    if (view->name)
        put_text(self, FORMAT(self, is_call ? "%s(" : needs_parentheses ? "(%s " : "%s ", view->name));
    if (view->form == HW_FORM_STRING)
        put_string(self, view);
    else if (view->form == HW_FORM_RECORD)
        put_parts(self, term, "{", "}");
    else
        put_parts(self, term, "[", "]");
    if (is_call || needs_parentheses)
        put_text(self, ")");
}

static const char *binding_name(writer *self, const hw_term *term) {
    return FORMAT(self, "%c%" PRIu32, self->is_mercury ? 'X' : 'x', term->binding);
}

static void spell(writer *self, uint32_t index, position where) {
    const hw_term *term = term_at(self, index);
    const hw_view *view = &term->view;
    bool is_bare = where != ARGUMENT || (!view->parts.count && !view->omitted);
    self->characters.count = 0;
    if (term->binding && where != DEFINITION) {
        put_text(self, binding_name(self, term));
        return;
    }
    switch (view->form) {
    case HW_FORM_UNREADABLE:
        self->written->has_unreadable = true;
        put_text(self, FORMAT(self, "<unreadable 0x%" PRIx64 ">", view->address));
        break;
    case HW_FORM_ATOM:
        put_text(self,
                 *view->name == '-' && where >= OPERAND ? FORMAT(self, "(%s)", view->name) : view->name);
        break;
    case HW_FORM_CHARACTER:
        put_text(self, hw_quote(&self->terms.arena, syntax_of(self), '\'', &view->character, 1));
        break;
    case HW_FORM_APPLY:
        if (self->is_mercury && view->parts.count)
            put_parts(self, term, FORMAT(self, "%s(", view->name), ")");
        else
            put_application(self, term, is_bare ? "" : "(", is_bare ? "" : ")");
        break;
    case HW_FORM_OPAQUE:
        put_application(self, term, "<", ">");
        break;
    case HW_FORM_INFIX:
        put_infix(self, term, where);
        break;
    case HW_FORM_TUPLE:
        put_parts(self, term, self->is_mercury ? "{" : "(", self->is_mercury ? "}" : ")");
        break;
    case HW_FORM_CONS:
        put_list(self, index, where);
        break;
    case HW_FORM_NIL:
        put_text(self, "[]");
        break;
    default:
        put_named(self, term, where);
    }
}

static void spell_whole(writer *self) {
    if (!self->terms.bindings) {
        put_term(self, 0, ALONE);
        return;
    }
    open_group(self, "", 0);
    put_text(self, "let ");
    for (uint32_t index = 0; index < self->terms.all.count; index++) {
        const hw_term *term = term_at(self, index);
        if (!term->binding)
            continue;
        if (term->binding > 1)
            put(self, HW_TOKEN_BREAK, sizeof "let", "; ");
        put_text(self, FORMAT(self, "%s = ", binding_name(self, term)));
        put_term(self, index, DEFINITION);
    }
    put(self, HW_TOKEN_BREAK, 0, " ");
    put_text(self, "in ");
    put_term(self, 0, ALONE);
    close_group(self, "");
}

static void reverse_from(writer *self, size_t first) {
    for (size_t last = self->waiting.count; first + 1 < last; first++) {
        piece swapped = self->waiting.at[first];
        self->waiting.at[first] = self->waiting.at[--last];
        self->waiting.at[last] = swapped;
    }
}

hw_error *hw_write_value(hw_runtime *runtime, hw_value value, const hw_bounds *bounds, unsigned columns,
                         hw_arena *arena, hw_written *written) {
    *written = (hw_written){0};
    HW_SCOPED(release_writer)
    writer self = {.bounds = bounds,
                   .is_mercury = runtime->ops->values->syntax == HW_SYNTAX_MERCURY,
                   .written = written};
    HW_TRY(hw_terms_explore(runtime, value, bounds, &self.terms));
    spell_whole(&self);
    reverse_from(&self, 0);
    while (self.waiting.count && !self.terms.arena.failed) {
        piece next = self.waiting.at[--self.waiting.count];
        size_t first = self.waiting.count;
        if (next.is_term)
            spell(&self, next.token.number, next.position);
        else
            HW_TRY(HW_APPEND(&self.tokens, next.token));
        reverse_from(&self, first);
    }
    return self.terms.arena.failed ? HW_NO_MEMORY : hw_lay_out(&self.tokens, columns, arena, &written->text);
}
