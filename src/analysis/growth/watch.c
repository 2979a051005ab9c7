/* When to take the next sample of a running process. */
#include "analysis/growth/series.h"

#include "base/clock.h"
#include "base/headroom.h"
#include "heapwright/snapshot.h"
#include "image/find.h"
#include "image/launch.h"
#include "image/pages.h"
#include "runtime/import.h"

#include <math.h>

#define PAUSED_PART 0.02
#define POLL_SECONDS 0.02
/* A process that is busy collecting, or has only just started, may be readable a little later. */
enum { TRIES = 3 };

struct hw_watcher {
    hw_options options;
    hw_watch_query query;
    int pid;
    char name[16];
    hw_series series;
    double began, due, paused;
    uint64_t resident;
    const char *snapshot;
    hw_arena arena;
};

void hw_watch_close(hw_watcher *watcher) {
    if (!watcher)
        return;
    hw_series_release(&watcher->series);
    hw_arena_release(&watcher->arena);
    free(watcher);
}

static hw_error *find_pid(const char *name, int *pid) {
    if (hw_is_ghc_debug_stub(name))
        return hw_fail(
            HW_ERROR_UNSUPPORTED,
            "only a running process can be watched, and not through ghc-debug's socket; give its pid");
    hw_error *error = hw_find_process(name, pid);
    if (!error || hw_is_pid(name) || access(name, F_OK))
        return error;
    hw_error_free(error);
    return hw_fail(HW_ERROR_UNSUPPORTED,
                   "%s is a file, and only a running process can be watched; `diff` compares two files",
                   name);
}

hw_error *hw_watch(const char *name, const hw_options *options, const hw_watch_query *query,
                   hw_watcher **out) {
    hw_watcher watcher = {.options = options ? *options : (hw_options){0}, .query = *query};
    HW_TRY(find_pid(name, &watcher.pid));
    snprintf(watcher.name, sizeof watcher.name, "%d", watcher.pid);
    if (query->snapshot_share > 0 && hw_resident_size(watcher.pid)) {
        watcher.query.snapshot_bytes =
            (uint64_t)((double)hw_cgroup_limit(watcher.pid) * query->snapshot_share);
        if (!watcher.query.snapshot_bytes)
            return hw_fail(HW_ERROR_USAGE,
                           "process %d has no cgroup memory limit to take a percentage of; give a size",
                           watcher.pid);
    }
    /* Better to learn now than in the night that it cannot be saved. */
    if (watcher.query.snapshot_bytes)
        HW_TRY(hw_check_save(
            &(hw_save_query){.path = query->snapshot_path ? query->snapshot_path : "heap.snapshot"}));
    if (!(*out = malloc(sizeof watcher)))
        return HW_NO_MEMORY;
    **out = watcher;
    return NULL;
}

static bool wants_snapshot(const hw_watcher *self) {
    return self->query.snapshot_bytes && !self->snapshot && self->resident >= self->query.snapshot_bytes;
}

/* False if the watch is over. A snapshot does not wait its turn: the process may be killed by then. */
static bool await_turn(hw_watcher *self) {
    const hw_options *options = &self->options;
    for (;;) {
        double now = hw_now();
        self->resident = hw_resident_size(self->pid);
        if (!self->series.samples)
            return true;
        if (!self->resident || self->series.samples == self->query.samples ||
            (options->progress && !options->progress(options->progress_context, "waiting")))
            return false;
        if (wants_snapshot(self))
            return true;
        if (self->query.duration > 0 && now - self->began >= self->query.duration)
            return false;
        if (now >= self->due)
            return true;
        hw_sleep(fmin(self->due - now, POLL_SECONDS));
    }
}

static void close_target(hw_target **target) { hw_close(*target); }

static hw_error *save_snapshot(hw_watcher *self, hw_target *target) {
    const char *path = self->query.snapshot_path;
    path = path ? path : hw_arena_format(&self->arena, "%s-%d.snapshot", target->image.program, self->pid);
    hw_saved *saved;
    HW_TRY(hw_save(target, &(hw_save_query){.path = path}, &saved));
    hw_free(saved);
    self->snapshot = hw_arena_escaped(&self->arena, path, strlen(path));
    return NULL;
}

/* Time is set aside for the next pause too, so that the bound holds whenever the watch ends. */
static hw_error *take_sample(hw_watcher *self) {
    hw_options options = self->options;
    options.with_stacks = true;
    options.with_values = options.with_ledger = wants_snapshot(self);
    double start = hw_now();
    HW_SCOPED(close_target) hw_target *target = NULL;
    HW_TRY(hw_open(self->name, &options, &target));
    double pause = target->image.pause_seconds;
    self->began = self->series.samples ? self->began : start;
    self->paused += pause;
    self->due = fmax(start + fmax(self->query.interval, pause / PAUSED_PART),
                     self->began + (self->paused + 1.25 * pause) / PAUSED_PART);
    if (wants_snapshot(self))
        HW_TRY(save_snapshot(self, target));
    hw_portrait *portrait;
    HW_TRY(hw_ask_portrait(target, &portrait));
    return hw_series_add(&self->series, start - self->began, portrait);
}

hw_error *hw_watch_next(hw_watcher *self, hw_trends **out) {
    *out = NULL;
    for (int tries = 1;; tries++) {
        if (!await_turn(self))
            return NULL;
        double start = hw_now();
        hw_error *error = take_sample(self);
        if (!error)
            break;
        bool is_gone = !hw_resident_size(self->pid), is_cancelled = error->kind == HW_ERROR_CANCELLED;
        if (!is_cancelled &&
            (!self->series.samples || (!is_gone && (tries == TRIES || error->kind != HW_ERROR_TARGET))))
            return error;
        hw_error_free(error);
        if (is_cancelled)
            return NULL;
        /* For all we know, the failure was one long pause. */
        double pause = fmax(hw_now() - start, self->series.last->about.pause_ms / 1e3);
        self->due = start + fmax(self->query.interval, pause / PAUSED_PART);
    }
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_trends trends = {.seconds = self->series.last_time,
                        .paused_seconds = self->paused,
                        .resident = self->resident,
                        .snapshot = hw_arena_string(&arena, self->snapshot)};
    HW_TRY(hw_build_trends(&self->series, &arena, &trends));
    return hw_finish_answer(&arena, &trends, sizeof trends, out);
}
