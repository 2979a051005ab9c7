/* A type's functors, and where each keeps its arguments. */
#include "runtime/mercury/terms.h"

#include "runtime/mercury/mercury.h"

static void *allocate(mercury_types *types, uint64_t count, size_t size) {
    if (!count || count > types->allowance)
        return NULL;
    types->allowance -= count;
    return hw_arena_allocate(&types->arena, count, size);
}

/* The variables of a functor's arguments: its type's parameters, and those with type_infos in the cell. */
typedef struct functor_scope {
    mercury_scope scope;
    const mercury_functor *functor;
    uint64_t cell;
    bool *is_existential;
} functor_scope;

static uint64_t existential_info(const mercury_runtime *mercury, const mercury_functor *functor) {
    return functor->type->form == MERCURY_UNION
               ? mercury_word(mercury, functor->description + MR_FUNCTOR_EXISTENTIAL)
               : 0;
}

static uint64_t existential_words(const mercury_runtime *mercury, const mercury_functor *functor) {
    uint64_t info = existential_info(mercury, functor);
    return info ? mercury_unsigned(mercury, info + MR_EXISTENTIAL_TYPE_INFOS, 2) +
                      mercury_unsigned(mercury, info + MR_EXISTENTIAL_CLASS_INFOS, 2)
                : 0;
}

static mercury_type *functor_variable(const mercury_scope *scope, unsigned number) {
    const functor_scope *own = (const functor_scope *)scope;
    mercury_runtime *mercury = scope->mercury;
    const mercury_functor *functor = own->functor;
    if (number <= MR_LAST_UNIVERSAL)
        return number <= functor->type->arity ? functor->type->arguments[number - 1] : NULL;
    *own->is_existential = true;
    uint64_t info = own->cell ? existential_info(mercury, functor) : 0;
    if (!info)
        return NULL;
    uint64_t location =
        mercury_word(mercury, info + MR_EXISTENTIAL_LOCATIONS) + (number - MR_LAST_UNIVERSAL - 1) * 4;
    uint64_t slot = mercury_unsigned(mercury, location, 2) + (functor->secondary_tag != UINT32_MAX);
    uint64_t found = mercury_word(mercury, own->cell + slot * MR_WORD);
    int64_t in_class = mercury_signed(mercury, location + 2, 2);
    return hw_mercury_type(
        mercury, in_class < 0 ? found : hw_mercury_class_member(mercury, found, (uint64_t)in_class), NULL);
}

mercury_type *hw_mercury_argument_type(mercury_runtime *mercury, const mercury_functor *functor,
                                       const mercury_argument *argument, uint64_t cell) {
    bool is_existential = false;
    functor_scope scope = {{functor_variable, mercury}, functor, cell, &is_existential};
    mercury_type *type = hw_mercury_type(mercury, argument->description, &scope.scope);
    return is_existential && !cell ? NULL : type;
}

/* Negative widths stand for sized integers and dummies; their types say how many bits count. */
static void read_location(const mercury_runtime *mercury, uint64_t location, mercury_argument *argument) {
    static const uint8_t SPECIAL_BITS[] = {0, 0, 0, 0, 8, 8, 16, 16, 32, 32, 1};
    int64_t bits = mercury_signed(mercury, location + 3, 1);
    argument->word = (int32_t)mercury_signed(mercury, location, 2);
    argument->shift = mercury_unsigned(mercury, location + 2, 1) % 64;
    argument->bits = bits >= 0                                ? (uint8_t)(bits % 64)
                     : (size_t)-bits < HW_COUNT(SPECIAL_BITS) ? SPECIAL_BITS[-bits]
                                                              : 0;
}

static bool read_functor(mercury_runtime *mercury, const mercury_tag *tag, mercury_functor *functor) {
    uint64_t description = functor->description;
    bool is_remote = tag->kind == MR_SECTAG_REMOTE || tag->kind == MR_SECTAG_REMOTE_BITS;
    bool has_cell = is_remote || tag->kind == MR_SECTAG_NONE;
    functor->name =
        mercury_name(mercury, mercury_word(mercury, description + MR_FUNCTOR_NAME), &mercury->types.arena);
    functor->arity = (uint32_t)mercury_unsigned(mercury, description + MR_FUNCTOR_ARITY, 2);
    functor->secondary_tag = tag->kind <= MR_SECTAG_DIRECT
                                 ? UINT32_MAX
                                 : (uint32_t)mercury_unsigned(mercury, description + MR_FUNCTOR_SECTAG, 4);
    functor->arguments = allocate(&mercury->types, functor->arity, sizeof(mercury_argument));
    if (!functor->name || (functor->arity && !functor->arguments) ||
        (tag->kind == MR_SECTAG_DIRECT && functor->arity != 1))
        return false;
    functor->type_words = has_cell ? (uint32_t)existential_words(mercury, functor) : 0;
    int32_t first = is_remote + (int32_t)functor->type_words;
    functor->words = has_cell ? (uint32_t)first : 0;
    uint64_t types = mercury_word(mercury, description + MR_FUNCTOR_TYPES);
    uint64_t locations = mercury_word(mercury, description + MR_FUNCTOR_LOCATIONS);
    for (uint32_t i = 0; i < functor->arity; i++) {
        mercury_argument *argument = &functor->arguments[i];
        *argument =
            (mercury_argument){.description = mercury_word(mercury, types + i * MR_WORD), .word = (int32_t)i};
        if (locations)
            read_location(mercury, locations + i * 4, argument);
        argument->word = argument->word < 0 ? 0 : first + argument->word;
        argument->type = hw_mercury_argument_type(mercury, functor, argument, 0);
        if (has_cell && (!argument->type || argument->type->form != MERCURY_DUMMY))
            functor->words = (uint32_t)hw_max(functor->words, (uint64_t)argument->word + 1);
    }
    return true;
}

static void read_tag(mercury_runtime *mercury, mercury_type *type, uint64_t layout, mercury_tag *out) {
    mercury_tag tag = {.count = (uint32_t)mercury_unsigned(mercury, layout + MR_PTAG_SHARERS, 4),
                       .kind = (uint8_t)mercury_unsigned(mercury, layout + MR_PTAG_KIND, 1),
                       .bits = mercury_unsigned(mercury, layout + MR_PTAG_BITS, 1) % 64};
    uint64_t descriptions = mercury_word(mercury, layout + MR_PTAG_FUNCTORS);
    if (tag.kind > MR_SECTAG_REMOTE_BITS ||
        !hw_image_at(mercury->base.image, descriptions, (uint64_t)tag.count * MR_WORD) ||
        !(tag.functors = allocate(&mercury->types, tag.count, sizeof(mercury_functor))))
        return;
    for (uint32_t i = 0; i < tag.count; i++) {
        tag.functors[i] =
            (mercury_functor){.type = type, .description = mercury_word(mercury, descriptions + i * MR_WORD)};
        if (!read_functor(mercury, &tag, &tag.functors[i]))
            return;
    }
    *out = tag;
}

/* A subtype lists only the tags that it uses. */
static void read_union(mercury_runtime *mercury, mercury_type *type, uint64_t layouts) {
    bool is_indexable =
        mercury_unsigned(mercury, type->constructor + MR_CTOR_VERSION, 1) < MR_RTTI_SUBTYPES ||
        mercury_unsigned(mercury, type->constructor + MR_CTOR_FLAGS, 2) & MR_CTOR_INDEXABLE;
    uint64_t count =
        hw_min(mercury_unsigned(mercury, type->constructor + MR_CTOR_TAG_COUNT, 1), HW_COUNT(type->tags));
    for (uint64_t i = 0; i < count; i++) {
        uint64_t layout = layouts + i * MR_PTAG_SIZE;
        uint64_t tag = is_indexable ? i : mercury_unsigned(mercury, layout + MR_PTAG_TAG, 1) & MR_TAG_MASK;
        read_tag(mercury, type, layout, &type->tags[tag]);
    }
}

static void read_only_functor(mercury_runtime *mercury, mercury_type *type, uint64_t layout) {
    mercury_types *types = &mercury->types;
    mercury_functor *functor = HW_NEW(&types->arena, mercury_functor, 1);
    bool has_one = type->form == MERCURY_WRAPPER || type->form == MERCURY_ALIAS ||
                   type->form == MERCURY_REFERENCE || type->form == MERCURY_ARRAY;
    uint32_t arity = type->form == MERCURY_TUPLE ? type->arity : has_one;
    mercury_argument *arguments = allocate(types, arity, sizeof *arguments);
    if (!functor || (arity && !arguments))
        return;
    *functor =
        (mercury_functor){.type = type, .name = type->base_name, .arity = arity, .arguments = arguments};
    if (type->form == MERCURY_TUPLE || type->form == MERCURY_REFERENCE || type->form == MERCURY_ARRAY)
        functor->words = arity;
    if (type->form == MERCURY_WRAPPER)
        functor->name = mercury_name(mercury, mercury_word(mercury, layout), &types->arena);
    for (uint32_t i = 0; i < arity; i++) {
        uint64_t description = type->form == MERCURY_WRAPPER ? mercury_word(mercury, layout + MR_NOTAG_TYPE)
                               : type->form == MERCURY_ALIAS ? layout
                                                             : i + 1;
        arguments[i] = (mercury_argument){.description = description, .word = (int32_t)i};
        arguments[i].type = hw_mercury_argument_type(mercury, functor, &arguments[i], 0);
    }
    if (functor->name)
        type->tags[0] = (mercury_tag){.functors = functor, .count = 1};
}

void hw_mercury_expand(mercury_runtime *mercury, mercury_type *type) {
    if (__atomic_load_n(&type->is_expanded, __ATOMIC_ACQUIRE))
        return;
    pthread_mutex_lock(&mercury->types.lock);
    if (!type->is_expanded) {
        uint64_t layout = type->constructor ? mercury_word(mercury, type->constructor + MR_CTOR_LAYOUT) : 0;
        (type->form == MERCURY_UNION ? read_union : read_only_functor)(mercury, type, layout);
        __atomic_store_n(&type->is_expanded, true, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&mercury->types.lock);
}

/* Closures of one procedure are alike whatever their type, so they share the first one's. */
const mercury_functor *hw_mercury_closure_functor(mercury_runtime *mercury, mercury_type *type,
                                                  uint64_t layout) {
    mercury_types *types = &mercury->types;
    pthread_mutex_lock(&types->lock);
    uint64_t known = 0;
    mercury_functor *functor = NULL;
    if (!hw_map_get(&types->closures, layout, &known) && (functor = allocate(types, 1, sizeof *functor))) {
        hw_frame_names names = {0};
        hw_mercury_name_id(mercury, mercury_word(mercury, layout + MR_CAPTURE_ID), &types->arena, &names);
        *functor = (mercury_functor){.type = type, .description = layout, .name = "closure"};
        if (names.plain)
            functor->name = hw_arena_format(&types->arena, "closure %s", names.plain);
        known = (uintptr_t)functor;
        types->arena.failed |= !!hw_map_put(&types->closures, layout, known);
    }
    pthread_mutex_unlock(&types->lock);
    return (const mercury_functor *)known;
}
