/* What a live capture copies. */
#include "runtime/ghc/ghc.h"

#include "runtime/ghc/blocks.h"
#include "runtime/ghc/info.h"
#include "runtime/ghc/stacks.h"
#include "runtime/ghc/threads.h"

/* Below this, a look at what a large object is costs about as much as copying it. Looks that save nothing, as
 * in a deep stack's full chunks, soon become rare. */
#define WORTH_A_LOOK (32 * HW_KIB)
#define ALWAYS_WORTH_A_LOOK (64 * HW_KIB)
enum { LOOK_WORDS = 16, FUTILE_LOOKS = 8, RARE_LOOKS = 32 };
#define MAX_LINKER_MAPPING (512 * HW_MIB)

/* A running thread's saved stack pointer is stale. */
static hw_error *list_running_stacks(const ghc_runtime *ghc, hw_map *stacks) {
    HW_EACH(capability, &ghc->capabilities) {
        uint64_t thread = ghc_word(ghc, *capability + GHC_CAP_CURRENT_THREAD);
        HW_TRY(hw_map_put(stacks, ghc_word(ghc, thread + ghc->extra_header + GHC_TSO_STACK), 0));
    }
    return NULL;
}

/* Alignment may put a pinned array's header some way into its group. */
static bool holds_byte_array(const ghc_runtime *ghc, const uint64_t *words, bool is_pinned) {
    ghc_info info;
    for (size_t i = 0; i < (is_pinned ? LOOK_WORDS : 1); i++)
        if (words[i] && ghc_info_at(ghc, NULL, words[i], &info) && info.type == GHC_ARR_WORDS)
            return true;
    return false;
}

/* What is needed of a group beyond its first block. That is nothing of a byte array, and of a stack chunk
 * only the frames: a thread that once outgrew its first chunk keeps a large one that is mostly empty. */
static hw_range needed_rest(const ghc_runtime *ghc, const ghc_group *group, const hw_map *running,
                            uint64_t *futile_looks) {
    uint64_t start = group->range.start, size = group->range.end - start, words[LOOK_WORDS];
    hw_range rest = {start + GHC_BLOCK, group->range.end};
    bool is_pinned = group->flags & GHC_BF_PINNED, wants_bytes = ghc->base.needs.values;
    if ((group->flags & (GHC_BF_LARGE | GHC_BF_COMPACT)) != GHC_BF_LARGE || size < WORTH_A_LOOK ||
        (is_pinned && wants_bytes))
        return rest;
    if (!is_pinned && size < ALWAYS_WORTH_A_LOOK && ++*futile_looks > FUTILE_LOOKS &&
        *futile_looks % RARE_LOOKS)
        return rest;
    if (!hw_image_read(ghc->base.image, start, words, sizeof words))
        return rest;
    ghc_info info;
    if (!wants_bytes && holds_byte_array(ghc, words, is_pinned))
        rest.start = rest.end;
    else if (!is_pinned && ghc_info_at(ghc, NULL, *words, &info) && info.type == GHC_STACK &&
             !hw_map_get(running, start, NULL)) {
        uint64_t sp = words[(ghc->extra_header + GHC_STACK_SP) / GHC_WORD];
        rest.start = hw_range_has(rest, sp) ? hw_round_down(sp, GHC_BLOCK) : rest.start;
    }
    if (rest.start > start + GHC_BLOCK)
        *futile_looks = 0;
    return rest;
}

static hw_error *plan_heap(ghc_runtime *ghc, hw_plan *plan) {
    HW_TRY(HW_APPEND(&plan->windows, ghc->heap));
    /* A saved image must show where the heap lies, though its first megablocks be free. */
    HW_EACH(mapping, &ghc->base.image->mappings) {
        uint64_t megablock = hw_round_up(mapping->start, GHC_MEGABLOCK);
        if (mapping->writable && hw_range_has(ghc->heap, megablock))
            HW_TRY(hw_plan_add(plan, ghc->base.image, megablock, GHC_BLOCK));
    }
    ghc_groups groups;
    hw_ghc_groups_begin(&groups, ghc);
    HW_SCOPED_MAP hw_map running = {0};
    HW_TRY(list_running_stacks(ghc, &running));
    HW_SCOPED_ARRAY hw_ranges unused = {0};
    if (hw_ghc_moment(&ghc->base).quality < HW_MOMENT_COLLECTING)
        HW_TRY(hw_ghc_unused_nursery(ghc, &unused));
    hw_range run = {0};
    uint64_t futile_looks = 0;
    for (ghc_group group; hw_ghc_next_group(&groups, &group);) {
        uint64_t megablock = hw_round_down(group.range.start, GHC_MEGABLOCK);
        bool is_unused = !group.flags && hw_ranges_have(&unused, group.range.start);
        hw_range parts[] = {{megablock, megablock + GHC_FIRST_BLOCK * GHC_BLOCK},
                            {group.range.start, group.range.start + (is_unused ? 0 : GHC_BLOCK)},
                            needed_rest(ghc, &group, &running, &futile_looks)};
        for (size_t i = run.end > megablock; i < HW_COUNT(parts) && parts[i].start < parts[i].end; i++) {
            if (parts[i].start != run.end) {
                HW_TRY(hw_plan_add(plan, ghc->base.image, run.start, run.end - run.start));
                run.start = parts[i].start;
            }
            run.end = parts[i].end;
        }
    }
    return hw_plan_add(plan, ghc->base.image, run.start, run.end - run.start);
}

static hw_error *plan_capability(const ghc_runtime *ghc, hw_plan *plan, uint64_t capability) {
    const hw_image *image = ghc->base.image;
    HW_TRY(hw_plan_add(plan, image, ghc_word(ghc, capability + GHC_CAP_NURSERY), 2 * GHC_WORD));
    HW_TRY(hw_plan_add(plan, image, ghc_word(ghc, capability + GHC_CAP_SAVED_MUT_LISTS),
                       ghc->generation_count * GHC_WORD));
    ghc_sparks sparks;
    if (!hw_ghc_sparks(ghc, capability, &sparks))
        return NULL;
    HW_TRY(hw_plan_add(plan, image, sparks.pool, ghc->release->spark_elements + GHC_WORD));
    return sparks.count ? hw_plan_add(plan, image, sparks.elements, sparks.capacity * GHC_WORD) : NULL;
}

static bool is_foreign_code(const hw_image *image, const hw_mapping *mapping) {
    return mapping->executable && !hw_module_at(image, mapping->start);
}

/* The interpreter makes info tables in memory of its own. The runtime's linker loads object files low, so
 * that they can reach the executable with 32-bit offsets. */
bool hw_ghc_is_linker_memory(const ghc_runtime *ghc, const hw_mapping *mapping) {
    const hw_image *image = ghc->base.image;
    const hw_range low = {1U << 30, 1U << 31};
    if (!mapping->readable || mapping->end - mapping->start > MAX_LINKER_MAPPING ||
        hw_module_at(image, mapping->start))
        return false;
    if (mapping->executable || !hw_range_has(low, mapping->start))
        return mapping->executable;
    const hw_mapping *end = image->mappings.at + HW_COUNT_BELOW(&image->mappings, low.end);
    for (mapping = image->mappings.at + HW_COUNT_BELOW(&image->mappings, low.start); mapping < end; mapping++)
        if (is_foreign_code(image, mapping))
            return true;
    return false;
}

hw_error *hw_ghc_plan(hw_runtime *runtime, hw_plan *plan) {
    ghc_runtime *ghc = ghc_of(runtime);
    const hw_image *image = runtime->image;
    hw_error *error = hw_ghc_locate(ghc);
    /* A running process may have misled the search, but its heap still tells how much room to make. */
    HW_TRY(hw_first_error(error, plan_heap(ghc, plan)));
    HW_EACH(range, &ghc->consulted) {
        HW_TRY(hw_plan_add(plan, image, range->start, range->end - range->start));
    }
    HW_TRY(hw_ghc_plan_threads(ghc, plan));
    HW_EACH(capability, &ghc->capabilities) { HW_TRY(plan_capability(ghc, plan, *capability)); }
    HW_EACH(mapping, &image->mappings) {
        if (hw_ghc_is_linker_memory(ghc, mapping))
            HW_TRY(hw_plan_add(plan, image, mapping->start, mapping->end - mapping->start));
    }
    HW_EACH(thread, &image->threads) {
        hw_range stack = hw_ghc_native_stack(ghc, thread);
        HW_TRY(hw_plan_add(plan, image, stack.start, stack.end - stack.start));
    }
    return NULL;
}
