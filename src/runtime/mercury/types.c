#include "runtime/mercury/mercury.h"

enum { MAX_TYPES = 1 << 20, MAX_ARITY = 1024, MAX_NESTING = 128, MAX_NODES = 4096, MAX_NAME = 1000 };
#define ALLOWANCE ((uint64_t)1 << 23)

typedef struct representation {
    mercury_form form;
    uint8_t bits;
} representation;

/* By MR_TypeCtorRep. */
// clang-format off
static const representation REPRESENTATIONS[] = {
    [0] = {MERCURY_ENUM, 0},          [1] = {MERCURY_ENUM, 0},          [2] = {MERCURY_UNION, 0},
    [3] = {MERCURY_UNION, 0},         [4] = {MERCURY_WRAPPER, 0},       [5] = {MERCURY_WRAPPER, 0},
    [6] = {MERCURY_ALIAS, 0},         [7] = {MERCURY_CLOSURE, 0},       [8] = {MERCURY_SIGNED, 64},
    [9] = {MERCURY_UNSIGNED, 64},     [10] = {MERCURY_CHARACTER, 0},    [11] = {MERCURY_FLOAT, 0},
    [12] = {MERCURY_STRING, 0},       [13] = {MERCURY_CLOSURE, 0},      [14] = {MERCURY_FOREIGN, 0},
    [15] = {MERCURY_DUMMY, 0},        [16] = {MERCURY_FOREIGN, 0},      [17] = {MERCURY_TYPE_INFO, 0},
    [18] = {MERCURY_TYPE_INFO, 0},    [19] = {MERCURY_ARRAY, 0},        [20] = {MERCURY_MACHINE_WORD, 0},
    [21] = {MERCURY_MACHINE_WORD, 0}, [22] = {MERCURY_MACHINE_WORD, 0}, [23] = {MERCURY_MACHINE_WORD, 0},
    [24] = {MERCURY_MACHINE_WORD, 0}, [25] = {MERCURY_MACHINE_WORD, 0}, [26] = {MERCURY_MACHINE_WORD, 0},
    [27] = {MERCURY_MACHINE_WORD, 0}, [28] = {MERCURY_WRAPPER, 0},      [29] = {MERCURY_WRAPPER, 0},
    [30] = {MERCURY_ALIAS, 0},        [31] = {MERCURY_TUPLE, 0},        [32] = {MERCURY_FOREIGN, 0},
    [33] = {MERCURY_FOREIGN, 0},      [34] = {MERCURY_TYPE_INFO, 0},    [35] = {MERCURY_TYPE_INFO, 0},
    [36] = {MERCURY_TYPE_INFO, 0},    [37] = {MERCURY_TYPE_INFO, 0},    [38] = {MERCURY_FOREIGN, 0},
    [39] = {MERCURY_REFERENCE, 0},    [40] = {MERCURY_FOREIGN, 0},      [41] = {MERCURY_FOREIGN, 0},
    [42] = {MERCURY_TYPE_INFO, 0},    [43] = {MERCURY_DUMMY, 0},        [44] = {MERCURY_BITMAP, 0},
    [45] = {MERCURY_FOREIGN_ENUM, 0}, [46] = {MERCURY_FOREIGN_ENUM, 0}, [47] = {MERCURY_SIGNED, 8},
    [48] = {MERCURY_UNSIGNED, 8},     [49] = {MERCURY_SIGNED, 16},      [50] = {MERCURY_UNSIGNED, 16},
    [51] = {MERCURY_SIGNED, 32},      [52] = {MERCURY_UNSIGNED, 32},    [53] = {MERCURY_SIGNED, 64},
    [54] = {MERCURY_UNSIGNED, 64}};
// clang-format on

static mercury_type *add_type(mercury_types *types, const mercury_type *model) {
    mercury_type *type =
        types->count < MAX_TYPES ? hw_arena_copy(&types->arena, model, 1, sizeof *model) : NULL;
    if (!type)
        return types->by_id[0];
    type->id = types->count;
    types->by_id[type->id] = type;
    __atomic_store_n(&types->count, type->id + 1, __ATOMIC_RELEASE);
    return type;
}

hw_error *hw_mercury_open_types(mercury_types *types) {
    types->by_id = calloc(MAX_TYPES, sizeof(mercury_type *));
    if (!types->by_id)
        return HW_NO_MEMORY;
    types->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    types->allowance = ALLOWANCE;
    return add_type(types, &(mercury_type){.name = "_", .base_name = "untyped"}) ? NULL : HW_NO_MEMORY;
}

void hw_mercury_release_types(mercury_types *types) {
    free((void *)types->by_id);
    hw_map_clear(&types->by_hash);
    hw_map_clear(&types->by_description);
    hw_map_clear(&types->closures);
    hw_arena_release(&types->arena);
}

mercury_type *hw_mercury_hinted(const mercury_types *types, uint64_t hint) {
    uint64_t id = hint >> MR_TAG_BITS;
    return types->by_id[id < __atomic_load_n(&types->count, __ATOMIC_ACQUIRE) ? id : 0];
}

static const char *name_with_arguments(const mercury_type *type, hw_arena *arena) {
    char name[MAX_NAME + 1];
    bool is_builtin = !strcmp(type->module, "builtin");
    size_t length = (size_t)snprintf(name, sizeof name, "%s%s%s", is_builtin ? "" : type->module,
                                     is_builtin ? "" : ".", type->base_name);
    for (uint32_t i = 0; i < type->arity && length < sizeof name; i++)
        length += (size_t)snprintf(name + length, sizeof name - length, "%s%s%s", i ? ", " : "(",
                                   type->arguments[i]->name, i + 1 == type->arity ? ")" : "");
    return length < sizeof name ? hw_arena_string(arena, name)
                                : hw_arena_format(arena, "%s.%s(...)", type->module, type->base_name);
}

/* A type that is being read: its arguments so far are the last in a list. */
typedef struct application {
    uint64_t description, constructor, arguments;
    uint32_t arity, done;
    representation representation;
    bool has_variables;
} application;

static mercury_type *apply(mercury_runtime *mercury, const application *applied, mercury_type **arguments) {
    mercury_types *types = &mercury->types;
    uint64_t hash = hw_hash(applied->constructor), id;
    for (uint32_t i = 0; i < applied->arity; i++)
        hash = hw_hash(hash + arguments[i]->id + 1);
    size_t size = applied->arity * sizeof(mercury_type *);
    for (; hw_map_get(&types->by_hash, hash, &id); hash++) {
        mercury_type *known = types->by_id[id];
        if (known->constructor == applied->constructor && known->arity == applied->arity &&
            (!size || !memcmp((void *)known->arguments, (void *)arguments, size)))
            return known;
    }
    hw_arena *arena = &types->arena;
    mercury_type type = {
        .arity = applied->arity,
        .form = applied->representation.form,
        .bits = applied->representation.bits,
        .constructor = applied->constructor,
        .module = mercury_name(mercury, mercury_word(mercury, applied->constructor + MR_CTOR_MODULE), arena),
        .base_name = mercury_name(mercury, mercury_word(mercury, applied->constructor + MR_CTOR_NAME), arena),
        .arguments = size ? (mercury_type **)hw_arena_copy(arena, (void *)arguments, 1, size) : NULL};
    mercury_type *made = types->by_id[0];
    if (type.module && type.base_name && !arena->failed) {
        type.name = name_with_arguments(&type, arena);
        made = add_type(types, &type);
    }
    arena->failed |= made != types->by_id[0] && hw_map_put(&types->by_hash, hash, made->id);
    return made;
}

/* A constructor without arguments serves as its own type_info: its first word, the arity, is 0. */
static bool read_application(const mercury_runtime *mercury, uint64_t description, application *applied) {
    uint64_t first = mercury_word(mercury, description), constructor = first ? first : description;
    const uint8_t *at = hw_image_at(mercury->base.image, constructor, MR_CTOR_SIZE);
    if (!at || at[MR_CTOR_VERSION] < MR_RTTI_OLDEST || at[MR_CTOR_VERSION] > MR_RTTI_SUBTYPES ||
        hw_load16(at + MR_CTOR_REPRESENTATION) >= HW_COUNT(REPRESENTATIONS))
        return false;
    representation kind = REPRESENTATIONS[hw_load16(at + MR_CTOR_REPRESENTATION)];
    bool is_counted = first && (kind.form == MERCURY_CLOSURE || kind.form == MERCURY_TUPLE);
    uint64_t arity =
        is_counted ? mercury_word(mercury, description + MR_WORD) : hw_load64(at + MR_CTOR_ARITY);
    *applied = (application){
        description, constructor, description + (1 + is_counted) * MR_WORD, (uint32_t)arity, 0, kind, false};
    return arity <= MAX_ARITY;
}

/* What needs no reading: a variable, or a description that has been met. Any other is untyped so far. */
static bool look_up(mercury_types *types, uint64_t description, const mercury_scope *scope,
                    mercury_type **type) {
    uint64_t id = 0;
    bool is_variable = description <= MR_LAST_VARIABLE;
    bool is_known = is_variable || hw_map_get(&types->by_description, description, &id);
    mercury_type *bound =
        is_variable && scope && description ? scope->variable(scope, (unsigned)description) : NULL;
    *type = bound ? bound : types->by_id[id];
    return is_known;
}

static mercury_type *read_type(mercury_runtime *mercury, uint64_t description, const mercury_scope *scope) {
    mercury_types *types = &mercury->types;
    application open[MAX_NESTING];
    mercury_type *done[MAX_NODES + 1];
    size_t depth = 0, done_count = 0;
    for (unsigned nodes = 0; nodes < MAX_NODES; nodes++) {
        mercury_type *type;
        if (!look_up(types, description, scope, &type) && depth < MAX_NESTING &&
            read_application(mercury, description, &open[depth])) {
            depth++;
        } else {
            done[done_count++] = type;
            if (depth)
                open[depth - 1].has_variables |= description <= MR_LAST_VARIABLE;
        }
        while (depth && open[depth - 1].done == open[depth - 1].arity) {
            const application *applied = &open[--depth];
            done_count -= applied->arity;
            type = done[done_count] = apply(mercury, applied, done + done_count);
            done_count++;
            if (!applied->has_variables)
                types->arena.failed |= !!hw_map_put(&types->by_description, applied->description, type->id);
            else if (depth)
                open[depth - 1].has_variables = true;
        }
        if (!depth)
            return done[0];
        description = mercury_word(mercury, open[depth - 1].arguments + open[depth - 1].done++ * MR_WORD);
    }
    types->arena.failed |= !!hw_map_put(&types->by_description, open[0].description, 0);
    return types->by_id[0];
}

mercury_type *hw_mercury_type(mercury_runtime *mercury, uint64_t description, const mercury_scope *scope) {
    pthread_mutex_lock(&mercury->types.lock);
    mercury_type *type = read_type(mercury, description, scope);
    pthread_mutex_unlock(&mercury->types.lock);
    return type;
}
