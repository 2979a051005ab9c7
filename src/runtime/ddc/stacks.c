/* The shadow stack as a backtrace. 0.4.3 has none, so there it is the native one. */
#include "runtime/ddc/names.h"
#include "runtime/native.h"

#include <inttypes.h>

static hw_error *walk_stack(hw_runtime *runtime, const hw_thread *thread, hw_stack_kind kind, hw_walk *walk) {
    (void)kind;
    const ddc_runtime *ddc = ddc_of(runtime);
    /* Any thread but the first was started by foreign code. */
    if (ddc->layout == DDC_043 ||
        (thread->os_thread != runtime->image->pid && runtime->image->threads.count > 1))
        return hw_walk_os_thread(runtime->image, thread, walk);
    ddc_frame frame = {.next = ddc_value_of(ddc, DDC_ROOT_CHAIN)};
    while (!walk->enough && hw_ddc_next_frame(ddc, &frame))
        HW_TRY(walk->visit(walk, &(hw_frame){.procedure = frame.map, .place = frame.map, .cursor = &frame}));
    if (!walk->enough && frame.next)
        walk->broken = "the next entry of the shadow stack, or its frame map, cannot be read";
    return NULL;
}

static void name_frame(hw_runtime *runtime, const hw_frame *frame, hw_arena *arena, hw_frame_names *names) {
    names->name = hw_ddc_frame_name(ddc_of(runtime), frame->procedure, arena);
}

static void add_detail(hw_runtime *runtime, const hw_frame *frame, hw_arena *arena, hw_frame_detail *detail) {
    (void)runtime;
    const ddc_frame *entry = frame->cursor;
    detail->address = entry->entry;
    detail->note = hw_arena_format(arena, "%" PRIu64 " slots, map 0x%" PRIx64, entry->slot_count, entry->map);
}

/* Most slots are null, and those are left out. */
static hw_error *list_slots(hw_runtime *runtime, const hw_frame *frame, hw_arena *arena, hw_slots *slots) {
    const ddc_frame *entry = frame->cursor;
    for (uint64_t slot = 0; slot < entry->slot_count; slot++) {
        uint64_t word = ddc_word(ddc_of(runtime), entry->slots + slot * DDC_WORD);
        if (word)
            HW_TRY(HW_APPEND(
                slots, (hw_slot){.location = hw_arena_format(arena, "slot %" PRIu64, slot), .word = word}));
    }
    return NULL;
}

const hw_stack_ops hw_ddc_stacks = {
    .list_threads = hw_list_os_threads,
    .walk = walk_stack,
    .name_frame = name_frame,
    .detail = add_detail,
    .slots = list_slots,
};
