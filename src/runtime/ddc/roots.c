/* Roots: the slots of LLVM's shadow stack or, in 0.4.3, whatever on the native stack looks like a pointer.
 *
 * Slots are never cleared, so most objects are in several. Each object gets one root, in the outermost
 * frame, which is the last to let go of it. */
#include "runtime/ddc/names.h"
#include "runtime/guess.h"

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

typedef struct listing {
    hw_guesser guesser;
    ddc_runtime *ddc;
    hw_map seen; /* by object, its holder's index */
} listing;

static void release_listing(listing *self) { hw_map_clear(&self->seen); }

static hw_error *add_root(listing *self, uint64_t pointer, ddc_holder holder) {
    ddc_runtime *ddc = self->ddc;
    hw_runtime *runtime = &ddc->base;
    bool is_guess = ddc->layout == DDC_043;
    uint64_t index = ddc->holders.count,
             address = runtime->forwards ? hw_ddc_canonical(runtime, pointer) : pointer;
    if (!address || (is_guess && !hw_ddc_is_start(ddc, address)))
        return NULL;
    if (hw_map_get(&self->seen, address, &index)) {
        ddc->holders.at[index].others++;
        return NULL;
    }
    HW_TRY(hw_map_put(&self->seen, address, index));
    HW_TRY(HW_APPEND(&ddc->holders, holder));
    return HW_APPEND(&runtime->roots, (hw_root){.address = address,
                                                .detail = index,
                                                .kind = HW_ROOT_THREAD,
                                                .strength = is_guess ? HW_GUESS : HW_STRONG});
}

static hw_error *add_shadow_stack(listing *self) {
    ddc_runtime *ddc = self->ddc;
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
            HW_TRY(add_root(self, ddc_word(ddc, frames.at[level].slots + slot * DDC_WORD),
                            (ddc_holder){level, slot, frames.at[level].map, 0}));
    return NULL;
}

static hw_error *add_guess(hw_guesser *guesser, uint64_t word, uint64_t at) {
    return add_root((listing *)guesser, word, (ddc_holder){.level = at ? 0 : IN_REGISTER, .slot = at});
}

hw_error *hw_ddc_list_roots(ddc_runtime *ddc) {
    HW_SCOPED(release_listing) listing self = {.guesser = {add_guess}, .ddc = ddc};
    return ddc->layout == DDC_043 ? hw_guess_in_threads(&ddc->base, &self.guesser) : add_shadow_stack(&self);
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
