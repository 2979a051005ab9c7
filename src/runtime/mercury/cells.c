/* Cells as the tracer sees them. A cell's hint is its type and the primary tag of the pointer that led to it;
 * its size is the collector's. */
#include "runtime/mercury/mercury.h"

#include "runtime/mercury/terms.h"

typedef struct container {
    const char *module, *type, *name;
    const char *entry; /* the functor that holds exactly one; may be NULL */
} container;

static const container CONTAINERS[] = {
    {"list", "list", "list", "[|]"},
    {"tree234", "tree234", "map", NULL},
    {"set_tree234", "set_tree234", "set", NULL},
    {"cord", "cord_node", "cord", NULL},
};

uint64_t hw_mercury_type_key(const hw_runtime *runtime, uint64_t address, uint32_t hint) {
    mercury_runtime *mercury = mercury_of(runtime);
    const boehm_block *block = hw_boehm_cell(&mercury->heap, address);
    mercury_value value = {hw_mercury_hinted(&mercury->types, hint), address | (hint & MR_TAG_MASK)};
    mercury_term term;
    return block && hw_mercury_decode(mercury, value, &term) && term.words * MR_WORD <= block->cell_size
               ? (uintptr_t)term.functor
               : 0;
}

bool hw_mercury_describe(const hw_runtime *runtime, hw_type *type) {
    (void)runtime;
    const mercury_functor *functor = (const mercury_functor *)type->key;
    const mercury_type *own = functor->type;
    static const hw_role ROLES[MERCURY_UNION + 1] = {
        [MERCURY_TYPE_INFO] = HW_ROLE_INTERNAL, [MERCURY_STRING] = HW_ROLE_BYTES,
        [MERCURY_BITMAP] = HW_ROLE_BYTES,       [MERCURY_ARRAY] = HW_ROLE_ARRAY,
        [MERCURY_CLOSURE] = HW_ROLE_FUNCTION,   [MERCURY_REFERENCE] = HW_ROLE_CELL};
    if (own->form > MERCURY_UNION)
        return false;
    type->role = ROLES[own->form];
    /* A list of lists is another type than its elements, so none needs to be marked as generic. */
    for (const container *known = CONTAINERS; own->module && known < CONTAINERS + HW_COUNT(CONTAINERS);
         known++) {
        if (!strcmp(own->module, known->module) && !strcmp(own->base_name, known->type)) {
            type->family = (uintptr_t)own;
            type->container = known->name;
            type->is_entry = known->entry && !strcmp(functor->name, known->entry);
        }
    }
    return true;
}

static void scan_word(mercury_runtime *mercury, const uint8_t *at, mercury_type *type, hw_scan *scan) {
    uint32_t hint;
    if (!hw_mercury_refers(mercury, (mercury_value){type, hw_load64(at)}, &hint))
        return;
    hw_span *last = scan->spans.count ? &scan->spans.at[scan->spans.count - 1] : NULL;
    if (last && last->hint == hint && last->at + last->count * MR_WORD == at)
        last->count++;
    else
        hw_scan_pointers(scan, at, 1, hint);
}

bool hw_mercury_scan(const hw_runtime *runtime, uint64_t address, const hw_type *type, hw_scan *scan) {
    mercury_runtime *mercury = mercury_of(runtime);
    const mercury_functor *functor = (const mercury_functor *)type->key;
    mercury_form form = functor->type->form;
    const boehm_block *block = hw_boehm_cell(&mercury->heap, address);
    const uint8_t *cell = block ? hw_image_at(runtime->image, address, block->cell_size) : NULL;
    if (!cell)
        return false;
    scan->size = block->cell_size;
    if (scan->wants_size_only || block->kind == BOEHM_POINTER_FREE || form == MERCURY_STRING ||
        form == MERCURY_BITMAP)
        return true;
    mercury_type *untyped = mercury->types.by_id[0];
    if (form <= MERCURY_TYPE_INFO) {
        for (uint64_t offset = 0; offset + MR_WORD <= scan->size; offset += MR_WORD)
            scan_word(mercury, cell + offset, form == MERCURY_TYPE_INFO ? functor->type : untyped, scan);
        return true;
    }
    mercury_term term = {functor, address, address, functor->arity, functor->words};
    if ((form == MERCURY_ARRAY || form == MERCURY_CLOSURE) &&
        !hw_mercury_decode(mercury, (mercury_value){functor->type, address}, &term))
        return false;
    /* An existential functor's type_infos come before its arguments. */
    uint32_t first = form == MERCURY_UNION && functor->secondary_tag != UINT32_MAX;
    for (uint32_t word = first; word < first + functor->type_words; word++)
        scan_word(mercury, cell + word * MR_WORD, untyped, scan);
    for (uint64_t i = 0, at; i < term.arity; i++) {
        mercury_value argument = hw_mercury_argument(mercury, &term, i, &at);
        if (form == MERCURY_ARRAY && argument.type->form >= MERCURY_SIGNED)
            break;
        if (at)
            scan_word(mercury, cell + (at - address), argument.type, scan);
    }
    return true;
}

void hw_mercury_name_type(hw_runtime *runtime, const hw_type *type, hw_arena *arena, hw_type_names *names) {
    (void)runtime;
    static const char *const KINDS[MERCURY_UNION + 1] = {
        [MERCURY_UNTYPED] = "untyped", [MERCURY_FOREIGN] = "foreign",     [MERCURY_TYPE_INFO] = "type_info",
        [MERCURY_STRING] = "string",   [MERCURY_BITMAP] = "bitmap",       [MERCURY_ARRAY] = "array",
        [MERCURY_CLOSURE] = "closure", [MERCURY_REFERENCE] = "reference", [MERCURY_TUPLE] = "tuple",
        [MERCURY_UNION] = "term"};
    const mercury_functor *functor = (const mercury_functor *)type->key;
    const mercury_type *own = functor->type;
    const char *name = hw_arena_string(arena, functor->name);
    *names = (hw_type_names){.name = name, .kind = KINDS[own->form], .closure_type = name};
    if (own->form == MERCURY_CLOSURE || own->form == MERCURY_UNTYPED)
        return;
    names->type = names->closure_type = hw_arena_string(arena, own->name);
    names->module = hw_arena_string(arena, own->module);
    if (strcmp(own->module, "builtin") != 0)
        names->name = hw_arena_format(arena, "%s.%s", own->module, name);
}
