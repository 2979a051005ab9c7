#include "runtime/mercury/variables.h"

#include "runtime/mercury/mercury.h"

/* A label with more is damaged. Its slots are then guessed at, like any without a variable. */
enum { MAX_LONG_LOCATIONS = 4096 };

static unsigned slot_kind(const mercury_position *position) {
    return position->site.procedure->is_nondet ? MR_IN_NONDET_SLOT : MR_IN_DET_SLOT;
}

static bool fetch_slot(const mercury_locator *locator, unsigned kind, uint64_t number, uint64_t *word) {
    const mercury_position *position = locator->context;
    uint64_t address = kind == slot_kind(position) ? hw_mercury_slot_address(position, number) : 0;
    return address && hw_image_read(locator->scope.mercury->base.image, address, word, sizeof *word);
}

/* The long locations come first. A short one is given in the long form. */
static uint64_t location_of(const mercury_runtime *mercury, uint64_t label, uint64_t index,
                            unsigned long_count) {
    static const uint8_t KINDS[] = {MR_IN_REGISTER, MR_IN_DET_SLOT, MR_IN_NONDET_SLOT, MR_IN_REGISTER};
    if (index < long_count)
        return mercury_word(mercury,
                            mercury_word(mercury, label + MR_LABEL_LONG_LOCATIONS) + index * MR_WORD);
    uint64_t code = mercury_unsigned(
        mercury, mercury_word(mercury, label + MR_LABEL_SHORT_LOCATIONS) + index - long_count, 1);
    return code >> 2 << MR_LOCATION_BITS | KINDS[code & 3];
}

/* What a label says of one variable. */
typedef struct described {
    uint64_t location, description;
    mercury_type *type; /* NULL if it has variables, and so differs from frame to frame */
    unsigned number;
} described;

typedef struct label_variables {
    uint64_t parameters;
    unsigned count;
    described at[];
} label_variables;

typedef struct probe {
    mercury_scope scope;
    bool *has_variables;
} probe;

static mercury_type *note_variable(const mercury_scope *scope, unsigned number) {
    (void)number;
    *((const probe *)scope)->has_variables = true;
    return NULL;
}

static label_variables *read_label(mercury_runtime *mercury, uint64_t label) {
    int64_t counts = mercury_signed(mercury, label + MR_LABEL_VARIABLE_COUNT, MR_WORD);
    counts = counts > 0 && counts >> MR_SHORT_COUNT_BITS <= MAX_LONG_LOCATIONS ? counts : 0;
    unsigned long_count = (unsigned)(counts >> MR_SHORT_COUNT_BITS),
             count = long_count + (unsigned)(counts % (1 << MR_SHORT_COUNT_BITS));
    label_variables *all = hw_arena_allocate(&mercury->base.arena, 1, sizeof *all + count * sizeof *all->at);
    if (!all || !count)
        return all;
    all->parameters = mercury_word(mercury, label + MR_LABEL_TYPE_PARAMETERS);
    uint64_t numbers = mercury_word(mercury, label + MR_LABEL_VARIABLE_NUMBERS),
             types = mercury_word(mercury, label + MR_LABEL_TYPES);
    for (uint64_t i = 0; i < count; i++) {
        bool has_variables = false;
        uint64_t description = mercury_word(mercury, types + i * MR_WORD);
        mercury_type *type =
            hw_mercury_type(mercury, description, &(probe){{note_variable, mercury}, &has_variables}.scope);
        all->at[all->count++] =
            (described){location_of(mercury, label, i, long_count), description, has_variables ? NULL : type,
                        numbers ? (unsigned)mercury_unsigned(mercury, numbers + 2 * i, 2) : 0};
    }
    return all;
}

/* A deep stack has few labels, so each is read once. */
static const label_variables *variables_at(mercury_runtime *mercury, uint64_t label) {
    uint64_t known;
    if (!hw_map_get(&mercury->variables, label, &known)) {
        known = (uintptr_t)read_label(mercury, label);
        mercury_check(mercury, hw_map_put(&mercury->variables, label, known));
    }
    return (const label_variables *)known;
}

bool hw_mercury_next_variable(mercury_runtime *mercury, const mercury_frame *frame, unsigned *index,
                              mercury_variable *variable) {
    const mercury_position *position = &frame->position;
    const label_variables *all =
        frame->is_absent || !position->site.label ? NULL : variables_at(mercury, position->site.label);
    while (all && *index < all->count) {
        const described *next = &all->at[(*index)++];
        mercury_locator locator = {{hw_mercury_parameter, mercury}, all->parameters, fetch_slot, position};
        uint64_t word;
        if (!hw_mercury_locate(&locator, next->location, &word))
            continue;
        bool in_slot = next->location % (1 << MR_LOCATION_BITS) == slot_kind(position);
        *variable = (mercury_variable){
            next->number,
            in_slot ? (unsigned)(next->location >> MR_LOCATION_BITS) : 0,
            {next->type ? next->type : hw_mercury_type(mercury, next->description, &locator.scope), word}};
        return true;
    }
    return false;
}
