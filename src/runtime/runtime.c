#include "runtime/runtime.h"

/* The build defines HW_RUNTIMES from the folders that have an ops.c. */
#define DECLARE(name) extern const hw_runtime_ops hw_##name##_ops;
#define ADDRESS(name) &hw_##name##_ops,
HW_RUNTIMES(DECLARE)
static const hw_runtime_ops *const RUNTIMES[] = {HW_RUNTIMES(ADDRESS)};

hw_error *hw_runtime_recognise(hw_image *image, hw_needs needs, hw_runtime **out) {
    bool is_aarch64 = hw_cpu_of(image) == &hw_aarch64;
    for (size_t turn = 0; turn < 2 * HW_COUNT(RUNTIMES); turn++) {
        size_t i = turn % HW_COUNT(RUNTIMES);
        if (RUNTIMES[i]->is_quick_to_recognise != (turn == i) || (is_aarch64 && !RUNTIMES[i]->reads_aarch64))
            continue;
        hw_runtime *runtime = calloc(1, RUNTIMES[i]->state_size);
        if (!runtime)
            return HW_NO_MEMORY;
        *runtime = (hw_runtime){.ops = RUNTIMES[i], .image = image, .needs = needs};
        bool recognised = false;
        hw_error *error = runtime->ops->recognise(runtime, &recognised);
        if (recognised && !error) {
            *out = runtime;
            return NULL;
        }
        hw_runtime_destroy(runtime);
        HW_TRY(error);
    }
    if (is_aarch64)
        return hw_fail(HW_ERROR_TARGET, "%s has no GHC heap, and GHC is the only runtime supported on %s",
                       image->program, hw_aarch64.name);
    if (!image->process)
        return hw_fail(HW_ERROR_TARGET,
                       "%s was not running a supported runtime; if it was stripped, --symbols may help",
                       image->program);
    return hw_fail(
        HW_ERROR_TARGET,
        "process %d (%s) is not running a supported runtime; if it is a wrapper, give the pid of its child",
        image->pid, image->program);
}

static hw_moment ask_moment(void *runtime) { return ((hw_runtime *)runtime)->ops->moment(runtime); }
static hw_error *ask_plan(void *runtime, hw_plan *plan) {
    return ((hw_runtime *)runtime)->ops->plan(runtime, plan);
}

hw_error *hw_runtime_capture(hw_runtime *runtime, hw_work *work, const hw_limits *limits) {
    return hw_live_capture(runtime->image, work, &(hw_dialogue){ask_moment, ask_plan, runtime}, limits);
}

void hw_runtime_destroy(hw_runtime *runtime) {
    if (!runtime)
        return;
    if (runtime->ops->release)
        runtime->ops->release(runtime);
    free(runtime->heap.at);
    free(runtime->statics.at);
    free(runtime->roots.at);
    free((void *)runtime->notes.at);
    hw_arena_release(&runtime->arena);
    free(runtime);
}

hw_error *hw_runtime_lacks(hw_runtime *runtime, const char *note) {
    runtime->incomplete = true;
    return HW_APPEND(&runtime->notes, note);
}

void hw_scan_release(hw_scan *scan) {
    free(scan->spans.at);
    free(scan->static_references.at);
}
