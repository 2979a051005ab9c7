/* The nursery is an array of chunks, each a list of blocks and its length. Capabilities take the chunks in
 * order, and each goes along its own. What lies ahead holds only what was there before the last collection.
 */
#include "runtime/ghc/blocks.h"

enum { CHUNK_BLOCKS = 0, CHUNK_LENGTH = GHC_WORD, CHUNK_SIZE = 2 * GHC_WORD };

typedef struct walker {
    const ghc_runtime *ghc;
    hw_ranges *blocks;
    uint64_t allowance; /* of blocks; it ends a list that is cyclic */
    bool has_nodes;     /* under --numa, chunks are taken out of order */

    /* A list is mostly in address order, so its descriptors are read a page at a time. */
    uint64_t loaded;
    uint8_t page[GHC_BLOCK];
} walker;

/* NULL unless it could be a nursery block's. */
static const uint8_t *load_descriptor(walker *self, uint64_t descriptor) {
    uint64_t page = hw_round_down(descriptor, sizeof self->page);
    if (!ghc_is_descriptor(self->ghc, descriptor))
        return NULL;
    if (page != self->loaded)
        self->loaded = hw_image_read(self->ghc->base.image, page, self->page, sizeof self->page) ? page : 0;
    const uint8_t *fields = self->page + (descriptor - page);
    uint64_t block = hw_load64(fields + GHC_BD_START);
    return self->loaded && ghc_descriptor(block) == descriptor && !(block % GHC_BLOCK) &&
                   !hw_load16(fields + GHC_BD_FLAGS)
               ? fields
               : NULL;
}

static hw_error *add_list(walker *self, uint64_t descriptor, uint64_t *length) {
    hw_ranges *blocks = self->blocks;
    *length = 0;
    for (const uint8_t *fields; self->allowance && (fields = load_descriptor(self, descriptor));
         self->allowance--) {
        uint64_t block = hw_load64(fields + GHC_BD_START);
        if (*length && blocks->at[blocks->count - 1].end == block)
            blocks->at[blocks->count - 1].end += GHC_BLOCK;
        else
            HW_TRY(HW_APPEND(blocks, (hw_range){block, block + GHC_BLOCK}));
        self->has_nodes |= hw_load16(fields + GHC_BD_NODE);
        *length += hw_max(hw_load32(fields + GHC_BD_BLOCKS), 1);
        descriptor = hw_load64(fields + GHC_BD_LINK);
    }
    return NULL;
}

hw_error *hw_ghc_unused_nursery(const ghc_runtime *ghc, hw_ranges *unused) {
    walker self = {.ghc = ghc, .blocks = unused, .allowance = (ghc->heap.end - ghc->heap.start) / GHC_BLOCK};
    uint64_t chunk = 0, length;
    HW_EACH(capability, &ghc->capabilities) {
        uint64_t current = ghc_word(ghc, *capability + GHC_CAP_CURRENT_NURSERY);
        HW_TRY(add_list(&self, ghc_word(ghc, current + GHC_BD_LINK), &length));
        chunk = hw_max(chunk, ghc_word(ghc, *capability + GHC_CAP_NURSERY));
    }
    /* The array's length has no shape to find it by, so it ends where an entry stops making sense. */
    for (bool is_chunk = true; is_chunk;) {
        size_t kept = unused->count;
        chunk += CHUNK_SIZE;
        HW_TRY(add_list(&self, ghc_word(ghc, chunk + CHUNK_BLOCKS), &length));
        is_chunk = length && length == ghc_word(ghc, chunk + CHUNK_LENGTH);
        unused->count = is_chunk ? unused->count : kept;
    }
    unused->count = self.has_nodes ? 0 : unused->count;
    hw_ranges_merge(unused);
    return NULL;
}
