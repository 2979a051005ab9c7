/* Rows at all levels are taken largest first. A row is divided by the next key only once it has been taken,
 * so that nothing is named in vain. */
#include "analysis/census/census.h"

#include "analysis/census/tally.h"
#include "analysis/naming.h"
#include "base/queue.h"
#include "runtime/labels.h"

#include <inttypes.h>

/* The last ones are in the order of the traits. */
typedef enum key {
    CONSTRUCTOR,
    KIND,
    CLOSURE_TYPE,
    MODULE,
    PACKAGE,
    SOURCE,
    COST_CENTRE,
    ERA,
    SIZE,
    KEYS
} key;
static const char *const KEY_NAMES[KEYS] = {"constructor", "kind",        "closure-type", "module", "package",
                                            "source",      "cost-centre", "era",          "size"};

typedef struct keys {
    key at[KEYS];
    size_t count;
} keys;

/* A cell, with what the key of its current level says of it. */
typedef struct item {
    const hw_cell *cell;
    const char *name, *package, *source;
    bool is_guess;
} item;

typedef struct draft {
    size_t parent, level; /* the top is at level 0 */
    size_t first_item, item_count;
    hw_census_row row; /* its omitted figures count all children until they are taken */
    hw_census_row *next_child;
} draft;

typedef struct builder {
    hw_target *target;
    keys by;
    hw_cells cells;
    item *items;
    HW_ARRAY(draft) drafts;
    hw_queue candidates;
    hw_u64s taken;
    hw_arena scratch;
} builder;

static void release_builder(builder *self) {
    free(self->cells.at);
    free(self->drafts.at);
    free(self->candidates.at);
    free(self->taken.at);
    hw_arena_release(&self->scratch);
}

static key key_named(const char *text, size_t length) {
    if (length == strlen("cost-center") && !strncasecmp(text, "cost-center", length))
        return COST_CENTRE;
    key found = 0;
    while (found < KEYS &&
           (strlen(KEY_NAMES[found]) != length || strncasecmp(text, KEY_NAMES[found], length) != 0))
        found++;
    return found;
}

static hw_error *parse_keys(const char *text, keys *by) {
    *by = (keys){.count = !text};
    for (unsigned seen = 0; text; text = strchr(text, ',') ? strchr(text, ',') + 1 : NULL) {
        text += strspn(text, " ");
        size_t length = strcspn(text, ",");
        while (length && text[length - 1] == ' ')
            length--;
        key next = key_named(text, length);
        if (next == KEYS)
            return hw_fail(
                HW_ERROR_USAGE,
                "cannot group by '%.*s'; choose from constructor, kind, closure-type, module, package, "
                "source, cost-centre, era and size",
                (int)length, text);
        if (seen >> next & 1)
            return hw_fail(HW_ERROR_USAGE, "cannot group by %s twice", KEY_NAMES[next]);
        seen |= 1U << next;
        by->at[by->count++] = next;
    }
    return NULL;
}

hw_error *hw_check_census(const hw_census_query *query) { return parse_keys(query->by, &(keys){0}); }

static void describe_by_trait(builder *self, hw_trait trait, item *each) {
    hw_runtime *runtime = self->target->runtime;
    uint64_t value = each->cell->traits[trait];
    hw_type_names names = {0};
    if (trait != HW_TRAIT_SIZE)
        runtime->ops->labels->name(runtime, (hw_label_kind)trait, value, &self->scratch, &names);
    else if (value <= HW_EXACT_SIZES)
        names.name = hw_arena_format(&self->scratch, "%" PRIu64 " bytes", value);
    else
        names.name =
            hw_arena_format(&self->scratch, "%" PRIu64 " to %" PRIu64 " bytes", value / 2 + 1, value);
    each->name = names.name;
    each->source = names.source;
}

static void describe_by_type(builder *self, key by, item *each) {
    hw_target *target = self->target;
    uint32_t id = (uint32_t)each->cell->type;
    hw_type_names names = by <= CLOSURE_TYPE ? hw_brief_names(target, id) : *hw_target_names(target, id);
    const char *const choices[] = {NULL,         names.kind,    names.closure_type,
                                   names.module, names.package, names.source};
    each->name = by == CONSTRUCTOR ? hw_row_key(target, id, &self->scratch) : choices[by];
    each->package = by == CONSTRUCTOR ? names.package : NULL;
    each->is_guess = (by == MODULE || by == PACKAGE) && names.guessed;
    const hw_type *type = &hw_target_type(target, id)->type;
    bool is_compiled = hw_stands_alone(target, id)
                           ? names.label != NULL
                           : type->role == HW_ROLE_DATA || (type->role <= HW_ROLE_THUNK && !type->family);
    if (!each->name && !is_compiled)
        each->name = "(built in)";
}

static int compare_items(const void *a, const void *b) {
    const item *left = a, *right = b;
    int order = strcmp(left->name, right->name);
    return order ? order : strcmp(left->package ? left->package : "", right->package ? right->package : "");
}

static hw_error *divide(builder *self, size_t parent) {
    const draft above = self->drafts.at[parent];
    if (above.level == self->by.count || !above.item_count)
        return NULL;
    key by = self->by.at[above.level];
    item *first = self->items + above.first_item, *end = first + above.item_count;
    for (item *each = first; each < end; each++) {
        *each = (item){.cell = each->cell};
        if (by >= COST_CENTRE)
            describe_by_trait(self, (hw_trait)(by - COST_CENTRE), each);
        else
            describe_by_type(self, by, each);
        each->name = each->name ? each->name : "(unknown)";
    }
    qsort(first, above.item_count, sizeof *first, compare_items);

    for (const item *each = first; first < end; first += each - first) {
        draft child = {parent, above.level + 1, (size_t)(first - self->items),
                       .row = {.name = first->name, .package = first->package, .source = first->source}};
        for (; each < end && !compare_items(each, first); each++, child.item_count++) {
            hw_amount_add(&child.row.amount, each->cell->amount);
            child.row.guessed_bytes += each->is_guess ? each->cell->amount.bytes : 0;
        }
        self->drafts.at[parent].row.omitted_rows++;
        hw_amount_add(&self->drafts.at[parent].row.omitted, child.row.amount);
        HW_TRY(hw_queue_push(&self->candidates, ~child.row.amount.bytes, self->drafts.count));
        HW_TRY(HW_APPEND(&self->drafts, child));
    }
    return NULL;
}

static hw_error *take_rows(builder *self, size_t limit) {
    if (!(self->items = HW_NEW(&self->scratch, item, self->cells.count)))
        return HW_NO_MEMORY;
    draft top = {.item_count = self->cells.count};
    HW_EACH(cell, &self->cells) {
        self->items[cell - self->cells.at].cell = cell;
        hw_amount_add(&top.row.amount, cell->amount);
    }
    HW_TRY(HW_APPEND(&self->drafts, top));
    HW_TRY(divide(self, 0));
    while (self->candidates.count && (!limit || self->taken.count < limit)) {
        uint64_t next = hw_queue_pop(&self->candidates).value;
        const draft *each = &self->drafts.at[next];
        hw_census_row *parent = &self->drafts.at[each->parent].row;
        parent->child_count++;
        parent->omitted_rows--;
        parent->omitted.objects -= each->row.amount.objects;
        parent->omitted.bytes -= each->row.amount.bytes;
        HW_TRY(HW_APPEND(&self->taken, next));
        HW_TRY(divide(self, next));
    }
    return self->scratch.failed ? HW_NO_MEMORY : NULL;
}

static void name_row(builder *self, const draft *from, hw_arena *arena, hw_census_row *row) {
    uint32_t type = (uint32_t)self->items[from->first_item].cell->type;
    if (self->by.at[from->level - 1] == CONSTRUCTOR && hw_stands_alone(self->target, type)) {
        const hw_type_names *names = hw_target_names(self->target, type);
        row->name = names->name;
        row->package = names->package;
        row->source = names->source;
        row->type = names->type;
        row->label = names->label;
        row->guessed_bytes = names->guessed ? row->amount.bytes : 0;
    }
    const char **strings[] = {&row->name, &row->package, &row->source, &row->type, &row->label};
    for (size_t i = 0; i < HW_COUNT(strings); i++)
        *strings[i] = hw_arena_string(arena, *strings[i]);
}

static hw_error *write_rows(builder *self, hw_arena *arena) {
    draft *top = self->drafts.at;
    top->row.children = top->next_child = HW_NEW(arena, hw_census_row, top->row.child_count);
    HW_EACH(index, &self->taken) {
        draft *each = &self->drafts.at[*index];
        each->row.children = each->next_child = HW_NEW(arena, hw_census_row, each->row.child_count);
        if (arena->failed)
            return HW_NO_MEMORY;
        name_row(self, each, arena, &each->row);
        *self->drafts.at[each->parent].next_child++ = each->row;
    }
    return NULL;
}

typedef struct meter {
    hw_meter base;
    const hw_marks *marks;
} meter;

static hw_error *measure(const hw_meter *self, const hw_ranges *ranges, uint64_t *bytes) {
    return hw_marks_measure(((const meter *)self)->marks, ranges, bytes);
}

static hw_error *account(hw_target *target, hw_arena *arena, hw_census *census) {
    HW_SCOPED_ARRAY hw_figures figures = {0};
    meter marks = {{measure, target->marks.total.bytes}, &target->marks};
    HW_TRY(target->runtime->ops->account(target->runtime, &marks.base, &figures));
    census->accounting = hw_arena_copy(arena, figures.at, figures.count, sizeof *figures.at);
    census->accounting_count = figures.count;
    return NULL;
}

hw_error *hw_build_census(hw_target *target, const hw_census_query *query, hw_arena *arena,
                          hw_census *census) {
    HW_SCOPED(release_builder) builder self = {.target = target};
    HW_TRY(parse_keys(query->by, &self.by));
    const char *by = NULL;
    unsigned traits = 0;
    for (const key *each = self.by.at; each < self.by.at + self.by.count; each++) {
        by = by ? hw_arena_format(arena, "%s,%s", by, KEY_NAMES[*each]) : KEY_NAMES[*each];
        traits |= 1U << *each >> COST_CENTRE;
    }
    HW_TRY(hw_tally(target, traits, query->under, &self.cells));
    HW_TRY(take_rows(&self, query->limit));
    HW_TRY(write_rows(&self, arena));

    const hw_census_row *top = &self.drafts.at->row;
    *census = (hw_census){.by = by,
                          .under = query->under ? hw_arena_escaped(arena, query->under, strlen(query->under))
                                                : NULL,
                          .total = top->amount,
                          .rows = top->children,
                          .row_count = top->child_count,
                          .omitted_rows = top->omitted_rows,
                          .omitted = top->omitted};
    hw_describe_target(target, arena, &census->about);
    return query->accounting && target->runtime->ops->account ? account(target, arena, census) : NULL;
}

hw_error *hw_ask_census(hw_target *target, const hw_census_query *query, hw_census **out) {
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_census census;
    HW_TRY(hw_build_census(target, query, &arena, &census));
    return hw_finish_answer(&arena, &census, sizeof census, out);
}
