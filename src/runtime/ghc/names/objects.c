#include "runtime/ghc/names.h"

#include "image/symbols.h"
#include "runtime/ghc/frames.h"
#include "runtime/ghc/names/namer.h"
#include "runtime/ghc/threads.h"

#include <inttypes.h>

const char *hw_ghc_without_package(const char *constructor) {
    const char *colon = strchr(constructor, ':');
    return colon ? colon + 1 : constructor;
}

/* An operator's name may hold dots, but each part of a module's name starts with a capital. */
size_t hw_ghc_module_length(const char *qualified) {
    size_t length = 0;
    for (const char *part = qualified; ghc_may_begin_module(part);) {
        const char *dot = strchr(part, '.');
        if (!dot || !dot[1])
            break;
        length = (size_t)(dot - qualified);
        part = dot + 1;
    }
    return length;
}

/* The name with its file and line, where it has those. */
static const char *with_place(const ghc_code_name *code, hw_arena *arena) {
    const char *slash = code->file ? strrchr(code->file, '/') : NULL;
    return code->file
               ? hw_arena_format(arena, "%s (%s:%u)", code->name, slash ? slash + 1 : code->file, code->line)
               : code->name;
}

static ghc_info set_kind(hw_runtime *runtime, const hw_type *type, hw_type_names *names) {
    ghc_info info;
    if (!ghc_info_at(ghc_of(runtime), NULL, type->key, &info))
        info = (ghc_info){0};
    const ghc_type_facts *facts = &hw_ghc_closure_types[info.type];
    *names = (hw_type_names){.kind = facts->kind, .closure_type = facts->name};
    return info;
}

void hw_ghc_name_kind(hw_runtime *runtime, const hw_type *type, hw_type_names *names) {
    set_kind(runtime, type, names);
}

static void name_constructor(ghc_runtime *ghc, const ghc_info *info, hw_arena *arena, hw_type_names *names) {
    const char *whole = ghc_text(arena, hw_ghc_constructor_name(ghc, info));
    if (!whole)
        return;
    names->closure_type = whole;
    names->name = hw_ghc_without_package(whole);
    if (names->name > whole)
        names->package = hw_arena_format(arena, "%.*s", (int)(names->name - 1 - whole), whole);
    if (hw_ghc_module_length(names->name))
        names->module = hw_arena_format(arena, "%.*s", (int)hw_ghc_module_length(names->name), names->name);
    /* With -fdistinct-constructor-tables, this is where it was applied. */
    ghc_code_name use;
    hw_ghc_find_provenance(ghc, info->address, arena, &use);
    names->source = use.source;
}

void hw_ghc_name_type(hw_runtime *runtime, const hw_type *type, hw_arena *arena, hw_type_names *names) {
    ghc_runtime *ghc = ghc_of(runtime);
    ghc_info info = set_kind(runtime, type, names);
    names->name = names->kind;
    ghc_code_name code = {0};
    if (ghc_is_constructor(info.type))
        name_constructor(ghc, &info, arena, names);
    else if (ghc_is_function(info.type) || ghc_is_thunk(info.type))
        hw_ghc_name_code(ghc, info.address, arena, &code);
    else if (hw_ghc_namer(ghc))
        hw_ghc_name_builtin(ghc->namer, &info, arena, &code);
    if (code.name)
        *names =
            (hw_type_names){.name = hw_arena_format(arena, "%s %s", names->kind, with_place(&code, arena)),
                            .kind = names->kind,
                            .closure_type = names->closure_type,
                            .module = code.module,
                            .package = code.package,
                            .source = code.source,
                            .binding = code.binding,
                            .type = code.type,
                            .label = code.label,
                            .guessed = code.guessed};
}

static const char *name_caf(ghc_runtime *ghc, uint64_t closure, hw_arena *arena) {
    ghc_info info;
    ghc_code_name code = {0};
    if (ghc_type_of(ghc, closure) == GHC_IND_STATIC &&
        ghc_info_at(ghc, NULL, ghc_field(ghc, closure, GHC_CAF_SAVED_INFO), &info) &&
        info.type == GHC_THUNK_STATIC)
        hw_ghc_name_code(ghc, info.address, arena, &code);
    if (code.name && !code.in_runtime)
        return hw_arena_format(arena, "CAF %s", with_place(&code, arena));
    hw_symbol symbol;
    ghc_symbol parts;
    if (hw_symbol_at(ghc->base.image, closure, &symbol) && hw_ghc_demangle(symbol.name, arena, &parts))
        return hw_arena_format(arena, "CAF %s.%s", parts.module, parts.binding);
    const hw_module *module = hw_module_at(ghc->base.image, closure);
    return hw_arena_format(arena, "CAF %s@%" PRIx64, code.in_runtime ? "string literal " : "",
                           closure - (module ? module->bias : 0));
}

static const char *name_thread(const ghc_runtime *ghc, const hw_root *root, hw_arena *arena) {
    const char *label = hw_ghc_thread_label(ghc, root->address, arena);
    if (!label && root->address == ghc->main_thread)
        label = "main";
    return label ? hw_arena_format(arena, "thread %" PRIu64 " (%s)", root->detail, label)
                 : hw_arena_format(arena, "thread %" PRIu64, root->detail);
}

const char *hw_ghc_name_root(hw_runtime *runtime, const hw_root *root, hw_arena *arena) {
    switch ((hw_root_kind)root->kind) {
    case HW_ROOT_THREAD:
        return name_thread(ghc_of(runtime), root, arena);
    case HW_ROOT_STATIC:
        return name_caf(ghc_of(runtime), root->detail, arena);
    case HW_ROOT_HANDLE:
        return hw_arena_format(arena, "stable pointer %" PRIu64, root->detail);
    case HW_ROOT_MESSAGE:
        return hw_arena_format(arena, "%s capability %" PRIu64,
                               root->strength == HW_GUESS ? "scheduler of" : "message to", root->detail);
    case HW_ROOT_SPARK:
        return hw_arena_format(arena, "spark on capability %" PRIu64, root->detail);
    default:
        return "weak pointer with a static key";
    }
}

static const char *name_stack_edge(ghc_runtime *ghc, uint64_t stack, uint64_t held, hw_arena *arena) {
    ghc_chunk chunk;
    if (!hw_ghc_chunk(ghc, stack, &chunk))
        return NULL;
    const uint8_t *at = ghc_at(ghc, stack, chunk.size) + (chunk.top - stack),
                  *end = at + (chunk.slots.end - chunk.top);
    ghc_frame frame;
    for (uint64_t level = 0; hw_ghc_frame(ghc, NULL, at, end, &frame);
         level++, at += frame.words * GHC_WORD) {
        uint64_t slot = hw_ghc_slot_of(ghc, &frame, held);
        if (slot < frame.bitmap.count) {
            ghc_code_name code;
            hw_ghc_name_code(ghc, frame.info.address, arena, &code);
            return hw_arena_format(arena, "slot %" PRIu64 " of frame %" PRIu64 ", %s", slot, level,
                                   with_place(&code, arena));
        }
    }
    return NULL;
}

const char *hw_ghc_name_edge(hw_runtime *runtime, uint64_t holder, uint64_t held, hw_arena *arena) {
    ghc_runtime *ghc = ghc_of(runtime);
    if (ghc_type_of(ghc, holder) == GHC_STACK)
        return name_stack_edge(ghc, holder, held, arena);
    HW_EACH(root, &runtime->roots) {
        if (root->holder == holder && ghc_follow(ghc, root->address) == held &&
            ghc_type_of(ghc, held) != GHC_STACK)
            return root->kind == HW_ROOT_WEAK ? "a weak pointer that it is the key of"
                                              : "registers or top frame";
    }
    return NULL;
}
