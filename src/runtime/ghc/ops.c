#include "runtime/ghc/ghc.h"

#include "runtime/ghc/closures.h"
#include "runtime/ghc/flags.h"
#include "runtime/ghc/ledger.h"
#include "runtime/ghc/names.h"
#include "runtime/ghc/names/profiling.h"
#include "runtime/ghc/record.h"
#include "runtime/ghc/stacks.h"
#include "runtime/ghc/threads.h"
#include "runtime/ghc/values/values.h"

/* A patched compiler, or a release that came after its row was written, may have moved a field. Two that
 * come late in their structures can be checked: a capability's inbox, and a thread's capability. */
static bool has_expected_layouts(const ghc_runtime *ghc) {
    const hw_image *image = ghc->base.image;
    uint64_t inbox = hw_ghc_sparks_field(ghc, ghc->capabilities.at[0]) - GHC_CAP_INBOX_BEFORE_SPARKS, message;
    if (ghc->threaded && hw_image_read(image, inbox, &message, sizeof message) &&
        !hw_range_has(ghc->heap, message) && !hw_module_at(image, message))
        return false;
    const hw_root *first = ghc->base.roots.at;
    if (!ghc->base.thread_count || first->kind != HW_ROOT_THREAD ||
        ghc_type_of(ghc, first->address) != GHC_TSO)
        return true;
    HW_EACH(capability, &ghc->capabilities) {
        if (*capability == ghc_field(ghc, first->address, ghc_tso_capability(ghc->release)))
            return true;
    }
    return false;
}

static hw_error *note_if_untested(ghc_runtime *ghc) {
    const ghc_release *release = ghc->release;
    if (ghc_is_aarch64(ghc) && (release->major != 9 || release->minor))
        return HW_APPEND(
            &ghc->base.notes,
            "On AArch64, the layouts of this GHC release come from its sources, and are untested.");
    return release->tested
               ? NULL
               : HW_APPEND(&ghc->base.notes,
                           "The layouts of this GHC release come from its sources, and are untested.");
}

static hw_error *recognise(hw_runtime *runtime, bool *recognised) {
    ghc_runtime *ghc = ghc_of(runtime);
    *recognised = runtime->image->record.size;
    if (*recognised)
        return hw_ghc_recognise_record(ghc);
    if (!hw_ghc_find_heap(ghc))
        return NULL;
    *recognised = true;
    HW_TRY(hw_ghc_find_capabilities(ghc));
    HW_TRY(hw_ghc_identify(ghc, ghc_word(ghc, ghc->capabilities.at[0] + GHC_CAP_GC_ENTER)));
    return hw_ghc_locate(ghc);
}

static void release(hw_runtime *runtime) {
    ghc_runtime *ghc = ghc_of(runtime);
    hw_ghc_release_names(ghc);
    free(ghc->consulted.at);
    free(ghc->capabilities.at);
    free(ghc->running.at);
    hw_map_clear(&ghc->labels);
    hw_map_clear(&ghc->unyielding);
}

hw_error *hw_ghc_open_heap(ghc_runtime *ghc) {
    hw_runtime *runtime = &ghc->base;
    const uint8_t *heap = hw_image_at(runtime->image, ghc->heap.start, ghc->heap.end - ghc->heap.start);
    if (!heap)
        return hw_fail(HW_ERROR_TARGET, "the heap of %s is missing", runtime->image->program);
    ghc->heap_bytes = heap;
    runtime->granule_shift = 3;
    runtime->pointer_mask = ~GHC_TAG_MASK;
    runtime->header_is_key = true;
    runtime->far_field = (uint32_t)ghc->extra_header + GHC_STACK_SP;
    return HW_APPEND(&runtime->heap, (hw_segment){ghc->heap.start, ghc->heap.end, (uint8_t *)heap});
}

hw_error *hw_ghc_list_spaces(ghc_runtime *ghc) {
    hw_runtime *runtime = &ghc->base;
    HW_TRY(hw_ghc_open_heap(ghc));
    HW_EACH(segment, &runtime->image->segments) {
        const hw_mapping *mapping = hw_mapping_at(runtime->image, segment->start);
        bool is_data = mapping && !mapping->executable && hw_module_at(runtime->image, segment->start);
        if (is_data || (mapping && hw_ghc_is_linker_memory(ghc, mapping)))
            HW_TRY(HW_APPEND(&runtime->statics, *segment));
    }
    return NULL;
}

static hw_error *open_image(hw_runtime *runtime) {
    ghc_runtime *ghc = ghc_of(runtime);
    hw_moment moment = hw_ghc_moment(runtime);
    if (moment.quality == HW_MOMENT_UNUSABLE)
        return hw_fail(HW_ERROR_TARGET, "%s was %s", runtime->image->program, moment.reason);
    ghc->collecting = moment.quality == HW_MOMENT_COLLECTING;

    runtime->forwards = ghc->collecting;
    HW_TRY(hw_ghc_list_spaces(ghc));
    HW_TRY(hw_ghc_list_roots(ghc));
    if (!has_expected_layouts(ghc))
        return hw_fail(HW_ERROR_TARGET, "the runtime of %s is damaged, or not laid out as that of GHC %s is",
                       runtime->image->program, runtime->version);
    HW_TRY(hw_ghc_recover_running(ghc));
    runtime->state = ghc->collecting ? "collecting" : ghc->running.count ? "running" : "idle";
    return note_if_untested(ghc);
}

static uint64_t canonical(const hw_runtime *runtime, uint64_t address) {
    return ghc_follow(ghc_of_const(runtime), address);
}

static bool is_locked(const hw_runtime *runtime, uint64_t address) {
    return ghc_type_of(ghc_of_const(runtime), address) == GHC_WHITEHOLE;
}

const hw_runtime_ops hw_ghc_ops = {
    .name = "ghc",
    .title = "GHC",
    .state_size = sizeof(ghc_runtime),
    .is_quick_to_recognise = true,
    .reads_aarch64 = true,
    .root_kinds = {[HW_ROOT_THREAD] = "thread",
                   [HW_ROOT_STATIC] = "caf",
                   [HW_ROOT_HANDLE] = "stable-pointer",
                   [HW_ROOT_MESSAGE] = "message",
                   [HW_ROOT_WEAK] = "weak",
                   [HW_ROOT_SPARK] = "spark"},
    .recognise = recognise,
    .release = release,
    .moment = hw_ghc_moment,
    .plan = hw_ghc_plan,
    .open = open_image,
    .canonical = canonical,
    .is_locked = is_locked,
    .describe = hw_ghc_describe,
    .scan = hw_ghc_scan,
    .scan_static = hw_ghc_scan_static,
    .name_type = hw_ghc_name_type,
    .name_root = hw_ghc_name_root,
    .name_edge = hw_ghc_name_edge,
    .stacks = &hw_ghc_stacks,
    .find_threads = hw_ghc_find_threads,
    .facts = hw_ghc_facts,
    .account = hw_ghc_account,
    .name_kind = hw_ghc_name_kind,
    .labels = &hw_ghc_labels,
    .values = &hw_ghc_values,
    .redact = &hw_ghc_redact,
    .ledger = &hw_ghc_ledger,
};
