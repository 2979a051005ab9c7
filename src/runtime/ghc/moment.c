/* Whether this instant is usable. Works on a running process, and on any image of one. */
#include "runtime/ghc/ghc.h"

#include "runtime/ghc/blocks.h"
#include "runtime/ghc/threads.h"

/* The stashed lists start out as whatever malloc gave, so only a descriptor counts. */
static bool has_stashed_lists(const ghc_runtime *ghc) {
    uint64_t lists = ghc_word(ghc, ghc->capabilities.at[0] + GHC_CAP_SAVED_MUT_LISTS);
    return ghc->generation_count > 1 &&
           ghc_is_descriptor(ghc, ghc_word(ghc, lists + (ghc->generation_count - 1) * GHC_WORD));
}

/* A thread that is neither asleep nor in Haskell code may be in the runtime, halfway through a change. */
static bool has_thread_in_between(const ghc_runtime *ghc) {
    HW_EACH(thread, &ghc->base.image->threads) {
        bool in_haskell = false;
        HW_EACH(capability, &ghc->capabilities) {
            in_haskell |= hw_ghc_runs_on(ghc, &thread->registers, *capability);
        }
        if (thread->system_call < 0 && !in_haskell)
            return true;
    }
    return false;
}

hw_moment hw_ghc_moment(hw_runtime *runtime) {
    const ghc_runtime *ghc = ghc_of(runtime);
    hw_moment moment = {0};
    bool collecting = false, compacting = false;
    for (uint64_t number = 0; number < ghc->generation_count; number++) {
        uint8_t bytes[GHC_GEN_MAX_SIZE], *end = bytes + ghc->generation_size;
        if (!hw_image_read(runtime->image, ghc->generations + number * ghc->generation_size, bytes,
                           ghc->generation_size))
            continue;
        moment.collections += hw_load32(bytes + GHC_GEN_COLLECTIONS);
        bool has_old_blocks = hw_load64(end + GHC_GEN_OLD_BLOCKS);
        collecting |= has_old_blocks || hw_load64(end + GHC_GEN_SCAVENGED_LARGE_OBJECTS) ||
                      hw_range_has(ghc->heap, hw_load64(end + GHC_GEN_OLD_THREADS));
        compacting |= has_old_blocks && hw_load32(bytes + ghc_generation_offset(ghc, GHC_GEN_COMPACT));
    }
    collecting = collecting || has_stashed_lists(ghc);
    /* No collection runs beside Haskell code, but for the non-moving one, which moves nothing. */
    HW_EACH(capability, &ghc->capabilities) {
        collecting = collecting && !hw_ghc_is_in_haskell(ghc, *capability);
    }

    if (collecting && compacting) {
        moment.quality = HW_MOMENT_UNUSABLE;
        moment.reason = "in a compacting collection, which scrambles pointers while it runs";
    } else if (collecting) {
        moment.quality = HW_MOMENT_COLLECTING;
    } else if (has_thread_in_between(ghc)) {
        moment.quality = HW_MOMENT_AWKWARD;
    }
    return moment;
}
