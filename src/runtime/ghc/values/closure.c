#include "runtime/ghc/names.h"
#include "runtime/ghc/values/values.h"

bool hw_ghc_closure_at(ghc_runtime *ghc, uint64_t address, ghc_closure *closure) {
    *closure =
        (ghc_closure){.ghc = ghc, .address = address, .full_name = "", .qualified_name = "", .name = ""};
    if (!ghc_info_of(ghc, NULL, address, &closure->info) || ghc_is_frame(closure->info.type))
        return false;
    ghc_closure_type type = closure->info.type;
    if (ghc_is_constructor(type)) {
        const char *name = hw_ghc_constructor_name(ghc, &closure->info);
        closure->full_name = name ? name : "CONSTR"; /* a few of the runtime's own have none */
        closure->qualified_name = hw_ghc_without_package(closure->full_name);
        size_t module = hw_ghc_module_length(closure->qualified_name);
        closure->name = closure->qualified_name + module + !!module;
    } else if (!ghc_is_function(type) && (!ghc_is_thunk(type) || type == GHC_THUNK_STATIC)) {
        return true;
    }
    closure->pointers = ghc_pointer_words(&closure->info);
    closure->words = ghc_other_words(&closure->info);
    uint64_t payload = ghc->extra_header + (ghc_is_thunk(type) ? GHC_THUNK_PAYLOAD : GHC_PAYLOAD),
             count = (uint64_t)closure->pointers + closure->words;
    const uint8_t *bytes = ghc_at(ghc, address, payload + count * GHC_WORD);
    closure->fields = bytes ? bytes + payload : NULL;
    return bytes && count <= UINT32_MAX;
}

/* The table of a constructor without fields claims one word, as that of `T Int#` does. But its only closure
 * is static and lacks the word, so what lies there is the next closure, or the type's table of closures. */
bool hw_ghc_is_nullary(const ghc_closure *closure) {
    const ghc_runtime *ghc = closure->ghc;
    if (!*closure->name || closure->pointers || closure->words != 1 ||
        hw_range_has(ghc->heap, closure->address))
        return false;
    uint64_t next = ghc_unboxed(closure, 0);
    ghc_info info;
    if ((next & GHC_TAG_MASK) == 1)
        return ghc_info_of(ghc, NULL, next - 1, &info) && ghc_is_constructor(info.type) && !info.srt;
    return ghc_info_at(ghc, NULL, next, &info);
}

bool hw_ghc_array(ghc_runtime *ghc, uint64_t pointer, hw_role role, ghc_array *array) {
    uint64_t address = ghc_follow(ghc, pointer);
    ghc_closure_type type = ghc_type_of(ghc, address);
    bool has_cards = role == HW_ROLE_ARRAY && type < GHC_SMALL_MUT_ARR_PTRS_CLEAN;
    array->count = ghc_field(ghc, address, GHC_PAYLOAD);
    if (hw_ghc_closure_types[type].role != role || array->count > ghc->heap.end)
        return false;
    uint64_t header = ghc->extra_header + GHC_PAYLOAD + (1 + has_cards) * GHC_WORD;
    const uint8_t *bytes =
        ghc_at(ghc, address, header + array->count * (role == HW_ROLE_ARRAY ? GHC_WORD : 1));
    array->at = bytes ? bytes + header : NULL;
    return bytes;
}

bool hw_ghc_application(const ghc_closure *closure, ghc_application *application) {
    const ghc_runtime *ghc = closure->ghc;
    uint64_t at = closure->info.type == GHC_AP ? GHC_THUNK_PAYLOAD : GHC_PAYLOAD;
    uint64_t count = ghc_field(ghc, closure->address, at) >> 32,
             header = ghc->extra_header + at + 2 * GHC_WORD;
    const uint8_t *bytes = ghc_at(ghc, closure->address, header + count * GHC_WORD);
    *application = (ghc_application){.function = ghc_field(ghc, closure->address, at + GHC_WORD)};
    if (!bytes ||
        (count && !hw_ghc_argument_bitmap(ghc, NULL, application->function, &application->bitmap)) ||
        count > application->bitmap.count)
        return false;
    application->arguments = bytes + header;
    application->bitmap.count = count;
    return true;
}
