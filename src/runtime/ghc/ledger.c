/* What each group of blocks is for, and why a GHC program's resident set exceeds its live heap. */
#include "runtime/ghc/ledger.h"

#include "base/figures.h"
#include "heapwright/memory.h"
#include "runtime/ghc/blocks.h"
#include "runtime/ghc/flags.h"
#include "runtime/ghc/frames.h"

/* Whatever has survived a collection, is large or is pinned has a flag. */
static hw_parcel parcel_of(const ghc_runtime *ghc, const ghc_group *group) {
    uint64_t descriptor = ghc_descriptor(group->range.start),
             filled = ghc_word(ghc, descriptor + GHC_BD_FREE);
    uint16_t generation = (uint16_t)ghc_word(ghc, descriptor + GHC_BD_GENERATION_NUMBER);
    bool has_fill_mark = !(group->flags & GHC_BF_NONMOVING) && hw_range_has(group->range, filled);
    return (hw_parcel){
        .range = group->range,
        .unfilled = has_fill_mark ? group->range.end - filled : 0,
        .use = group->flags & GHC_BF_PINNED ? HW_USE_PINNED
               : group->flags || generation ? HW_USE_OBJECTS
                                            : HW_USE_NURSERY,
        .generation = (uint8_t)hw_min(generation, ghc->generation_count - 1),
        .is_movable = !(group->flags & (GHC_BF_LARGE | GHC_BF_PINNED | GHC_BF_COMPACT | GHC_BF_NONMOVING))};
}

static hw_error *fill_up_to(hw_parcels *parcels, uint64_t *covered, uint64_t end, hw_use use) {
    hw_range range = {*covered, end};
    *covered = hw_max(*covered, end);
    return range.start < end ? HW_APPEND(parcels, (hw_parcel){.range = range, .use = use}) : NULL;
}

static hw_error *list_parcels(hw_runtime *runtime, hw_parcels *parcels) {
    const ghc_runtime *ghc = ghc_of(runtime);
    uint64_t covered = ghc->heap.start;
    ghc_groups groups;
    hw_ghc_groups_begin(&groups, ghc);
    for (ghc_group group; hw_ghc_next_group(&groups, &group); covered = group.range.end) {
        uint64_t megablock = hw_round_down(group.range.start, GHC_MEGABLOCK);
        HW_TRY(fill_up_to(parcels, &covered, megablock, HW_USE_FREE));
        HW_TRY(fill_up_to(parcels, &covered, megablock + GHC_FIRST_BLOCK * GHC_BLOCK, HW_USE_BOOKKEEPING));
        HW_TRY(fill_up_to(parcels, &covered, group.range.start, HW_USE_FREE));
        HW_TRY(HW_APPEND(parcels, parcel_of(ghc, &group)));
    }
    return fill_up_to(parcels, &covered, ghc->heap.end, HW_USE_FREE);
}

static hw_error *measure_flagged(const ghc_runtime *ghc, const hw_meter *meter, uint64_t *pinned,
                                 uint64_t *compact) {
    HW_SCOPED_ARRAY hw_ranges pinned_groups = {0}, compact_groups = {0};
    ghc_groups groups;
    hw_ghc_groups_begin(&groups, ghc);
    for (ghc_group group; hw_ghc_next_group(&groups, &group);)
        if (group.flags & (GHC_BF_PINNED | GHC_BF_COMPACT))
            HW_TRY(HW_APPEND(group.flags & GHC_BF_COMPACT ? &compact_groups : &pinned_groups, group.range));
    HW_TRY(meter->measure(meter, &pinned_groups, pinned));
    return meter->measure(meter, &compact_groups, compact);
}

/* The collector frees pinned blocks and compact regions only whole, so it counts them whole. */
hw_error *hw_ghc_account(hw_runtime *runtime, const hw_meter *meter, hw_figures *figures) {
    const ghc_runtime *ghc = ghc_of(runtime);
    uint64_t pinned, compact, pinned_blocks = 0, regions = 0;
    HW_TRY(measure_flagged(ghc, meter, &pinned, &compact));
    uint64_t steps_left = (ghc->heap.end - ghc->heap.start) / GHC_BLOCK;
    for (uint64_t number = 0; number < ghc->generation_count; number++) {
        regions += ghc_generation_word(ghc, number, GHC_GEN_COMPACT_BLOCKS) * GHC_BLOCK;
        for (uint64_t group = ghc_generation_word(ghc, number, GHC_GEN_LARGE_OBJECTS);
             ghc_is_descriptor(ghc, group) && steps_left;
             group = ghc_word(ghc, group + GHC_BD_LINK), steps_left--)
            if (ghc_word(ghc, group + GHC_BD_FLAGS) & GHC_BF_PINNED)
                pinned_blocks += ghc_word(ghc, group + GHC_BD_FREE) - ghc_word(ghc, group + GHC_BD_START);
    }
    hw_figure all[] = {{"live_bytes", meter->total - pinned - compact + pinned_blocks + regions},
                       {"pinned_bytes", pinned},
                       {"pinned_block_bytes", pinned_blocks},
                       {"compact_bytes", compact}};
    for (size_t i = 0; i < HW_COUNT(all); i++)
        HW_TRY(HW_APPEND(figures, all[i]));
    return NULL;
}

static uint64_t unused_stack(const hw_runtime *runtime, uint64_t address) {
    ghc_chunk chunk;
    return hw_ghc_chunk(ghc_of_const(runtime), address, &chunk) ? chunk.top - chunk.slots.start : 0;
}

static const char *explain_headroom(const ghc_runtime *ghc, const hw_memory *memory, hw_arena *arena) {
    ghc_collector collector = hw_ghc_collector(ghc);
    uint64_t live = memory->about.total.bytes;
    hw_short_text limit = hw_size_text((uint64_t)((double)live * collector.factor));
    const char *growth = hw_arena_format(arena,
                                         "The old generation may grow to %g times its live data (-F), "
                                         "about %s, before it is collected.",
                                         collector.factor, limit.text);
    if (!collector.copies)
        return growth;
    return hw_arena_format(arena,
                           "%s The copying collector then needs up to %s more to copy into, and keeps those "
                           "blocks for next time. +RTS -c or -xn needs no such headroom; a lower -F collects "
                           "sooner.",
                           growth, hw_size_text(memory->movable).text);
}

static hw_error *explain(hw_runtime *runtime, const hw_memory *memory, hw_arena *arena,
                         hw_sentences *sentences) {
    const ghc_runtime *ghc = ghc_of(runtime);
    const hw_mapping *reservation = hw_mapping_at(runtime->image, ghc->heap.end);
    if (reservation && !reservation->readable)
        HW_TRY(HW_APPEND(sentences,
                         hw_arena_format(arena,
                                         "GHC reserves %s of address space for its heap at start-up. That "
                                         "shows as VIRT in top, and costs no memory.",
                                         hw_size_text(reservation->end - ghc->heap.start).text)));
    HW_TRY(HW_APPEND(sentences, explain_headroom(ghc, memory, arena)));
    if (memory->rows[HW_GIVEN_BACK].bytes)
        HW_TRY(HW_APPEND(sentences, "Memory given back lazily counts as resident until the kernel needs it. "
                                    "+RTS --disable-delayed-os-memory-return gives it back at once."));
    if (memory->rows[HW_NURSERY].bytes > memory->resident / 4)
        HW_TRY(HW_APPEND(sentences,
                         "The nursery is +RTS -A for each capability (-N), or as much as -H allows."));
    return NULL;
}

const hw_ledger_ops hw_ghc_ledger = {
    .block_size = GHC_BLOCK,
    .megablock_size = GHC_MEGABLOCK,
    .parcels = list_parcels,
    .unused_stack = unused_stack,
    .explain = explain,
    .advisor = &hw_ghc_advisor,
};

const hw_ledger_ops hw_ghc_blockless_ledger = {.unused_stack = unused_stack, .advisor = &hw_ghc_advisor};
