#include "analysis/value/terms.h"

#include "base/map.h"

/* Of a first look, which may find an object that has its term already. */
enum { GLANCE_WIDTH = 32 };

/* Constants are written out wherever they occur, until there have been this many. That bounds a cycle of
 * them, and a graph that doubles at each level. */
enum { MOST_REPEATED = 100000 };

/* A shared atom is written out wherever it occurs, unless it is longer than this. */
enum { LONGEST_REPEATED = 60 };

typedef struct explorer {
    hw_runtime *runtime;
    const hw_bounds *bounds;
    hw_terms *terms;
    hw_map by_address;
    uint64_t spent, constants;
    hw_view view; /* the latest, whose room for parts is used again */
} explorer;

static void release_explorer(explorer *self) {
    hw_map_clear(&self->by_address);
    free(self->view.parts.at);
}

void hw_terms_release(hw_terms *terms) {
    free(terms->all.at);
    hw_arena_release(&terms->arena);
}

/* Runtimes may give more than is wanted, and a damaged heap may give the wrong number for the form. */
static void trim(hw_view *view) {
    size_t step = view->form == HW_FORM_PAIRS ? 2 : 1, given = view->parts.count / step;
    bool is_collection = view->form == HW_FORM_SEQUENCE || view->form == HW_FORM_PAIRS;
    if (is_collection) {
        size_t kept = hw_min(given, view->width);
        view->omitted += view->omitted == HW_UNCOUNTED ? 0 : given - kept;
        view->parts.count = kept * step;
    }
    if ((view->form == HW_FORM_CONS || view->form == HW_FORM_INFIX) && given != 2)
        view->form = HW_FORM_UNREADABLE;
    if (view->form == HW_FORM_UNREADABLE)
        view->parts.count = 0;
}

static const hw_view *look_at(explorer *self, const hw_part *part, uint64_t width) {
    hw_view *view = &self->view;
    *view = (hw_view){.arena = &self->terms->arena, .width = width, .parts = view->parts};
    view->parts.count = 0;
    if (part->text) {
        view->form = HW_FORM_ATOM;
        view->name = part->text;
        return view;
    }
    self->runtime->ops->values->view(self->runtime, part->value, view);
    trim(view);
    if (view->form == HW_FORM_UNREADABLE)
        *view = (hw_view){.address = part->value.word, .parts = view->parts};
    return view;
}

static bool find_term(const explorer *self, uint64_t address, uint64_t hint, uint64_t *index) {
    return hw_map_get(&self->by_address, address, index) && self->terms->all.at[*index].hint == hint &&
           !self->terms->all.at[*index].view.is_constant;
}

static hw_error *add_term(explorer *self, const hw_part *part, uint32_t depth, bool has_identity) {
    hw_terms *terms = self->terms;
    /* What was too large for a glance has left parts out, or has become an atom such as <a number of N
     * words>. */
    bool may_be_cut = self->view.omitted || (self->view.form == HW_FORM_ATOM && *self->view.name == '<');
    if (may_be_cut && self->view.width < self->bounds->width)
        look_at(self, part, self->bounds->width);
    hw_view view = self->view;
    view.parts.at = hw_arena_copy(&terms->arena, view.parts.at, view.parts.count, sizeof *view.parts.at);
    if (terms->arena.failed || terms->all.count == HW_NO_TERM)
        return HW_NO_MEMORY;
    if (has_identity)
        HW_TRY(hw_map_put(&self->by_address, view.address, terms->all.count));
    return HW_APPEND(&terms->all, (hw_term){.view = view, .hint = part->value.hint, .depth = depth});
}

/* With `only_known`, an object that has no term yet gets none, unless it ends a list.
 *
 * Viewing a large object takes long, so that is not repeated for each pointer to it. */
static hw_error *reach(explorer *self, const hw_part *part, uint32_t depth, bool only_known, uint32_t *term) {
    uint64_t index, hint = part->value.hint;
    if (part->text || !find_term(self, part->value.word & self->runtime->pointer_mask, hint, &index)) {
        const hw_view *view = look_at(self, part, hw_min(self->bounds->width, GLANCE_WIDTH));
        bool has_identity = view->address && view->form != HW_FORM_UNREADABLE &&
                            (!view->is_constant || ++self->constants > MOST_REPEATED);
        if (!has_identity || !hw_map_get(&self->by_address, view->address, &index)) {
            *term = HW_NO_TERM;
            if (only_known && view->form == HW_FORM_CONS)
                return NULL;
            index = self->terms->all.count;
            HW_TRY(add_term(self, part, depth, has_identity));
        }
    }
    self->terms->all.at[index].references++;
    *term = (uint32_t)index;
    return NULL;
}

static hw_error *open_list(explorer *self, uint32_t cell) {
    hw_terms *terms = self->terms;
    uint32_t depth = terms->all.at[cell].depth;
    bool is_string = true;
    for (uint64_t length = 1;; length++) {
        const hw_part *parts = terms->all.at[cell].view.parts.at;
        uint32_t *children = terms->all.at[cell].children = HW_NEW(&terms->arena, uint32_t, 2);
        if (!children)
            return HW_NO_MEMORY;
        HW_TRY(reach(self, &parts[0], depth + 1, false, &children[0]));
        is_string &= terms->all.at[children[0]].view.form == HW_FORM_CHARACTER;
        self->spent += !is_string;
        bool is_full = length >= (is_string ? self->bounds->characters : self->bounds->width);
        HW_TRY(reach(self, &parts[1], depth, is_full, &children[1]));
        cell = children[1];
        if (is_full || terms->all.at[cell].view.form != HW_FORM_CONS || terms->all.at[cell].children)
            return NULL;
    }
}

static hw_error *open_term(explorer *self, uint32_t index) {
    hw_term term = self->terms->all.at[index];
    if (term.view.form == HW_FORM_CONS)
        return open_list(self, index);
    uint32_t *children = HW_NEW(&self->terms->arena, uint32_t, term.view.parts.count);
    if (!children)
        return HW_NO_MEMORY;
    self->terms->all.at[index].children = children;
    self->spent += term.view.parts.count;
    for (size_t i = 0; i < term.view.parts.count; i++)
        HW_TRY(reach(self, &term.view.parts.at[i], term.depth + 1, false, &children[i]));
    return NULL;
}

/* A string is a leaf to its reader, so it is shown even on the last level. */
static bool is_wanted(explorer *self, const hw_term *term) {
    if (term->depth < self->bounds->depth && self->spent < self->bounds->terms)
        return true;
    return term->view.form == HW_FORM_CONS &&
           look_at(self, &term->view.parts.at[0], 0)->form == HW_FORM_CHARACTER &&
           term->depth <= self->bounds->depth;
}

static bool deserves_a_name(const hw_term *term) {
    const hw_view *view = &term->view;
    return term->references > 1 && (term->children || view->byte_count ||
                                    (view->form == HW_FORM_ATOM && strlen(view->name) > LONGEST_REPEATED));
}

hw_error *hw_terms_explore(hw_runtime *runtime, hw_value value, const hw_bounds *bounds, hw_terms *terms) {
    HW_SCOPED(release_explorer) explorer self = {.runtime = runtime, .bounds = bounds, .terms = terms};
    uint32_t first;
    HW_TRY(reach(&self, &(hw_part){.value = value}, 0, false, &first));
    for (uint32_t index = 0; index < terms->all.count; index++) {
        const hw_term *term = &terms->all.at[index];
        if (term->view.parts.count && !term->children && is_wanted(&self, term))
            HW_TRY(open_term(&self, index));
    }
    HW_EACH(term, &terms->all) {
        if (deserves_a_name(term))
            term->binding = ++terms->bindings;
    }
    return NULL;
}
