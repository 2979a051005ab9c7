#include "runtime/mercury/terms.h"

#include "runtime/mercury/mercury.h"

enum { MAX_WRAPPERS = 64, MAX_INDIRECTIONS = 8 };
#define MAX_WORDS ((uint64_t)1 << 40)

static uint64_t low_bits(uint64_t word, unsigned bits) { return word & (((uint64_t)1 << bits) - 1); }

static const mercury_functor *functor_with(const mercury_tag *tag, uint64_t secondary) {
    if (secondary < tag->count && tag->functors[secondary].secondary_tag == secondary)
        return &tag->functors[secondary];
    for (uint32_t i = 0; i < tag->count; i++)
        if (tag->functors[i].secondary_tag == secondary)
            return &tag->functors[i];
    return NULL;
}

static const mercury_functor *union_functor(const mercury_runtime *mercury, const mercury_tag *tag,
                                            uint64_t word) {
    uint64_t cell = word & ~(uint64_t)MR_TAG_MASK;
    switch (tag->kind) {
    case MR_SECTAG_LOCAL:
        return functor_with(tag, word >> MR_TAG_BITS);
    case MR_SECTAG_LOCAL_BITS:
        return functor_with(tag, low_bits(word >> MR_TAG_BITS, tag->bits));
    case MR_SECTAG_REMOTE:
        return functor_with(tag, mercury_word(mercury, cell));
    case MR_SECTAG_REMOTE_BITS:
        return functor_with(tag, low_bits(mercury_word(mercury, cell), tag->bits));
    default:
        return tag->functors;
    }
}

bool hw_mercury_decode(mercury_runtime *mercury, mercury_value value, mercury_term *term) {
    mercury_type *type = value.type;
    hw_mercury_expand(mercury, type);
    uint64_t cell = value.word & ~(uint64_t)MR_TAG_MASK;
    const mercury_functor *functor =
        type->form == MERCURY_UNION
            ? union_functor(mercury, &type->tags[value.word & MR_TAG_MASK], value.word)
        : type->form == MERCURY_CLOSURE
            ? hw_mercury_closure_functor(mercury, type, mercury_word(mercury, cell))
            : type->tags[0].functors;
    if (!functor)
        return false;
    *term = (mercury_term){functor, value.word, 0, functor->arity, functor->words};
    if (type->form == MERCURY_ARRAY || type->form == MERCURY_CLOSURE) {
        bool is_array = type->form == MERCURY_ARRAY;
        term->arity = mercury_word(mercury, cell + (is_array ? 0 : MR_CLOSURE_COUNT));
        if (!is_array && term->arity > MR_MOST_CAPTURED)
            return false;
        term->words = hw_min(term->arity, MAX_WORDS) + (is_array ? 1 : MR_CLOSURE_VALUES / MR_WORD);
    }
    if (term->words || type->form <= MERCURY_BITMAP)
        term->cell = cell;
    return !term->words || hw_image_at(mercury->base.image, cell, term->words * MR_WORD);
}

uint64_t hw_mercury_class_member(const mercury_runtime *mercury, uint64_t class_info, uint64_t number) {
    uint64_t extra = mercury_word(mercury, mercury_word(mercury, class_info));
    return mercury_word(mercury, class_info + (extra + number) * MR_WORD);
}

bool hw_mercury_locate(const mercury_locator *locator, uint64_t location, uint64_t *word) {
    const mercury_runtime *mercury = locator->scope.mercury;
    uint64_t members[MAX_INDIRECTIONS];
    size_t depth = 0;
    for (; low_bits(location, MR_LOCATION_BITS) == MR_IN_CLASS_INFO && depth < MAX_INDIRECTIONS; depth++) {
        members[depth] = low_bits(location >> MR_LOCATION_BITS, MR_CLASS_OFFSET_BITS);
        location >>= MR_LOCATION_BITS + MR_CLASS_OFFSET_BITS;
    }
    bool is_constant = !(location % 4);
    if (is_constant ? !hw_image_read(mercury->base.image, location, word, sizeof *word)
                    : !locator->fetch(locator, (unsigned)low_bits(location, MR_LOCATION_BITS),
                                      location >> MR_LOCATION_BITS, word))
        return false;
    while (depth)
        *word = hw_mercury_class_member(mercury, *word, members[--depth]);
    return true;
}

mercury_type *hw_mercury_parameter(const mercury_scope *scope, unsigned number) {
    const mercury_locator *locator = (const mercury_locator *)scope;
    mercury_runtime *mercury = scope->mercury;
    uint64_t type_info;
    if (!locator->parameters || number > mercury_word(mercury, locator->parameters) ||
        !hw_mercury_locate(locator, mercury_word(mercury, locator->parameters + number * MR_WORD),
                           &type_info))
        return NULL;
    return hw_mercury_type(mercury, type_info, NULL);
}

/* A closure's layout speaks of its captured values as registers. */
static bool fetch_captured(const mercury_locator *locator, unsigned kind, uint64_t number, uint64_t *word) {
    const mercury_term *closure = locator->context;
    if (kind != MR_IN_REGISTER || !number || number > closure->arity)
        return false;
    *word = mercury_word(locator->scope.mercury, closure->cell + MR_CLOSURE_VALUES + (number - 1) * MR_WORD);
    return true;
}

static mercury_type *captured_type(mercury_runtime *mercury, const mercury_term *closure, uint64_t index) {
    uint64_t layout = closure->functor->description;
    if (index >= mercury_word(mercury, layout + MR_CAPTURE_COUNT))
        return mercury->types.by_id[0];
    mercury_locator locator = {{hw_mercury_parameter, mercury},
                               mercury_word(mercury, layout + MR_CAPTURE_TYPE_PARAMETERS),
                               fetch_captured,
                               closure};
    return hw_mercury_type(mercury, mercury_word(mercury, layout + MR_CAPTURE_TYPES + index * MR_WORD),
                           &locator.scope);
}

mercury_value hw_mercury_argument(mercury_runtime *mercury, const mercury_term *term, uint64_t index,
                                  uint64_t *address) {
    const mercury_functor *functor = term->functor;
    mercury_form form = functor->type->form;
    if (form == MERCURY_CLOSURE) {
        *address = term->cell + MR_CLOSURE_VALUES + index * MR_WORD;
        return (mercury_value){captured_type(mercury, term, index), mercury_word(mercury, *address)};
    }
    const mercury_argument *argument = &functor->arguments[form == MERCURY_ARRAY ? 0 : index];
    mercury_value value = {argument->type, term->word};
    if (!value.type)
        value.type = term->cell ? hw_mercury_argument_type(mercury, functor, argument, term->cell)
                                : mercury->types.by_id[0];
    uint64_t word = form == MERCURY_ARRAY ? 1 + index : (uint64_t)argument->word;
    *address = word < term->words ? term->cell + word * MR_WORD : 0;
    if (*address)
        value.word = mercury_word(mercury, *address);
    else if (form == MERCURY_UNION && !argument->bits)
        value.word &= ~(uint64_t)MR_TAG_MASK; /* a direct argument */
    if (argument->bits) {
        value.word = low_bits(value.word >> argument->shift, argument->bits);
        *address = 0;
    }
    return value;
}

/* Looks through what is represented as its argument. False if the value is no pointer. */
static bool unwrap(mercury_runtime *mercury, mercury_value *value) {
    for (unsigned depth = 0; depth < MAX_WRAPPERS && value->type && value->type->form < MERCURY_SIGNED;
         depth++) {
        mercury_type *type = value->type;
        if (type->form < MERCURY_UNION)
            return type->form != MERCURY_TUPLE || type->arity;
        hw_mercury_expand(mercury, type);
        const mercury_tag *tag = &type->tags[type->form == MERCURY_UNION ? value->word & MR_TAG_MASK : 0];
        if (!tag->count)
            return true; /* nonsense, which the tracer will report */
        if (type->form == MERCURY_UNION && tag->kind != MR_SECTAG_DIRECT)
            return tag->functors->words;
        if (type->form == MERCURY_UNION)
            value->word &= ~(uint64_t)MR_TAG_MASK;
        value->type = tag->functors->arguments->type;
    }
    return false;
}

bool hw_mercury_refers(mercury_runtime *mercury, mercury_value value, uint32_t *hint) {
    if (!unwrap(mercury, &value))
        return false;
    uint64_t cell = value.word & ~(uint64_t)MR_TAG_MASK;
    const boehm_block *block = hw_boehm_cell(&mercury->heap, cell);
    *hint = mercury_hint(value.type, value.type->form == MERCURY_UNION ? value.word : 0);
    if (block)
        return block->kind != BOEHM_UNCOLLECTABLE;
    /* Constants hold nothing in the heap, and C code makes strings anywhere. A term elsewhere is damage. */
    return value.type->form > MERCURY_STRING && cell && !hw_module_at(mercury->base.image, cell);
}
