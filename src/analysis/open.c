/* From the name of a target to its traced heap. */
#include "analysis/target.h"

#include "base/figures.h"
#include "image/core.h"
#include "image/dump.h"
#include "image/loader.h"
#include "image/symbols.h"
#include "runtime/import.h"

#include <sys/stat.h>

#define DEFAULT_MAX_PAUSE 10.0
#define DEFAULT_MAX_WAIT 30.0

/* A locked closure or a half-made one is gone a moment later. */
enum { CAPTURES = 4 };

static bool may_be_saved(const hw_options *options) {
    return options->with_values && options->with_stacks && options->with_ledger;
}

static hw_error *recognise(hw_target *target, const hw_options *options) {
    if (target->image.record.size && (options->symbols || options->executable || options->sysroot))
        return hw_fail(
            HW_ERROR_USAGE,
            "%s has only the names that it was written with; leave out --exe, --sysroot and --symbols",
            target->name);
    if (options->symbols)
        HW_TRY(hw_read_symbol_map(&target->image, options->symbols));
    if (target->image.symbol_map_size)
        HW_TRY(hw_symbols_load_map(&target->image, options->symbols ? options->symbols : target->name));
    hw_needs needs = {options->with_values, options->with_stacks, options->with_ledger};
    return hw_runtime_recognise(&target->image, needs, &target->runtime);
}

hw_error *hw_target_attach(hw_target *target, const hw_process *process, const hw_options *options) {
    HW_TRY(hw_live_open(process, &target->work, &target->image));
    if (options->executable || options->sysroot)
        HW_TRY(hw_find_files(&target->image, options));
    return recognise(target, options);
}

static hw_error *capture(hw_target *target, const hw_process *process, const hw_options *options,
                         const hw_limits *limits) {
    HW_TRY(hw_target_attach(target, process, options));
    HW_TRY(hw_runtime_capture(target->runtime, &target->work, limits));
    hw_process_describe(process, &target->image);
    if (may_be_saved(options))
        HW_TRY(hw_keep_library_list(&target->image, process, &target->image.captured));
    if (options->with_ledger)
        HW_TRY(hw_process_residency(process, &target->image));
    return hw_target_trace(target, options);
}

static hw_limits limits_of(const hw_options *options) {
    return (hw_limits){.max_pause = options->max_pause > 0 ? options->max_pause : DEFAULT_MAX_PAUSE,
                       .max_wait = options->max_wait != 0 ? options->max_wait : DEFAULT_MAX_WAIT};
}

/* A program that goes while it is being read can look like anything. */
static hw_error *blame_end(const hw_process *process, hw_error *error) {
    hw_error *end = error->kind == HW_ERROR_TARGET ? hw_process_check(process) : NULL;
    hw_error_free(end ? error : NULL);
    return end ? end : error;
}

static hw_error *open_process(hw_target *target, const char *name, const hw_options *options) {
    int pid;
    HW_TRY(hw_find_process(name, &pid));
    HW_SCOPED(hw_process_close) hw_process process;
    HW_TRY(hw_process_open(pid, &process));
    hw_limits limits = limits_of(options);
    for (int tries = 1;; tries++) {
        hw_error *error = capture(target, &process, options, &limits);
        if (error)
            return blame_end(&process, error);
        limits.paused = target->image.pause_seconds;
        if (!target->runtime->transient || tries == CAPTURES || limits.paused > limits.max_pause / 3)
            return NULL;
        hw_target_empty(target);
    }
}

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
    HW_TRY(recognise(target, options));
    HW_SCOPED(release_plan) hw_plan plan = {0};
    HW_TRY(target->runtime->ops->plan(target->runtime, &plan));
    HW_TRY(check_span(&core->input, &plan.windows));
    hw_ranges_merge(&plan.ranges);
    HW_SCOPED_ARRAY hw_ranges lost = {0};
    HW_TRY(hw_ranges_intersect(&plan.windows, &target->image.lost, &lost));
    HW_EACH(range, &lost) { *missed += range->end - range->start; }
    if (may_be_saved(options) && !target->image.from_snapshot && !target->image.record.size) {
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

static hw_error *open_file(hw_target *target, const char *path, const hw_options *options) {
    target->image.program = "the program";
    HW_SCOPED(hw_input_close) hw_input input;
    hw_limits limits = limits_of(options);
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

/* In the folder of a running program, its name means the process and not the executable. */
static bool names_a_file(const char *name) {
    struct stat file;
    return !strcmp(name, "-") || strchr(name, '/') ||
           (!stat(name, &file) && !S_ISDIR(file.st_mode) && !(S_ISREG(file.st_mode) && hw_is_program(name)));
}

static hw_error *open_named(hw_target *target, const char *name, const hw_options *options) {
    if (!*name)
        return hw_fail(HW_ERROR_USAGE, "the target is empty; give a pid, a program's name or a file");
    bool is_file = !hw_is_pid(name) && (hw_is_ghc_debug_stub(name) || names_a_file(name));
    hw_error *error = is_file ? open_file(target, name, options) : open_process(target, name, options);
    if (!hw_image_ran_out(&target->image) && !target->arena.failed)
        return error;
    hw_error_free(error);
    return HW_NO_MEMORY;
}

static void close_scoped(hw_target **target) { hw_close(*target); }

hw_error *hw_open(const char *name, const hw_options *options, hw_target **out) {
    HW_SCOPED(close_scoped) hw_target *target = calloc(1, sizeof *target);
    if (!target)
        return HW_NO_MEMORY;
    static const hw_options defaults;
    options = options ? options : &defaults;
    target->name = hw_arena_escaped(&target->arena, name, strlen(name));
    target->work = hw_work_from(options);
    HW_TRY(open_named(target, name, options));
    target->names = HW_NEW(&target->arena, hw_type_names, target->heap.types.count);
    if (target->arena.failed)
        return HW_NO_MEMORY;
    *out = HW_TAKE(target);
    return NULL;
}
