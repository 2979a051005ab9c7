/* Roots: the slots of LLVM's shadow stack or, in 0.4.3, whatever on the native stack looks like a pointer.
 *
 * Slots are never cleared, so most objects are in several. Each object gets one root, in the outermost
 * frame, which is the last to let go of it. */
#include "runtime/ddc/names.h"

#include <inttypes.h>

enum entry_field { ENTRY_NEXT, ENTRY_MAP, ENTRY_WORDS };
enum { MOST_SLOTS = 1 << 20 };

#define IN_REGISTER UINT64_MAX

bool hw_ddc_next_frame(const ddc_runtime *ddc, ddc_frame *frame) {
    const hw_image *image = ddc->base.image;
    uint64_t entry[ENTRY_WORDS], last_slot;
    uint32_t count;
    /* Entries lie in their functions' frames, so each is above the last. That rules out a loop. */
    if (!frame->next || frame->next < frame->slots + frame->slot_count * DDC_WORD ||
        !hw_image_read(image, frame->next, entry, sizeof entry) ||
        !hw_image_read(image, entry[ENTRY_MAP], &count, sizeof count) || count > MOST_SLOTS ||
        !hw_image_read(image, frame->next + sizeof entry + count * DDC_WORD - DDC_WORD, &last_slot, DDC_WORD))
        return false;
    *frame = (ddc_frame){frame->next, entry[ENTRY_NEXT], entry[ENTRY_MAP], frame->next + sizeof entry, count};
    return true;
}

hw_range hw_ddc_native_stack(const ddc_runtime *ddc, const hw_os_thread *thread) {
    const hw_image *image = ddc->base.image;
    uint64_t pointer = thread->registers.value[HW_RSP];
    /* After an overflow the pointer is just below the stack. */
    const hw_mapping *mapping = hw_mapping_at(image, pointer);
    size_t above = HW_COUNT_BELOW(&image->mappings, pointer + 1);
    if ((!mapping || !mapping->readable) && above < image->mappings.count &&
        image->mappings.at[above].start - pointer < HW_MIB)
        mapping = &image->mappings.at[above];
    return mapping ? (hw_range){hw_max(mapping->start, hw_round_down(pointer, DDC_WORD) - HW_RED_ZONE),
                                mapping->end}
                   : (hw_range){0};
}

static hw_error *add_root(ddc_runtime *ddc, hw_map *seen, uint64_t pointer, ddc_holder holder) {
    hw_runtime *runtime = &ddc->base;
    bool is_guess = ddc->layout == DDC_043;
    uint64_t index = ddc->holders.count,
             address = runtime->forwards ? hw_ddc_canonical(runtime, pointer) : pointer;
    if (!address || (is_guess && !hw_ddc_is_start(ddc, address)))
        return NULL;
    if (hw_map_get(seen, address, &index)) {
        ddc->holders.at[index].others++;
        return NULL;
    }
    HW_TRY(hw_map_put(seen, address, index));
    HW_TRY(HW_APPEND(&ddc->holders, holder));
    return HW_APPEND(&runtime->roots, (hw_root){.address = address,
                                                .detail = index,
                                                .kind = HW_ROOT_THREAD,
                                                .strength = is_guess ? HW_GUESS : HW_STRONG});
}

static hw_error *add_shadow_stack(ddc_runtime *ddc, hw_map *seen) {
    hw_runtime *runtime = &ddc->base;
    HW_SCOPED_ARRAY HW_ARRAY(ddc_frame) frames = {0};
    ddc_frame frame = {.next = ddc_value_of(ddc, DDC_ROOT_CHAIN)};
    while (hw_ddc_next_frame(ddc, &frame))
        HW_TRY(HW_APPEND(&frames, frame));
    if (frame.next)
        HW_TRY(hw_runtime_lacks(
            runtime, hw_arena_format(&runtime->arena,
                                     "The shadow stack cannot be read from frame %zu on: it is damaged, or "
                                     "the executable that has its frame maps is missing (--exe).",
                                     frames.count)));
    for (uint64_t level = frames.count; level--;)
        for (uint64_t slot = 0; slot < frames.at[level].slot_count; slot++)
            HW_TRY(add_root(ddc, seen, ddc_word(ddc, frames.at[level].slots + slot * DDC_WORD),
                            (ddc_holder){level, slot, frames.at[level].map, 0}));
    return NULL;
}

static hw_error *add_native_stack(ddc_runtime *ddc, hw_map *seen, const hw_os_thread *thread) {
    hw_range stack = hw_ddc_native_stack(ddc, thread);
    if (!hw_segment_at(ddc->base.image, stack.start))
        HW_TRY(
            hw_runtime_lacks(&ddc->base, "The native stack, where the roots are, is missing; try --root."));
    if (thread->left_asleep)
        HW_TRY(HW_APPEND(&ddc->base.notes,
                         "The program was left asleep, so what only its registers hold is not counted."));
    for (uint64_t at = stack.end; at > stack.start; at -= DDC_WORD)
        HW_TRY(add_root(ddc, seen, ddc_word(ddc, at - DDC_WORD), (ddc_holder){.slot = at - DDC_WORD}));
    for (unsigned number = 0; number < HW_PC; number++)
        if (hw_register_known(&thread->registers, number))
            HW_TRY(add_root(ddc, seen, thread->registers.value[number],
                            (ddc_holder){IN_REGISTER, number, 0, 0}));
    return NULL;
}

hw_error *hw_ddc_list_roots(ddc_runtime *ddc) {
    HW_SCOPED_MAP hw_map seen = {0};
    if (ddc->layout != DDC_043)
        return add_shadow_stack(ddc, &seen);
    HW_EACH(thread, &ddc->base.image->threads) { HW_TRY(add_native_stack(ddc, &seen, thread)); }
    return NULL;
}

const char *hw_ddc_name_root(hw_runtime *runtime, const hw_root *root, hw_arena *arena) {
    ddc_runtime *ddc = ddc_of(runtime);
    const ddc_holder *holder = &ddc->holders.at[root->detail];
    const char *others =
        holder->others ? hw_arena_format(arena, " (also in %" PRIu64 " more)", holder->others) : "";
    if (holder->level == IN_REGISTER)
        return hw_arena_format(arena, "a register%s", others);
    if (ddc->layout == DDC_043)
        return hw_arena_format(arena, "stack word 0x%" PRIx64 "%s", holder->slot, others);
    return hw_arena_format(arena, "frame %" PRIu64 " (%s), slot %" PRIu64 "%s", holder->level,
                           hw_ddc_frame_name(ddc, holder->frame_map, arena), holder->slot, others);
}
