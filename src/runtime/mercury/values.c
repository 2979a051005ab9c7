/* Terms, for `show` and `--locals`. */
#include "runtime/mercury/mercury.h"

#include "runtime/mercury/terms.h"
#include "runtime/value.h"

#include <inttypes.h>

enum { MAX_ALIASES = 64, MAX_ENUMERATORS = 1 << 16 };

static hw_value exported(mercury_value value) { return (hw_value){value.word, mercury_hint(value.type, 0)}; }

static bool decode(mercury_runtime *mercury, hw_value value, mercury_term *term) {
    mercury_value own = {hw_mercury_hinted(&mercury->types, value.hint), value.word};
    for (uint64_t depth = 0, address; depth < MAX_ALIASES && hw_mercury_decode(mercury, own, term); depth++) {
        if (own.type->form != MERCURY_ALIAS)
            return true;
        own = hw_mercury_argument(mercury, term, 0, &address);
    }
    return false;
}

static const char *name_enumerator(const mercury_runtime *mercury, const mercury_type *type, uint64_t word,
                                   hw_arena *arena) {
    uint64_t table = mercury_word(mercury, type->constructor + MR_CTOR_LAYOUT);
    int64_t count = mercury_signed(mercury, type->constructor + MR_CTOR_FUNCTOR_COUNT, 4);
    count = count < MAX_ENUMERATORS ? count : MAX_ENUMERATORS;
    /* But in subtypes and foreign enumerations, a value is its own index. */
    for (int64_t i = 0; table && i < count; i++) {
        uint64_t functor = mercury_word(mercury, table + (word + (uint64_t)i) % (uint64_t)count * MR_WORD);
        uint64_t value = type->form == MERCURY_FOREIGN_ENUM
                             ? mercury_word(mercury, functor + MR_FOREIGN_ENUM_VALUE)
                             : mercury_unsigned(mercury, functor + MR_ENUM_VALUE, 4);
        if (value == word || type->form == MERCURY_DUMMY)
            return mercury_name(mercury, mercury_word(mercury, functor), arena);
    }
    return type->form == MERCURY_DUMMY ? hw_arena_format(arena, "<%s>", type->name) : NULL;
}

static const char *format_scalar(const mercury_runtime *mercury, const mercury_type *type, uint64_t word,
                                 hw_arena *arena) {
    unsigned spare = type->bits ? 64 - type->bits : 0;
    double number;
    memcpy(&number, &word, sizeof number);
    switch (type->form) {
    case MERCURY_SIGNED:
        return hw_arena_format(arena, "%" PRId64, (int64_t)(word << spare) >> spare);
    case MERCURY_UNSIGNED:
        return hw_arena_format(arena, "%" PRIu64, word << spare >> spare);
    case MERCURY_FLOAT:
        return hw_plain_float_text(arena, number);
    case MERCURY_ENUM:
    case MERCURY_FOREIGN_ENUM:
    case MERCURY_DUMMY:
        return name_enumerator(mercury, type, word, arena);
    default:
        return hw_arena_format(arena, "<%s 0x%" PRIx64 ">", type->base_name, word);
    }
}

static void view_bytes(const mercury_runtime *mercury, const mercury_term *term, hw_view *view) {
    if (term->functor->type->form == MERCURY_STRING) {
        view->bytes = (const uint8_t *)hw_image_string(mercury->base.image, term->word, SIZE_MAX);
        view->byte_count = view->bytes ? strlen((const char *)view->bytes) : 0;
        view->encoding = HW_UTF8;
    } else {
        view->name = "bitmap";
        uint64_t bits = mercury_word(mercury, term->cell);
        view->byte_count = bits / 8 + (bits % 8 > 0);
        view->bytes = hw_image_at(mercury->base.image, term->cell + MR_WORD, view->byte_count);
    }
    view->form = view->bytes ? HW_FORM_STRING : HW_FORM_UNREADABLE;
}

static hw_form form_of(const mercury_term *term) {
    const mercury_type *type = term->functor->type;
    if (type->form == MERCURY_UNION && !strcmp(type->module, "list") && !strcmp(type->base_name, "list"))
        return term->arity == 2 ? HW_FORM_CONS : HW_FORM_NIL;
    return type->form == MERCURY_ARRAY     ? HW_FORM_SEQUENCE
           : type->form == MERCURY_TUPLE   ? HW_FORM_TUPLE
           : type->form == MERCURY_CLOSURE ? HW_FORM_OPAQUE
           : term->arity                   ? HW_FORM_APPLY
                                           : HW_FORM_ATOM;
}

static void view_arguments(mercury_runtime *mercury, const mercury_term *term, hw_view *view) {
    view->form = form_of(term);
    view->name = view->form == HW_FORM_TUPLE ? NULL : term->functor->name;
    uint64_t shown = view->form == HW_FORM_SEQUENCE ? hw_min(term->arity, view->width) : term->arity;
    view->omitted = term->arity - shown;
    for (uint64_t i = 0, address; i < shown; i++)
        hw_view_add(view, (hw_part){.value = exported(hw_mercury_argument(mercury, term, i, &address))});
}

/* A type_info is shown as the type that it stands for. */
static const char *name_type_info(mercury_runtime *mercury, const mercury_term *term, hw_arena *arena) {
    const char *kind = term->functor->name;
    const mercury_type *type = strstr(kind, "class") ? NULL : hw_mercury_type(mercury, term->word, NULL);
    return type && type->id ? hw_arena_format(arena, "<%s %s>", kind, type->name)
                            : hw_arena_format(arena, "<%s>", kind);
}

static void view_value(hw_runtime *runtime, hw_value value, hw_view *view) {
    mercury_runtime *mercury = mercury_of(runtime);
    mercury_term term;
    if (!decode(mercury, value, &term))
        return;
    const mercury_type *type = term.functor->type;
    const boehm_block *block = hw_boehm_cell(&mercury->heap, term.cell);
    if (block && term.words * MR_WORD > block->cell_size)
        return;
    /* A constant string need not be aligned. */
    view->address = type->form == MERCURY_STRING ? term.word : term.cell;
    view->is_constant = !block;
    if (type->form == MERCURY_STRING || type->form == MERCURY_BITMAP) {
        view_bytes(mercury, &term, view);
    } else if (type->form == MERCURY_CHARACTER) {
        view->form = HW_FORM_CHARACTER;
        view->character = (uint32_t)term.word;
    } else if (type->form > MERCURY_BITMAP && type->form < MERCURY_SIGNED) {
        view_arguments(mercury, &term, view);
    } else {
        view->name = type->form == MERCURY_TYPE_INFO ? name_type_info(mercury, &term, view->arena)
                                                     : format_scalar(mercury, type, term.word, view->arena);
        view->form = view->name ? HW_FORM_ATOM : HW_FORM_UNREADABLE;
    }
}

static hw_value of_object(hw_runtime *runtime, uint64_t address, uint32_t hint) {
    (void)runtime;
    return (hw_value){address | (hint & MR_TAG_MASK), hint};
}

static void dissect_arguments(mercury_runtime *mercury, const mercury_term *term, hw_anatomy *anatomy) {
    uint64_t names = term->functor->type->form == MERCURY_UNION
                         ? mercury_word(mercury, term->functor->description + MR_FUNCTOR_FIELD_NAMES)
                         : 0;
    uint64_t shown = hw_anatomy_open_list(anatomy, "arguments", term->arity);
    for (uint64_t i = 0, address; i < shown; i++) {
        mercury_value argument = hw_mercury_argument(mercury, term, i, &address);
        const char *name =
            names ? mercury_name(mercury, mercury_word(mercury, names + i * MR_WORD), anatomy->arena) : NULL;
        const char *text = name ? hw_arena_format(anatomy->arena, "%s :: %s", name, argument.type->name)
                                : argument.type->name;
        uint32_t hint;
        hw_datum datum = {HW_DATUM_WORD, NULL, exported(argument), text, NULL};
        if (hw_mercury_refers(mercury, argument, &hint))
            datum.kind = HW_DATUM_POINTER;
        anatomy->arena->failed |= !!HW_APPEND(&anatomy->fields, datum);
    }
    hw_anatomy_close(anatomy);
}

static bool dissect(hw_runtime *runtime, hw_value value, hw_anatomy *anatomy) {
    mercury_runtime *mercury = mercury_of(runtime);
    mercury_value own = {hw_mercury_hinted(&mercury->types, value.hint), value.word};
    uint64_t address = value.word & ~(uint64_t)MR_TAG_MASK;
    uint32_t hint;
    hw_type type = {
        .key = hw_mercury_refers(mercury, own, &hint) ? hw_mercury_type_key(runtime, address, hint) : 0};
    mercury_term term;
    if (!type.key || !decode(mercury, of_object(runtime, address, hint), &term))
        return false;
    hw_type_names names;
    hw_mercury_name_type(runtime, &type, anatomy->arena, &names);
    anatomy->address = address;
    anatomy->size = hw_boehm_cell(&mercury->heap, address)->cell_size;
    anatomy->kind = names.kind;
    anatomy->name = names.name;
    if (!anatomy->width)
        return true;
    hw_anatomy_add(anatomy, HW_DATUM_TEXT, "type", 0, hw_mercury_hinted(&mercury->types, hint)->name);
    hw_anatomy_add(anatomy, HW_DATUM_NUMBER, "primary_tag", hint & MR_TAG_MASK, NULL);
    const uint8_t *bytes = hw_image_at(runtime->image, address, anatomy->size);
    if (term.words)
        dissect_arguments(mercury, &term, anatomy);
    else if (bytes)
        hw_anatomy_add_bytes(anatomy, "bytes", bytes, anatomy->size);
    return true;
}

const hw_value_ops hw_mercury_values = {
    .syntax = HW_SYNTAX_MERCURY, .view = view_value, .of_object = of_object, .dissect = dissect};
