/* Reads a core, a snapshot or what ghc-debug gives, and explains what it lacks. */
#include "analysis/open/open.h"

#include "base/figures.h"
#include "image/core.h"
#include "image/dump.h"
#include "image/loader.h"
#include "runtime/import.h"

static void release_plan(hw_plan *plan) {
    free(plan->windows.at);
    free(plan->ranges.at);
}

/* Marks cost in proportion to a heap's addresses, and one flipped bit can claim terabytes of those. */
static hw_error *check_span(const hw_input *input, const hw_ranges *windows) {
    enum { FREE_GIB = 16, FOR_EACH_BYTE = 1024 };
    uint64_t span = 0;
    HW_EACH(window, windows) { span += window->end - window->start; }
    if (span <= FREE_GIB * HW_KIB * HW_MIB + FOR_EACH_BYTE * input->size)
        return NULL;
    return hw_fail(HW_ERROR_TARGET, "%s is damaged: a heap of %s cannot be in a file of %s", input->name,
                   hw_size_text(span).text, hw_size_text(input->size).text);
}

/* The runtime's plan says which memory it wants in one piece, and which is in use. */
static hw_error *read_core(hw_target *target, const hw_core *core, const hw_options *options,
                           uint64_t *missed) {
    HW_TRY(hw_target_recognise(target, options));
    HW_SCOPED(release_plan) hw_plan plan = {0};
    HW_TRY(target->runtime->ops->plan(target->runtime, &plan));
    HW_TRY(check_span(&core->input, &plan.windows));
    hw_ranges_merge(&plan.ranges);
    HW_SCOPED_ARRAY hw_ranges lost = {0};
    HW_TRY(hw_ranges_intersect(&plan.windows, &target->image.lost, &lost));
    HW_EACH(range, &lost) { *missed += range->end - range->start; }
    if (hw_may_be_saved(options) && !target->image.from_snapshot && !target->image.record.size) {
        HW_TRY(hw_ranges_intersect(&plan.ranges, &target->image.captured, &target->in_use));
        HW_TRY(hw_keep_library_list(&target->image, NULL, &target->in_use));
    }
    HW_EACH(window, &plan.windows) { HW_TRY(hw_core_join(core, &target->image, *window)); }
    return hw_target_trace(target, options);
}

/* The executable if it is absent, and otherwise the first library that is. */
static const hw_module *first_absent(const hw_image *image) {
    const hw_module *first = NULL;
    HW_EACH(module, &image->modules) {
        if (module->absence && (!first || module->is_executable))
            first = module;
    }
    return first;
}

static const char *describe_absence(const hw_module *module, hw_arena *arena) {
    return hw_arena_format(arena, "a core holds no code, and %s; give %s", module->absence,
                           module->is_executable
                               ? "the executable with --exe, or its file system with --sysroot"
                               : "the libraries that the program ran with by --sysroot");
}

static const char *describe_cut(const hw_core *core, hw_arena *arena) {
    uint64_t lacking = core->full_size - core->input.size;
    return hw_arena_format(arena, "truncated: %s of %s are missing (%s)", hw_size_text(lacking).text,
                           hw_size_text(core->full_size).text, hw_share_text(lacking, core->full_size).text);
}

/* A runtime that meets a gap cannot tell its cause. */
static hw_error *explain(hw_target *target, const hw_core *core, hw_error *error) {
    const hw_module *absent = first_absent(&target->image);
    bool is_cut = core->full_size > core->input.size;
    /* Once the runtime is recognised, it has the code that it cannot do without. */
    if (error->kind != HW_ERROR_TARGET || target->image.from_snapshot ||
        (!is_cut && (!absent || target->runtime)))
        return error;
    hw_error *cause = is_cut && !(absent && absent->is_executable)
                          ? hw_fail(HW_ERROR_TARGET, "%s is %s, and too little is left (%s)", target->name,
                                    describe_cut(core, &target->arena), error->message)
                          : hw_fail(HW_ERROR_TARGET, "cannot read %s: %s", target->name,
                                    describe_absence(absent, &target->arena));
    hw_error_free(error);
    return cause;
}

static hw_error *bound_file(const hw_input *start, uint64_t *most) {
    return hw_is_ghc_debug_snapshot(start) ? NULL : hw_dump_bound(start, most);
}

hw_error *hw_open_file(hw_target *target, const char *path, const hw_options *options) {
    target->image.program = "the program";
    HW_SCOPED(hw_input_close) hw_input input;
    hw_limits limits = hw_limits_of(options);
    HW_TRY(hw_is_ghc_debug_stub(path)
               ? hw_ask_ghc_debug_stub(path, &limits, &target->work, &target->image, &input)
               : hw_input_open(path, bound_file, &target->work, &target->image, &input));
    hw_core core = {.input = input};
    HW_TRY(hw_is_ghc_debug_snapshot(&input) ? hw_import_ghc_debug(&input, &target->work, &target->image)
                                            : hw_core_read(&core, &target->work, options, &target->image));
    uint64_t missed = 0;
    hw_error *error = read_core(target, &core, options, &missed);
    if (error)
        return explain(target, &core, error);

    hw_image *image = &target->image;
    hw_arena *arena = &target->arena;
    const hw_module *absent = first_absent(image);
    if (core.full_size > core.input.size)
        image->caveat = hw_arena_format(arena, "The core is %s, %s of that in the heap.",
                                        describe_cut(&core, arena), hw_size_text(missed).text);
    else if (absent && target->marks.faults && !image->from_snapshot)
        image->caveat = hw_arena_format(arena, "The likely cause: %s.", describe_absence(absent, arena));
    return image->caveat ? hw_runtime_lacks(target->runtime, image->caveat) : NULL;
}
