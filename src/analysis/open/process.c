/* Captures a running process, again if the instant was a bad one. */
#include "analysis/open/open.h"

#include "image/files.h"
#include "image/find.h"
#include "image/loader.h"
#include "image/pages.h"

/* A locked closure or a half-made one is gone a moment later. */
enum { CAPTURES = 4 };

hw_error *hw_target_attach(hw_target *target, const hw_process *process, const hw_options *options) {
    HW_TRY(hw_live_open(process, &target->work, &target->image));
    if (options->executable || options->sysroot)
        HW_TRY(hw_find_files(&target->image, options));
    return hw_target_recognise(target, options);
}

static hw_error *capture(hw_target *target, const hw_process *process, const hw_options *options,
                         const hw_limits *limits) {
    HW_TRY(hw_target_attach(target, process, options));
    HW_TRY(hw_runtime_capture(target->runtime, &target->work, limits));
    hw_process_describe(process, &target->image);
    if (hw_may_be_saved(options))
        HW_TRY(hw_keep_library_list(&target->image, process, &target->image.captured));
    if (options->with_ledger)
        HW_TRY(hw_process_residency(process, &target->image));
    return hw_target_trace(target, options);
}

/* A program that goes while it is being read can look like anything. */
static hw_error *blame_end(const hw_process *process, hw_error *error) {
    return error->kind == HW_ERROR_TARGET ? hw_first_error(hw_process_check(process), error) : error;
}

hw_error *hw_open_process(hw_target *target, const char *name, const hw_options *options) {
    int pid;
    HW_TRY(hw_find_process(name, &pid));
    HW_SCOPED(hw_process_close) hw_process process;
    HW_TRY(hw_process_open(pid, &process));
    hw_limits limits = hw_limits_of(options);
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
