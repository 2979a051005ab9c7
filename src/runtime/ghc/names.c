#include "runtime/ghc/names.h"

#include "image/symbols.h"
#include "runtime/ghc/frames.h"
#include "runtime/ghc/threads.h"

#include <inttypes.h>

const char *hw_ghc_without_package(const char *constructor) {
    const char *colon = strchr(constructor, ':');
    return colon ? colon + 1 : constructor;
}

/* An operator's name may hold dots, but each part of a module's name starts with a capital. */
static size_t module_length(const char *qualified) {
    size_t length = 0;
    for (const char *part = qualified; (*part >= 'A' && *part <= 'Z') || *part & 0x80;) {
        const char *dot = strchr(part, '.');
        if (!dot || !dot[1])
            break;
        length = (size_t)(dot - qualified);
        part = dot + 1;
    }
    return length;
}

void hw_ghc_name_code(ghc_runtime *ghc, uint64_t address, hw_arena *arena, ghc_code_name *name) {
    hw_symbol symbol;
    ghc_info info;
    *name = (ghc_code_name){0};
    if (hw_symbol_at(ghc->base.image, address, &symbol))
        name->name = hw_arena_escaped(arena, symbol.name, strlen(symbol.name));
    else if (ghc_info_at(ghc, NULL, address, &info))
        name->name = hw_arena_format(arena, "%s 0x%" PRIx64, hw_ghc_closure_types[info.type].name, address);
    else
        name->name = hw_arena_format(arena, "0x%" PRIx64, address);
}

void hw_ghc_release_names(ghc_runtime *ghc) { (void)ghc; }

void hw_ghc_name_type(hw_runtime *runtime, const hw_type *type, hw_arena *arena, hw_type_names *names) {
    ghc_info info = {0};
    ghc_info_at(ghc_of(runtime), NULL, type->key, &info);
    const ghc_type_facts *facts = &hw_ghc_closure_types[info.type];
    *names = (hw_type_names){.name = facts->kind, .kind = facts->kind, .closure_type = facts->name};
    const char *constructor =
        ghc_is_constructor(info.type) ? hw_ghc_constructor_name(ghc_of(runtime), &info) : NULL;
    if (!constructor)
        return;
    names->closure_type = hw_arena_escaped(arena, constructor, strlen(constructor));
    names->name = hw_ghc_without_package(names->closure_type);
    if (names->name > names->closure_type)
        names->package =
            hw_arena_format(arena, "%.*s", (int)(names->name - 1 - names->closure_type), names->closure_type);
    if (module_length(names->name))
        names->module = hw_arena_format(arena, "%.*s", (int)module_length(names->name), names->name);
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
        return hw_arena_format(arena, "CAF 0x%" PRIx64, root->detail);
    case HW_ROOT_HANDLE:
        return hw_arena_format(arena, "stable pointer %" PRIu64, root->detail);
    case HW_ROOT_MESSAGE:
        return hw_arena_format(arena, "message to capability %" PRIu64, root->detail);
    case HW_ROOT_SPARK:
        return hw_arena_format(arena, "spark on capability %" PRIu64, root->detail);
    default:
        return "weak pointer with a static key";
    }
}

static bool frame_holds(const ghc_runtime *ghc, const ghc_frame *frame, uint64_t held, uint64_t *slot) {
    for (*slot = 0; *slot < frame->bitmap.count; ++*slot)
        if (ghc_is_pointer(&frame->bitmap, *slot) &&
            ghc_follow(ghc, hw_load64(frame->slots + *slot * GHC_WORD)) == held)
            return true;
    return false;
}

static const char *name_stack_edge(const ghc_runtime *ghc, uint64_t stack, uint64_t held, hw_arena *arena) {
    ghc_chunk chunk;
    if (!hw_ghc_chunk(ghc, stack, &chunk))
        return NULL;
    const uint8_t *at = ghc_at(ghc, stack, chunk.size) + (chunk.top - stack),
                  *end = at + (chunk.slots.end - chunk.top);
    ghc_frame frame;
    for (uint64_t level = 0, slot; hw_ghc_frame(ghc, NULL, at, end, &frame);
         level++, at += frame.words * GHC_WORD)
        if (frame_holds(ghc, &frame, held, &slot))
            return hw_arena_format(arena, "frame %" PRIu64 " (%s 0x%" PRIx64 "), slot %" PRIu64, level,
                                   hw_ghc_closure_types[frame.info.type].name, frame.info.address, slot);
    return NULL;
}

const char *hw_ghc_name_edge(hw_runtime *runtime, uint64_t holder, uint64_t held, hw_arena *arena) {
    const ghc_runtime *ghc = ghc_of(runtime);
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
