/* Threads are the OS's. The one that runs the engine shows the Mercury call chain, where there are layouts.
 */
#include "runtime/mercury/mercury.h"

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

static hw_error *walk_thread(hw_runtime *runtime, const hw_thread *thread, hw_stack_kind kind,
                             hw_walk *walk) {
    mercury_runtime *mercury = mercury_of(runtime);
    if (mercury->top.position.site.procedure && thread->os_thread == mercury->top.os_thread)
        return kind == HW_CALLS ? hw_mercury_walk_calls(mercury, walk)
                                : hw_mercury_walk_choices(mercury, walk);
    hw_native_walk native = {.registers = runtime->image->threads.at[thread->handle].registers};
    return kind == HW_CALLS ? hw_walk_native(runtime->image, &native, walk) : NULL;
}

static void name_frame(hw_runtime *runtime, const hw_frame *frame, hw_arena *arena, hw_frame_names *names) {
    static const char *const OWN[] = {[MERCURY_STUB] = "a stub of the runtime",
                                      [MERCURY_SENTINEL] = "the start of a stack segment",
                                      [MERCURY_BOTTOM] = "the runtime's bottom frame",
                                      [MERCURY_UNNAMED] = "a call with no alternatives left"};
    mercury_runtime *mercury = mercury_of(runtime);
    if (frame->procedure < HW_COUNT(OWN))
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
    const mercury_position *position = &cursor->position;
    const mercury_procedure *procedure = position->site.procedure;
    if (cursor->address)
        detail->note = hw_mercury_describe_choice(mercury, cursor, arena);
    if (cursor->is_absent)
        return;
    detail->goal_path = hw_mercury_goal_path(mercury, procedure, position->site.label, arena);
    /* Shallow tracing fills the slots only in calls from fully traced code. */
    if (!procedure->trace ||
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
    for (unsigned index = 0; hw_mercury_next_variable(mercury, cursor, &index, &variable);) {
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
