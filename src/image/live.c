#include "image/live.h"

#include "base/clock.h"
#include "base/file.h"
#include "image/copy.h"
#include "image/files.h"
#include "image/module.h"

/* Collections that follow one another this closely leave no gap to wait for. */
enum { FUTILE_COLLECTIONS = 3 };
#define FUTILE_SECONDS 0.1

enum { AWKWARD_RETRIES = 4, SLOW_RETRIES = 2, MAX_PREPARATIONS = 20 };

hw_error *hw_plan_add(hw_plan *plan, const hw_image *image, uint64_t start, uint64_t size) {
    uint64_t end = hw_round_up(start + size, HW_PAGE);
    for (start = hw_round_down(start, HW_PAGE); start < end;) {
        const hw_mapping *mapping = hw_mapping_at(image, start);
        if (!mapping)
            break;
        hw_range range = {start, hw_min(end, mapping->end)};
        hw_range *last = plan->ranges.count ? &plan->ranges.at[plan->ranges.count - 1] : NULL;
        if (mapping->readable && last && last->end == start)
            last->end = range.end;
        else if (mapping->readable)
            HW_TRY(HW_APPEND(&plan->ranges, range));
        start = range.end;
    }
    return NULL;
}

hw_error *hw_live_survey(const hw_process *process, hw_image *image) {
    *image = (hw_image){.pid = process->pid, .process = process, .program = "?"};
    image->root = hw_arena_format(&image->arena, "/proc/%d/root", hw_process_entry(process));
    HW_TRY(hw_process_mappings(process, image));
    HW_TRY(hw_find_modules(image));
    HW_EACH(module, &image->modules) {
        module->fd =
            hw_process_open_file(process, hw_mapping_at(image, module->range.start), &module->is_executable);
        if (module->is_executable) {
            const char *name = basename(hw_without_deleted(module->path, &image->arena));
            image->program = hw_arena_escaped(&image->arena, name, strlen(name));
        }
    }
    return NULL;
}

hw_error *hw_live_open(const hw_process *process, hw_work *work, hw_image *image) {
    HW_TRY(hw_live_survey(process, image));
    return hw_copy_modules(image, work);
}

typedef struct capture {
    hw_image *image;
    hw_work *work;
    const hw_dialogue *dialogue;
    const hw_limits *limits;
    hw_hold_history history;
    hw_plan plan;
    hw_copy copy;
    bool prepared;
    unsigned preparations, awkward_moments;
    double began;
    uint64_t first_collections;
} capture;

static void release_capture(capture *state) {
    hw_map_clear(&state->history.wakers);
    free(state->plan.windows.at);
    free(state->plan.ranges.at);
    hw_copy_release(&state->copy);
}

static bool is_overdue(const capture *state) { return hw_now() - state->began >= state->limits->max_wait; }

static bool must_wait(const capture *state, hw_moment moment) {
    if (moment.quality < HW_MOMENT_COLLECTING || is_overdue(state))
        return false;
    bool futile = moment.collections - state->first_collections >= FUTILE_COLLECTIONS &&
                  hw_now() - state->began > FUTILE_SECONDS;
    return moment.quality == HW_MOMENT_UNUSABLE || !futile;
}

/* Looks at the running process, which costs it nothing. */
static hw_error *await_gap(capture *state) {
    double began = hw_now();
    while (must_wait(state, state->dialogue->moment(state->dialogue->runtime))) {
        double waited = hw_now() - began;
        HW_TRY(hw_process_check(state->image->process));
        if (waited > FUTILE_SECONDS)
            HW_TRY(hw_begin_step(state->work, "waiting for a collection to end"));
        hw_sleep(waited < 0.01 ? 20e-6 : 200e-6);
    }
    return NULL;
}

static hw_error *make_plan(capture *state) {
    state->plan.windows.count = state->plan.ranges.count = 0;
    hw_error *error = state->dialogue->plan(state->dialogue->runtime, &state->plan);
    hw_ranges_merge(&state->plan.ranges);
    return error;
}

static hw_error *prepare(capture *state) {
    if (++state->preparations > MAX_PREPARATIONS)
        return hw_fail(HW_ERROR_RESOURCES,
                       "the heap of process %d grows faster than room can be made for a copy",
                       state->image->pid);
    HW_TRY(hw_process_mappings(state->image->process, state->image));
    hw_error_free(make_plan(state));
    HW_TRY(hw_copy_prepare(&state->copy, &state->plan));
    state->prepared = true;
    return NULL;
}

static hw_error *copy_if_usable(capture *state, const hw_hold *hold, bool *copied) {
    hw_moment moment = state->dialogue->moment(state->dialogue->runtime);
    if (must_wait(state, moment))
        return NULL;
    if (moment.quality == HW_MOMENT_UNUSABLE)
        return hw_fail(HW_ERROR_TARGET, "process %d is %s; try again, or allow a longer --max-wait",
                       state->image->pid, moment.reason);
    if (moment.quality == HW_MOMENT_AWKWARD && !is_overdue(state) &&
        state->awkward_moments++ < AWKWARD_RETRIES)
        return NULL;

    HW_TRY(hw_process_mappings(state->image->process, state->image));
    HW_TRY(make_plan(state));
    hw_readiness readiness;
    HW_TRY(hw_copy_readiness(&state->copy, &state->plan, &readiness));
    state->prepared =
        readiness == HW_READY || (readiness == HW_READY_BUT_SLOW && state->preparations > SLOW_RETRIES);
    *copied = state->prepared;
    return state->prepared ? hw_copy_run(&state->copy, &state->plan, hold) : NULL;
}

static hw_error *attempt(capture *state, bool *copied) {
    hw_hold *hold;
    HW_TRY(hw_hold_begin(state->image, state->limits->max_pause, &state->history, &hold));
    hw_error *error = copy_if_usable(state, hold, copied);
    /* An exec or a kill goes on under a hold, and explains whatever else went wrong. */
    error = hw_first_error(hw_process_check(state->image->process), error);
    bool intact;
    hw_error *hold_error = hw_hold_end(hold, &intact);
    if (intact && !error && *copied)
        return NULL;
    *copied = false;
    state->image->threads.count = 0;
    if (intact)
        return error;
    /* What was read from a process that moved means nothing, an error included. */
    hw_error_free(error);
    return hold_error;
}

static bool is_stopped(int pid, uint64_t *resident) {
    char status[4096];
    hw_read_status(status, sizeof status, pid, pid);
    *resident = hw_field_number(status, "VmRSS:") * HW_KIB;
    return hw_status_state(status) == 'T';
}

hw_error *hw_live_capture(hw_image *image, hw_work *work, const hw_dialogue *dialogue,
                          const hw_limits *given) {
    hw_limits limits = *given;
    if (is_stopped(hw_process_entry(image->process), &image->resident))
        limits.max_wait = 0;
    HW_SCOPED(release_capture)
    capture state = {.image = image,
                     .work = work,
                     .dialogue = dialogue,
                     .limits = &limits,
                     .history.paused = limits.paused,
                     .copy = {.image = image, .work = work},
                     .began = hw_now(),
                     .first_collections = dialogue->moment(dialogue->runtime).collections};
    for (bool copied = false; !copied;) {
        HW_TRY(await_gap(&state));
        if (!state.prepared) {
            HW_TRY(hw_begin_step(work, "copying the heap"));
            HW_TRY(prepare(&state));
            continue;
        }
        HW_TRY(attempt(&state, &copied));
        if (!copied)
            hw_sleep(100e-6); /* so that the next instant is another one */
    }
    image->process = NULL;
    image->pause_seconds = state.history.paused;
    image->captured = state.plan.ranges;
    state.plan.ranges = (hw_ranges){0};
    return hw_copy_finish(&state.copy);
}
