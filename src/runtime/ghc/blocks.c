#include "runtime/ghc/blocks.h"

#define FREE UINT64_MAX
#define USABLE_BLOCKS (GHC_BLOCKS_PER_MEGABLOCK - GHC_FIRST_BLOCK)

void hw_ghc_groups_begin(ghc_groups *groups, const ghc_runtime *ghc) {
    groups->ghc = ghc;
    groups->next = ghc->heap.start;
    groups->loaded = 0;
}

static const uint8_t *descriptor_of(const ghc_groups *groups, uint64_t block) {
    return groups->descriptors + (ghc_descriptor(block) - groups->loaded);
}

/* False for a megablock with nothing in use. The length of a free run of megablocks is never trusted: one
 * that went back to the system keeps its stale descriptors. */
static bool load_megablock(ghc_groups *groups, uint64_t megablock) {
    const hw_image *image = groups->ghc->base.image;
    uint64_t first_block = megablock + GHC_FIRST_BLOCK * GHC_BLOCK;
    groups->loaded = megablock;
    uint8_t *first = (uint8_t *)descriptor_of(groups, first_block);
    if (!hw_image_read(image, ghc_descriptor(first_block), first, GHC_DESCRIPTOR_SIZE) ||
        hw_load64(first + GHC_BD_START) != first_block)
        return false;
    if (hw_load32(first + GHC_BD_BLOCKS) >= USABLE_BLOCKS)
        return hw_load64(first + GHC_BD_FREE) != FREE;
    return hw_image_read(image, ghc_descriptor(first_block), first, USABLE_BLOCKS * GHC_DESCRIPTOR_SIZE);
}

/* The allocator may be halfway through splitting a free group. A whole one's last block points to its first.
 */
static bool is_whole(const ghc_groups *groups, hw_range range) {
    return range.end - range.start == GHC_BLOCK || hw_load64(descriptor_of(groups, range.end - GHC_BLOCK) +
                                                             GHC_BD_LINK) == ghc_descriptor(range.start);
}

bool hw_ghc_next_group(ghc_groups *groups, ghc_group *group) {
    while (groups->next < groups->ghc->heap.end) {
        uint64_t megablock = hw_round_down(groups->next, GHC_MEGABLOCK), block = groups->next;
        if (megablock != groups->loaded) {
            groups->next =
                megablock + (load_megablock(groups, megablock) ? GHC_FIRST_BLOCK * GHC_BLOCK : GHC_MEGABLOCK);
            continue;
        }
        const uint8_t *descriptor = descriptor_of(groups, block);
        bool is_free = hw_load64(descriptor + GHC_BD_FREE) == FREE;
        hw_range range = {block, block + hw_load32(descriptor + GHC_BD_BLOCKS) * GHC_BLOCK};
        bool may_run_on = !is_free && block == megablock + GHC_FIRST_BLOCK * GHC_BLOCK;
        uint64_t limit = may_run_on ? groups->ghc->heap.end : megablock + GHC_MEGABLOCK;
        if (range.end == block || range.end > limit || (is_free && !is_whole(groups, range)))
            range.end = block + GHC_BLOCK;
        groups->next =
            range.end > megablock + GHC_MEGABLOCK ? hw_round_up(range.end, GHC_MEGABLOCK) : range.end;
        if (!is_free) {
            *group = (ghc_group){range, hw_load16(descriptor + GHC_BD_FLAGS)};
            return true;
        }
    }
    return false;
}

bool hw_ghc_group_at(const ghc_runtime *ghc, uint64_t address, ghc_group *group) {
    if (!hw_range_has(ghc->heap, address))
        return false;
    ghc_groups groups;
    hw_ghc_groups_begin(&groups, ghc);
    uint64_t megablock = hw_round_down(address, GHC_MEGABLOCK);
    while (megablock > ghc->heap.start && !load_megablock(&groups, megablock))
        megablock -= GHC_MEGABLOCK;
    groups.next = megablock;
    groups.loaded = 0;
    while (hw_ghc_next_group(&groups, group))
        if (group->range.end > address)
            return group->range.start <= address;
    return false;
}
