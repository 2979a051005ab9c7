#include "runtime/mercury/mercury.h"

#include "runtime/native.h"

#include <inttypes.h>

static void release(hw_runtime *runtime) {
    mercury_runtime *mercury = mercury_of(runtime);
    hw_boehm_release(&mercury->heap);
    hw_mercury_release_procedures(&mercury->procedures);
    hw_mercury_release_labels(&mercury->labels, runtime->image->modules.count);
    hw_mercury_release_types(&mercury->types);
    free(mercury->det.at);
    free(mercury->nondet.at);
    free(mercury->origins.at);
    free(mercury->entry_symbols.at);
    hw_map_clear(&mercury->variables);
}

/* The stacks are objects in the collector's heap. */
static hw_error *plan_copy(hw_runtime *runtime, hw_plan *plan) {
    const mercury_runtime *mercury = mercury_of(runtime);
    HW_TRY(hw_boehm_plan(runtime->image, &mercury->heap, plan));
    HW_EACH(module, &runtime->image->modules) {
        HW_TRY(hw_plan_add(plan, runtime->image, module->zeroed.start,
                           module->zeroed.end - module->zeroed.start));
    }
    return hw_plan_native_stacks(runtime->image, plan);
}

static bool has_layouts(mercury_runtime *mercury) {
    HW_EACH(module, &mercury->base.image->modules) {
        if (mercury->engine && module->is_executable && hw_mercury_entries(mercury, module)->count)
            return true;
    }
    return mercury->engine && mercury->grade.is_debug;
}

static hw_error *explain_lost_top(hw_runtime *runtime, const char *consequence) {
    bool is_asleep = false;
    HW_EACH(thread, &runtime->image->threads) { is_asleep |= thread->left_asleep; }
    runtime->transient |= !is_asleep;
    const char *cause =
        is_asleep ? "The program sleeps in a call that a pause would interrupt, so its registers were "
                    "not read. To have them, stop it first with kill -STOP."
                  : "For a core, give --exe or --sysroot; failing those, --symbols.";
    return hw_runtime_lacks(runtime, hw_arena_format(&runtime->arena, "%s %s", consequence, cause));
}

static hw_error *explain_grade(mercury_runtime *mercury) {
    hw_runtime *runtime = &mercury->base;
    const char *name = mercury->grade.name;
    const char *note =
        hw_arena_format(&runtime->arena,
                        "%s%s has no stack layouts that can be read: frames are native ones, and cells "
                        "have no types. Grade asm_fast.gc.debug.stseg gives the rest.",
                        name ? "Grade " : "This grade", name ? name : "");
    HW_TRY(HW_APPEND(&runtime->notes, note));
    if (!mercury->engine || mercury->top.position.sp)
        return NULL;
    return explain_lost_top(runtime, "The top of the det stack was not found, so its stale part counts too.");
}

static hw_error *explain_limits(mercury_runtime *mercury) {
    hw_runtime *runtime = &mercury->base;
    const mercury_position *top = &mercury->top.position;
    if (!top->site.procedure && !has_layouts(mercury))
        return explain_grade(mercury);
    if (!top->site.procedure)
        return explain_lost_top(
            runtime, "The top frame was not found, so frames are native ones and cells have no types.");
    if (mercury->top.sp_is_guessed)
        HW_TRY(explain_lost_top(runtime, "The stack pointer is a guess, so frames may be missing or stale."));
    if (mercury->labels.table.count || hw_segment_at(runtime->image, top->ip))
        return NULL;
    return hw_runtime_lacks(runtime,
                            "The program's code is missing, so frames have no lines or variables, and "
                            "cells no types. Give --exe or --sysroot.");
}

static hw_error *explain_contexts(mercury_runtime *mercury) {
    bool has_spawned;
    HW_TRY(hw_mercury_has_spawned(mercury, &has_spawned));
    if (!has_spawned)
        return NULL;
    return HW_APPEND(&mercury->base.notes,
                     "The program has spawned Mercury threads. Only the running one's calls are read, so "
                     "what the others hold is untyped.");
}

static hw_error *open_image(hw_runtime *runtime) {
    mercury_runtime *mercury = mercury_of(runtime);
    runtime->granule_shift = BOEHM_GRANULE_SHIFT;
    runtime->pointer_mask = ~(uint64_t)MR_TAG_MASK;
    runtime->has_hints = true;
    hw_survey_os_threads(runtime);
    bool whole;
    HW_TRY(hw_boehm_open(runtime->image, &mercury->heap, &whole));
    if (!whole) {
        runtime->transient = true;
        HW_TRY(hw_runtime_lacks(runtime, "Some of the collector's blocks could not be read."));
    }
    HW_TRY(hw_mercury_open_types(&mercury->types));
    if (mercury->engine) {
        HW_TRY(hw_mercury_read_stacks(mercury));
        HW_TRY(hw_mercury_open_labels(mercury));
        hw_mercury_find_top(mercury);
        HW_TRY(explain_contexts(mercury));
    }
    HW_TRY(hw_boehm_list_spaces(runtime->image, &mercury->heap, &runtime->heap));
    HW_TRY(explain_limits(mercury));
    if (!mercury->top.position.site.procedure)
        HW_TRY(hw_mercury_list_entry_symbols(mercury));
    HW_TRY(hw_mercury_list_roots(mercury));
    return runtime->arena.failed || mercury->types.arena.failed ? HW_NO_MEMORY : NULL;
}

static hw_error *add_stack_size(hw_facts *facts, hw_arena *arena, const char *name, const hw_ranges *used) {
    uint64_t bytes = 0;
    HW_EACH(range, used) { bytes += range->end - range->start; }
    const char *value = hw_arena_format(arena, "%" PRIu64 " words", bytes / MR_WORD);
    if (used->count > 1)
        value = hw_arena_format(arena, "%s in %zu segments", value, used->count);
    return used->count ? HW_APPEND(&facts->settings, (hw_setting){name, value}) : NULL;
}

static hw_error *list_facts(hw_runtime *runtime, hw_arena *arena, hw_facts *facts) {
    HW_SCOPED_ARRAY hw_ranges det = {0}, nondet = {0};
    HW_TRY(hw_mercury_used_stacks(mercury_of(runtime), &det, &nondet));
    HW_TRY(add_stack_size(facts, arena, "det stack", &det));
    return add_stack_size(facts, arena, "nondet stack", &nondet);
}

static hw_error *list_parcels(hw_runtime *runtime, hw_parcels *parcels) {
    return hw_boehm_parcels(&mercury_of(runtime)->heap, parcels);
}

static hw_error *explain_ledger(hw_runtime *runtime, const struct hw_memory *memory, hw_arena *arena,
                                hw_sentences *sentences) {
    (void)runtime, (void)memory, (void)arena;
    return HW_APPEND(sentences,
                     "Garbage includes cells on the collector's free lists. Bookkeeping is its "
                     "uncollectable blocks, such as spare stack segments and other threads' stacks.");
}

static const hw_ledger_ops LEDGER = {
    .block_size = BOEHM_BLOCK, .parcels = list_parcels, .explain = explain_ledger};

const hw_runtime_ops hw_mercury_ops = {
    .name = "mercury",
    .title = "Mercury",
    .state_size = sizeof(mercury_runtime),
    .root_kinds = {[HW_ROOT_THREAD] = "variable", [HW_ROOT_HANDLE] = "untyped"},
    .recognise = hw_mercury_recognise,
    .release = release,
    .moment = hw_any_moment, /* the collector moves nothing */
    .plan = plan_copy,
    .open = open_image,
    .type_key = hw_mercury_type_key,
    .describe = hw_mercury_describe,
    .scan = hw_mercury_scan,
    .name_type = hw_mercury_name_type,
    .name_root = hw_mercury_name_root,
    .facts = list_facts,
    .values = &hw_mercury_values,
    .stacks = &hw_mercury_stacks,
    .ledger = &LEDGER,
};
