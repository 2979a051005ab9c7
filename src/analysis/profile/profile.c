/* The sampling loop. On a CPU, a thread earns a sample for each period of CPU time that it uses, so one that
 * only waits for a CPU earns none. By the wall clock, a round stands for all the periods since the last. */
#include "heapwright/profile.h"

#include "analysis/answer.h"
#include "analysis/launched.h"
#include "analysis/profile/samples.h"
#include "base/clock.h"
#include "image/find.h"
#include "image/hold.h"
#include "image/pages.h"
#include "image/usage.h"

#include <math.h>

#define DEFAULT_RATE 100.0
#define MAX_RATE 10000.0
#define MAX_CREDIT 0.05    /* seconds of CPU time that a thread can save up, beyond a period */
#define STOP_PATIENCE 1.0  /* seconds */
#define FIRST_REFRESH 0.05 /* seconds; it doubles up to the longest */
#define LONGEST_REFRESH 1.0
#define LONGEST_NAP 0.1
enum { DEFAULT_DEPTH = 64, MAX_DEPTH = 4096 };

typedef struct account {
    double seconds, credit;
    hw_os_ids ids;
} account;

typedef struct profiler {
    hw_sample sample;
    hw_profile_query query;
    double patience;
    hw_process process;
    hw_target target; /* only its image and its runtime */
    const hw_sample_ops *ops;
    hw_hold_history history;
    hw_samples tally;
    hw_arena scratch;
    uint64_t lost;
    bool has_stopped_one;
    hw_os_ids current;

    hw_frame *frames;
    size_t frame_count;
    hw_usages usages;
    HW_ARRAY(account) accounts;
    hw_map account_of;
    hw_u64s waiting, last_waiting; /* stacks of this round, and of the last one that could be read */
} profiler;

static void release_profiler(profiler *self) {
    hw_unwinder_release(&self->sample.unwinder);
    hw_samples_release(&self->tally);
    hw_arena_release(&self->scratch);
    hw_target_empty(&self->target);
    hw_process_close(&self->process);
    hw_map_clear(&self->account_of);
    free(self->frames);
    free(self->usages.at);
    free(self->accounts.at);
    free(self->waiting.at);
    free(self->last_waiting.at);
}

/* The target is stopped, so names can wait. */
static hw_error *take_frame(hw_walk *walk, const hw_frame *frame) {
    profiler *self = (profiler *)walk;
    walk->enough = self->frame_count == self->query.depth;
    if (!walk->enough)
        self->frames[self->frame_count++] = *frame;
    return NULL;
}

static void clear_sample(profiler *self) {
    hw_sample *sample = &self->sample;
    sample->walk = (hw_walk){.visit = take_frame};
    sample->state = sample->label = NULL;
    sample->needs_stop = sample->is_lost = false;
    self->frame_count = 0;
}

static hw_error *keep_waiting(hw_sample *sample) {
    profiler *self = (profiler *)sample;
    uint64_t index;
    HW_TRY(hw_samples_find(&self->tally, sample, self->frames, self->frame_count, &index));
    clear_sample(self);
    return HW_APPEND(&self->waiting, index);
}

static hw_error *look(void *context, const hw_os_thread *thread) {
    profiler *self = context;
    clear_sample(self);
    self->has_stopped_one = true;
    return self->ops->sample(self->target.runtime, self->current, thread, &self->sample);
}

static hw_error *sample_os_thread(profiler *self, const hw_usage *usage, uint64_t weight) {
    hw_sample *sample = &self->sample;
    clear_sample(self);
    HW_TRY(self->ops->sample(self->target.runtime, self->current, NULL, sample));
    bool is_own = sample->needs_stop;
    if (is_own && usage->is_running) {
        hw_error *error =
            hw_glimpse(&self->target.image, usage->thread, self->patience, &self->history, look, self);
        /* Later on, a refusal is another tracer's turn, or the end of the process. */
        if (error && (!self->has_stopped_one || error->kind == HW_ERROR_RESOURCES))
            return error;
        hw_error_free(error);
        sample->is_lost |= sample->needs_stop;
    } else if (is_own) {
        sample->activity = HW_IN_FOREIGN_CODE; /* only that can sleep without the scheduler's knowing */
    } else if (self->query.wall && (!usage->is_running || sample->activity == HW_IN_FOREIGN_CODE)) {
        return NULL;
    }
    if (sample->is_lost) {
        self->lost += weight;
        return NULL;
    }
    uint64_t index;
    HW_TRY(hw_samples_find(&self->tally, sample, self->frames, self->frame_count, &index));
    self->tally.stacks.at[index].samples += weight;
    return NULL;
}

static hw_error *turn_to(profiler *self, const hw_usage *usage, account **own) {
    uint64_t index = self->accounts.count;
    if (!hw_map_get(&self->account_of, (uint64_t)usage->thread, &index)) {
        HW_TRY(hw_map_put(&self->account_of, (uint64_t)usage->thread, index));
        HW_TRY(HW_APPEND(&self->accounts,
                         (account){usage->seconds,
                                   0,
                                   {usage->thread, hw_inner_thread_id(self->process.pid, usage->thread)}}));
    }
    *own = &self->accounts.at[index];
    self->current = (*own)->ids;
    return NULL;
}

static hw_error *sample_if_earned(profiler *self, const hw_usage *usage) {
    account *own;
    HW_TRY(turn_to(self, usage, &own));
    double period = 1 / self->query.rate;
    own->credit = fmin(own->credit + fmax(usage->seconds - own->seconds, 0), MAX_CREDIT + 2 * period);
    own->seconds = usage->seconds;
    if (!usage->is_running || own->credit < period * 0.999)
        return NULL;
    own->credit -= period;
    return sample_os_thread(self, usage, 1);
}

static hw_error *sample_all(profiler *self, uint64_t weight) {
    HW_EACH(usage, &self->usages) {
        account *own;
        HW_TRY(turn_to(self, usage, &own));
        HW_TRY(sample_os_thread(self, usage, weight));
    }
    clear_sample(self);
    self->waiting.count = 0;
    HW_TRY(self->ops->sample_waiting(self->target.runtime, &self->sample));
    /* Threads go on waiting through a collection. */
    if (!self->sample.is_lost) {
        hw_u64s older = self->last_waiting;
        self->last_waiting = self->waiting;
        self->waiting = older;
    }
    HW_EACH(index, &self->last_waiting) { self->tally.stacks.at[*index].samples += weight; }
    return NULL;
}

static hw_error *take_round(profiler *self, uint64_t periods) {
    if (self->scratch.failed)
        return HW_NO_MEMORY;
    hw_arena_release(&self->scratch);
    if (self->query.wall)
        return sample_all(self, periods);
    HW_EACH(usage, &self->usages) { HW_TRY(sample_if_earned(self, usage)); }
    return NULL;
}

static bool is_over(const profiler *self, double elapsed) {
    return (self->query.stop && *self->query.stop) ||
           (self->query.duration > 0 && elapsed >= self->query.duration);
}

/* After an exec the threads go on, in code that we know nothing of. */
static bool has_ended(const profiler *self) {
    hw_error *end = hw_process_check(&self->process);
    bool has = end;
    hw_error_free(end);
    return has;
}

/* Each round comes at a random point of its period, so as not to beat with the program's own timers. */
static hw_error *run_rounds(profiler *self, double *seconds) {
    unsigned short random[3] = {(unsigned short)getpid(), 1, 2};
    double began = hw_now(), rate = self->query.rate, refresh_gap = FIRST_REFRESH, next_refresh = refresh_gap;
    for (uint64_t done = 0;;) {
        HW_TRY(hw_begin_step(&self->target.work, "sampling"));
        double due = ((double)done + erand48(random)) / rate;
        while (*seconds = hw_now() - began, *seconds < due && !is_over(self, *seconds))
            hw_sleep(fmin(due - *seconds, LONGEST_NAP));
        HW_TRY(hw_read_usages(self->process.pid, &self->usages));
        if (!self->usages.count || has_ended(self) || is_over(self, *seconds))
            return NULL;
        if (*seconds >= next_refresh) {
            /* A running process can mislead it, and then what it found before still serves. */
            hw_error_free(self->ops->refresh(self->target.runtime));
            refresh_gap = fmin(2 * refresh_gap, LONGEST_REFRESH);
            next_refresh = *seconds + refresh_gap;
        }
        uint64_t reached = hw_max((uint64_t)(*seconds * rate) + 1, done + 1);
        HW_TRY(take_round(self, reached - done));
        done = reached;
    }
}

static hw_error *attach(profiler *self, int pid, const hw_options *options) {
    hw_target *target = &self->target;
    target->work = hw_work_from(options);
    HW_TRY(hw_process_open(pid, &self->process));
    HW_TRY(hw_target_attach(target, &self->process, options));
    const hw_runtime_ops *ops = target->runtime->ops;
    self->ops = ops->stacks ? ops->stacks->samples : NULL;
    if (!self->ops)
        return hw_fail(HW_ERROR_UNSUPPORTED, "%s programs cannot be profiled; `threads` shows their stacks",
                       ops->title);
    self->tally.procedures.runtime = target->runtime;
    self->frames = calloc(self->query.depth, sizeof *self->frames);
    hw_error_free(self->ops->refresh(target->runtime));
    return self->frames ? NULL : HW_NO_MEMORY;
}

static hw_error *profile_process(int pid, const hw_profile_query *query, const hw_options *options,
                                 hw_profile **out) {
    HW_SCOPED(release_profiler)
    profiler self = {
        .sample = {.arena = &self.scratch, .wants_label = query->by_thread, .keep = keep_waiting},
        .query = *query,
        .patience = options->max_pause > 0 ? fmin(options->max_pause, STOP_PATIENCE) : STOP_PATIENCE};
    hw_profile profile = {
        .wall = query->wall, .rate = query->rate, .depth = query->depth, .limit = query->limit};
    HW_TRY(attach(&self, pid, options));
    HW_TRY(run_rounds(&self, &profile.seconds));

    HW_SCOPED_ARENA hw_arena arena = {0};
    HW_TRY(hw_samples_finish(&self.tally, &arena, &profile));
    arena.failed |= self.scratch.failed;
    profile.lost = self.lost;
    self.target.name = hw_arena_format(&arena, "%d", pid);
    self.target.image.pause_seconds = self.history.paused;
    self.target.runtime->state = "running";
    hw_describe_target(&self.target, &arena, &profile.about);
    return hw_finish_answer(&arena, &profile, sizeof profile, (void *)out);
}

static hw_error *profile_descendants(hw_child *child, hw_profile_query query, const hw_options *options,
                                     hw_profile **best) {
    for (int pid, last = 0;; last = pid) {
        HW_TRY(hw_await_program(child, &pid));
        if (!pid || pid == last)
            return NULL;
        hw_profile *profile = NULL;
        hw_error *error = profile_process(pid, &query, options, &profile);
        if (error && (error->kind != HW_ERROR_TARGET || hw_resident_size(pid)))
            return error;
        hw_error_free(error); /* it ended as we attached */
        if (!profile)
            continue;
        bool is_last = query.duration > 0 && (query.duration -= profile->seconds) <= 0;
        if (!*best || profile->samples > (*best)->samples) {
            hw_free(*best);
            *best = HW_TAKE(profile);
        }
        hw_free(profile);
        if (is_last)
            return NULL;
    }
}

static hw_error *profile_command(const hw_profile_query *query, const hw_options *options, int *wait_status,
                                 hw_profile **out) {
    hw_child child;
    hw_profile *best = NULL;
    hw_error *error = hw_launch(query->command, &child);
    bool has_started = !error;
    error = error ? error : profile_descendants(&child, *query, options, &best);
    hw_child_release(&child);
    *wait_status = has_started ? child.wait_status : -1;
    if (!error && !best)
        return hw_fail(HW_ERROR_TARGET, "%s ended before any program with a supported runtime was seen",
                       query->command[0]);
    if (error)
        hw_free(best);
    else
        *out = best;
    return error;
}

hw_error *hw_take_profile(const hw_profile_query *asked, const hw_options *options, int *wait_status,
                          hw_profile **out) {
    /* Nothing is copied, so nothing is to be kept. */
    hw_options plain = options ? *options : (hw_options){0};
    plain.with_values = plain.with_stacks = plain.with_ledger = false;
    options = &plain;
    hw_profile_query query = *asked;
    query.rate = query.rate > 0 ? query.rate : DEFAULT_RATE;
    query.depth = query.depth ? query.depth : DEFAULT_DEPTH;
    *wait_status = -1;
    if (query.rate > MAX_RATE || query.depth > MAX_DEPTH)
        return hw_fail(HW_ERROR_USAGE, "the rate can be at most %g a second, and the depth at most %d frames",
                       MAX_RATE, MAX_DEPTH);
    if (query.command)
        return profile_command(&query, options, wait_status, out);
    if (!query.name || !*query.name || strchr(query.name, '/'))
        return hw_fail(HW_ERROR_USAGE,
                       "a profile needs a running program: give a pid, a program's name, or -- COMMAND");
    int pid;
    HW_TRY(hw_find_process(query.name, &pid));
    return profile_process(pid, &query, options, out);
}
