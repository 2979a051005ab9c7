/* The runtime's own kinds of closure, and constructors that are not known by name. */
#include "runtime/ghc/names.h"
#include "runtime/ghc/threads.h"
#include "runtime/ghc/values/values.h"

#include <inttypes.h>
#include <math.h>

/* Nothing records an unboxed field's type. Few integers, but most Doubles, have an exponent in this range. */
#define LEAST_LIKELY_DOUBLE 1e-9
#define MOST_LIKELY_DOUBLE 1e15

hw_part hw_ghc_unboxed_part(hw_arena *arena, uint64_t word) {
    double number;
    memcpy(&number, &word, sizeof number);
    if (fabs(number) >= LEAST_LIKELY_DOUBLE && fabs(number) <= MOST_LIKELY_DOUBLE)
        return (hw_part){.text = hw_arena_format(arena, "0x%" PRIx64 "#{-%s?-}", word,
                                                 hw_float_text(arena, number, false))};
    return (hw_part){.text = hw_arena_format(arena, "%" PRId64 "#", (int64_t)word)};
}

void hw_ghc_view_elements(ghc_array array, hw_view *view) {
    view->form = HW_FORM_SEQUENCE;
    view->omitted = array.count - hw_min(array.count, view->width);
    for (uint64_t i = 0; i < array.count - view->omitted; i++)
        hw_view_add_word(view, hw_load64(array.at + i * GHC_WORD));
}

/* How many to show. Any real record is whole, but a damaged table can claim a million fields. */
static uint64_t keep_fields(uint64_t count, hw_view *view) {
    enum { ALWAYS_KEPT = 256 };
    view->omitted = count - hw_min(count, hw_max(view->width, ALWAYS_KEPT));
    return count - view->omitted;
}

static void add_fields(const ghc_closure *closure, uint32_t words, hw_view *view) {
    uint64_t kept = keep_fields((uint64_t)closure->pointers + words, view);
    for (uint32_t i = 0; i < hw_min(closure->pointers, kept); i++)
        hw_view_add_word(view, ghc_pointer(closure, i));
    for (uint32_t i = 0; (uint64_t)closure->pointers + i < kept; i++)
        hw_view_add(view, hw_ghc_unboxed_part(view->arena, ghc_unboxed(closure, i)));
}

static void view_constructor(const ghc_closure *closure, hw_view *view) {
    const char *name = closure->name;
    view->form = HW_FORM_APPLY;
    view->name = hw_arena_escaped(view->arena, name, strlen(name));
    if (name[0] == '(' && (name[1] == ',' || name[1] == ')'))
        view->form = HW_FORM_TUPLE;
    else if (name[0] == ':' && closure->pointers == 2 && !closure->words)
        view->form = HW_FORM_INFIX;
    else if (name[0] == ':')
        view->name = hw_arena_format(view->arena, "(%s)", view->name);
    add_fields(closure, hw_ghc_is_nullary(closure) ? 0 : closure->words, view);
}

static void view_code(const ghc_closure *closure, hw_view *view) {
    ghc_code_name code;
    hw_ghc_name_code(closure->ghc, closure->info.address, view->arena, &code);
    view->name =
        hw_arena_format(view->arena, "%s %s%s", ghc_is_function(closure->info.type) ? "function" : "thunk",
                        code.name, closure->pointers || closure->words ? ":" : "");
    add_fields(closure, closure->words, view);
}

static void view_application(const ghc_closure *closure, hw_view *view) {
    ghc_application application;
    if (!hw_ghc_application(closure, &application)) {
        view->form = HW_FORM_UNREADABLE;
        return;
    }
    view->name = closure->info.type == GHC_AP ? "thunk applying" : "partial application";
    hw_view_add_word(view, application.function);
    for (uint64_t i = 0, kept = keep_fields(application.bitmap.count, view); i < kept; i++) {
        uint64_t word = hw_load64(application.arguments + i * GHC_WORD);
        hw_view_add(view, ghc_is_pointer(&application.bitmap, i) ? (hw_part){.value = {word, GHC_WHOLE}}
                                                                 : hw_ghc_unboxed_part(view->arena, word));
    }
}

static void view_cell(const ghc_closure *closure, hw_view *view) {
    ghc_closure_type type = closure->info.type;
    bool is_mvar = hw_ghc_closure_types[type].role == HW_ROLE_LOCK;
    uint64_t contents = ghc_field(closure->ghc, closure->address, is_mvar ? GHC_MVAR_VALUE : GHC_PAYLOAD);
    ghc_closure inner;
    if (is_mvar && ghc_closure_behind(closure->ghc, contents, &inner) &&
        !strcmp(inner.full_name, "END_TSO_QUEUE")) {
        view->name = "empty MVar";
        return;
    }
    view->form = HW_FORM_APPLY;
    view->name = is_mvar ? "MVar" : type == GHC_TVAR ? "TVar" : "IORef";
    hw_view_add_word(view, contents);
}

static void view_array(const ghc_closure *closure, hw_role role, hw_view *view) {
    ghc_array array;
    if (!hw_ghc_array(closure->ghc, closure->address, role, &array)) {
        view->form = HW_FORM_UNREADABLE;
    } else if (role == HW_ROLE_BYTES) {
        view->form = HW_FORM_STRING;
        view->name = "ByteArray#";
        view->bytes = array.at;
        view->byte_count = array.count;
    } else {
        view->name = closure->info.type >= GHC_SMALL_MUT_ARR_PTRS_CLEAN ? "SmallArray#" : "Array#";
        hw_ghc_view_elements(array, view);
    }
}

static void view_other(const ghc_closure *closure, hw_view *view) {
    const ghc_runtime *ghc = closure->ghc;
    switch (closure->info.type) {
    case GHC_PAP:
    case GHC_AP:
        view_application(closure, view);
        break;
    case GHC_THUNK_SELECTOR:
        view->name =
            hw_arena_format(view->arena, "thunk selecting field %" PRIu64 " of", closure->info.layout);
        hw_view_add_word(view, ghc_field(ghc, closure->address, GHC_THUNK_PAYLOAD));
        break;
    case GHC_AP_STACK:
        view->name = "thunk whose evaluation was interrupted";
        break;
    case GHC_BLACKHOLE:
        view->name = "thunk under evaluation";
        break;
    case GHC_BCO:
        view->name = "interpreted function";
        break;
    case GHC_WEAK:
        view->name = "weak pointer";
        hw_view_add_word(view, ghc_field(ghc, closure->address, GHC_WEAK_KEY));
        hw_view_add_word(view, ghc_field(ghc, closure->address, GHC_WEAK_VALUE));
        break;
    case GHC_TSO: {
        const char *label = hw_ghc_thread_label(ghc, closure->address, view->arena);
        view->name =
            hw_arena_format(view->arena, "thread %" PRIu64 "%s%s", hw_ghc_thread_id(ghc, closure->address),
                            label ? " " : "", label ? label : "");
        break;
    }
    default:
        view->name = hw_ghc_closure_types[closure->info.type].kind;
    }
}

/* These boxes stand for the runtime's object inside, which is what may be shared. */
static void unwrap(ghc_closure *closure) {
    static const char *const BOXES[] = {"STRef", "MVar", "TVar", "ThreadId", "Weak"};
    ghc_closure inner;
    for (size_t i = 0; i < HW_COUNT(BOXES); i++)
        if (ghc_is(closure, BOXES[i], 1) && !strncmp(closure->qualified_name, "GHC.", strlen("GHC.")) &&
            ghc_closure_behind(closure->ghc, ghc_pointer(closure, 0), &inner))
            *closure = inner;
}

static void view_value(hw_runtime *runtime, hw_value value, hw_view *view) {
    ghc_closure closure;
    if (!ghc_closure_behind(ghc_of(runtime), value.word, &closure))
        return;
    unwrap(&closure);
    ghc_closure_type type = closure.info.type;
    hw_role role = hw_ghc_closure_types[type].role;
    view->address = value.hint == GHC_WHOLE ? closure.address : 0;
    view->form = HW_FORM_OPAQUE;
    if (value.hint == GHC_LAZY_ELEMENTS) {
        view->name = "elements from";
        hw_view_add_word(view, value.word);
    } else if (ghc_is_constructor(type)) {
        if (!hw_ghc_view_library(&closure, (enum ghc_aspect)value.hint, view))
            view_constructor(&closure, view);
    } else if (ghc_is_function(type) || ghc_is_thunk(type)) {
        view_code(&closure, view);
    } else if (role == HW_ROLE_CELL || role == HW_ROLE_LOCK) {
        view_cell(&closure, view);
    } else if (role == HW_ROLE_BYTES || role == HW_ROLE_ARRAY) {
        view_array(&closure, role, view);
    } else {
        view_other(&closure, view);
    }
}

const hw_value_ops hw_ghc_values = {
    .syntax = HW_SYNTAX_HASKELL, .view = view_value, .dissect = hw_ghc_dissect};
