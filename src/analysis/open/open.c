/* From the name of a target to its traced heap. */
#include "analysis/open/open.h"

#include "image/files.h"
#include "image/find.h"
#include "image/symbols.h"
#include "runtime/import.h"

#include <sys/stat.h>

#define DEFAULT_MAX_PAUSE 10.0
#define DEFAULT_MAX_WAIT 30.0

bool hw_may_be_saved(const hw_options *options) {
    return options->with_values && options->with_stacks && options->with_ledger;
}

hw_error *hw_target_recognise(hw_target *target, const hw_options *options) {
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

hw_limits hw_limits_of(const hw_options *options) {
    return (hw_limits){.max_pause = options->max_pause > 0 ? options->max_pause : DEFAULT_MAX_PAUSE,
                       .max_wait = options->max_wait != 0 ? options->max_wait : DEFAULT_MAX_WAIT};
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
    hw_error *error = is_file ? hw_open_file(target, name, options) : hw_open_process(target, name, options);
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
