/* Threads are the OS's. The one that runs the engine shows Mercury's calls, where there are layouts. */
#include "runtime/mercury/mercury.h"

#include "image/symbols.h"
#include "runtime/mercury/data.h"
#include "runtime/mercury/variables.h"
#include "runtime/native.h"

static hw_error *list_threads(hw_runtime *runtime, hw_arena *arena, hw_thread_list *threads) {
    const mercury_runtime *mercury = mercury_of(runtime);
    HW_TRY(hw_list_os_threads(runtime, arena, threads));
    HW_SCOPED_ARRAY hw_ranges used = {0};
    HW_TRY(hw_mercury_used_stacks(mercury, &used, &used));
    HW_EACH(thread, threads) {
        if (thread->os_thread != mercury->top.os_thread)
            continue;
        thread->stack_bytes = 0;
        HW_EACH(range, &used) { thread->stack_bytes += range->end - range->start; }
    }
    return NULL;
}

hw_error *hw_mercury_list_entry_symbols(mercury_runtime *mercury) {
    static const char PREFIX[] = "_entry_mercury__";
    hw_symbol symbol;
    for (hw_symbol_cursor each = {0}; hw_symbol_next(mercury->base.image, &each, &symbol);)
        if (!strncmp(symbol.name, PREFIX, sizeof PREFIX - 1))
            HW_TRY(HW_APPEND(&mercury->entry_symbols, symbol.address));
    HW_SORT(&mercury->entry_symbols, hw_compare_keys);
    return NULL;
}

/* Marks a native frame whose procedure is its entry symbol. It has no cursor. */
enum { NAMED_BY_SYMBOL = 1 << 16 };

typedef struct native_walk {
    hw_walk walk;
    hw_walk *outer;
    const mercury_runtime *mercury;
} native_walk;

/* In asm_fast a procedure is a label without a size, within a C function whose name says little. */
static hw_error *visit_native(hw_walk *walk, const hw_frame *frame) {
    const native_walk *self = (const native_walk *)walk;
    const hw_image *image = self->mercury->base.image;
    const hw_u64s *entries = &self->mercury->entry_symbols;
    const hw_module *module = hw_module_at(image, frame->place);
    size_t after = HW_COUNT_BELOW(entries, frame->place + 1);
    hw_frame named = *frame;
    if (module && after && entries->at[after - 1] >= hw_mercury_function_start(image, module, frame->place))
        named =
            (hw_frame){.procedure = entries->at[after - 1], .place = frame->place, .flags = NAMED_BY_SYMBOL};
    HW_TRY(self->outer->visit(self->outer, &named));
    walk->enough = self->outer->enough;
    return NULL;
}

static hw_error *walk_native(const mercury_runtime *mercury, const hw_thread *thread, hw_walk *walk) {
    native_walk self = {{.visit = visit_native}, walk, mercury};
    HW_TRY(hw_walk_os_thread(mercury->base.image, thread, &self.walk));
    walk->broken = self.walk.broken;
    return NULL;
}

static hw_error *walk_thread(hw_runtime *runtime, const hw_thread *thread, hw_stack_kind kind,
                             hw_walk *walk) {
    mercury_runtime *mercury = mercury_of(runtime);
    if (mercury->top.position.site.procedure && thread->os_thread == mercury->top.os_thread)
        return kind == HW_CALLS ? hw_mercury_walk_calls(mercury, walk)
                                : hw_mercury_walk_choices(mercury, walk);
    if (kind == HW_CALLS)
        return walk_native(mercury, thread, walk);
    if (thread->os_thread == mercury->top.os_thread || !mercury->top.os_thread)
        walk->broken = "choice points cannot be read without stack layouts";
    return NULL;
}

static const char *name_entry(hw_image *image, uint64_t entry, hw_arena *arena) {
    hw_symbol symbol;
    if (!hw_symbol_at(image, entry, &symbol))
        return hw_arena_format(arena, "procedure at %p", (void *)entry);
    const char *name = hw_mercury_demangle(symbol.name, arena);
    return name ? name : hw_arena_escaped(arena, symbol.name, strlen(symbol.name));
}

static void name_frame(hw_runtime *runtime, const hw_frame *frame, hw_arena *arena, hw_frame_names *names) {
    static const char *const OWN[] = {[MERCURY_STUB] = "a stub of the runtime",
                                      [MERCURY_SENTINEL] = "the start of a stack segment",
                                      [MERCURY_BOTTOM] = "the runtime's bottom frame",
                                      [MERCURY_EXHAUSTED] = "a call with no alternatives left",
                                      [MERCURY_UNNAMED] = "code without a layout"};
    mercury_runtime *mercury = mercury_of(runtime);
    if (frame->flags & NAMED_BY_SYMBOL)
        names->name = name_entry(runtime->image, frame->procedure, arena);
    else if (frame->procedure < HW_COUNT(OWN))
        names->name = OWN[frame->procedure];
    else
        hw_mercury_name_place(mercury, hw_mercury_procedure(mercury, frame->procedure), frame->place, arena,
                              names);
}

static uint64_t slot_word(const mercury_runtime *mercury, const mercury_position *position, unsigned slot) {
    uint64_t address = hw_mercury_slot_address(position, slot);
    return address ? mercury_word(mercury, address) : 0;
}

static void detail_frame(hw_runtime *runtime, const hw_frame *frame, hw_arena *arena,
                         hw_frame_detail *detail) {
    const mercury_runtime *mercury = mercury_of(runtime);
    const mercury_frame *cursor = frame->cursor;
    if (!cursor) {
        detail->address = frame->place;
        return;
    }
    const mercury_position *position = &cursor->position;
    const mercury_procedure *procedure = position->site.procedure;
    if (cursor->address)
        detail->note = hw_mercury_describe_choice(mercury, cursor, arena);
    if (cursor->is_absent)
        return;
    detail->goal_path = hw_mercury_goal_path(mercury, procedure, position->site.label, arena);
    /* Shallow tracing fills the slots only in calls from fully traced code. */
    if (!procedure->has_call_numbers ||
        (procedure->from_full_slot && !slot_word(mercury, position, procedure->from_full_slot)))
        return;
    detail->event = slot_word(mercury, position, MR_SLOT_EVENT) + 1;
    detail->call = slot_word(mercury, position, MR_SLOT_CALL);
    detail->depth = slot_word(mercury, position, MR_SLOT_DEPTH);
}

static hw_error *list_slots(hw_runtime *runtime, const hw_frame *frame, hw_arena *arena, hw_slots *slots) {
    mercury_runtime *mercury = mercury_of(runtime);
    const mercury_frame *cursor = frame->cursor;
    mercury_variable variable;
    for (unsigned index = 0; cursor && hw_mercury_next_variable(mercury, cursor, &index, &variable);) {
        hw_slot slot = {.name = hw_mercury_variable_name(mercury, cursor->position.site.procedure,
                                                         variable.number, arena),
                        .type = variable.value.type->name,
                        .location = variable.slot ? hw_arena_format(arena, "slot %u", variable.slot) : NULL,
                        .word = variable.value.word,
                        .hint = mercury_hint(variable.value.type, 0),
                        .note = cursor->is_top ? "as of the nearest label" : NULL};
        HW_TRY(HW_APPEND(slots, slot));
    }
    return NULL;
}

const hw_stack_ops hw_mercury_stacks = {.has_choice_points = true,
                                        .list_threads = list_threads,
                                        .walk = walk_thread,
                                        .name_frame = name_frame,
                                        .detail = detail_frame,
                                        .slots = list_slots,
                                        .demangle = hw_mercury_demangle};
