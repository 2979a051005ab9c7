/* Nothing announces a peak, so the program is copied whenever it has grown, and now and then besides: live
 * data can double within one resident set. Only the largest copy is kept, and it is analysed at the end. */
#include "analysis/answer.h"

#include "analysis/launched.h"
#include "base/clock.h"
#include "heapwright/growth.h"
#include "image/pages.h"

#include <math.h>

#define POLL_SECONDS 0.005
#define LONGEST_POLL 0.05
#define GROWTH 1.05
/* The parts of the time for which the program may be paused. */
#define PAUSED_WHILE_GROWING 0.1
#define PAUSED_OTHERWISE 0.02

typedef struct hunt {
    hw_target *best;
    uint64_t best_size;
    bool best_is_tool;
    hw_descendant last; /* as it was when it was last sampled */
    double sampled, pause;
    hw_error *failure; /* the last */
} hunt;

static void release_hunt(hunt *self) {
    hw_close(self->best);
    hw_error_free(self->failure);
}

/* What is alive, and what lies outside the heap. */
static uint64_t size_of(const hw_target *target) {
    uint64_t size = target->marks.total.bytes;
    HW_EACH(mapping, &target->image.mappings) {
        bool is_heap = false;
        HW_EACH(space, &target->runtime->heap) {
            is_heap |= space->start < mapping->end && mapping->start < space->end;
        }
        size += is_heap || mapping->path ? 0 : mapping->resident;
    }
    return size;
}

static void take_sample(hunt *self, const hw_descendant *program, const hw_options *options) {
    char name[16];
    snprintf(name, sizeof name, "%d", program->pid);
    hw_target *target = NULL;
    double start = hw_now();
    hw_error *error = hw_open(name, options, &target);
    if (error) {
        /* For all we know, the failure was one long pause. */
        self->pause = hw_now() - start;
        hw_error_free(self->failure);
        self->failure = error;
        return;
    }
    self->pause = target->image.pause_seconds;
    /* A program that is on its way out has given up its heap, or is in the middle of that. */
    uint64_t size = target->runtime->incomplete ? size_of(target) / 2 : size_of(target);
    if (self->best && program->is_tool == self->best_is_tool && size < self->best_size) {
        hw_close(target);
        return;
    }
    hw_close(self->best);
    self->best = target;
    self->best_size = size;
    self->best_is_tool = program->is_tool;
}

static bool is_due(const hunt *self, double began) {
    double now = hw_now(), waited = now - self->sampled;
    if (!self->last.pid || self->last.is_tool)
        return waited >= fmax(self->pause / PAUSED_WHILE_GROWING, fmin((now - began) / 10, LONGEST_POLL));
    uint64_t resident = hw_resident_size(self->last.pid);
    if (!resident || (double)resident >= GROWTH * (double)self->last.resident)
        return waited >= self->pause / PAUSED_WHILE_GROWING;
    return waited >= fmax(self->pause / PAUSED_OTHERWISE, LONGEST_POLL);
}

static hw_error *follow(hunt *self, hw_child *child, const hw_options *options) {
    for (double began = self->sampled = hw_now(); !hw_child_wait(child, POLL_SECONDS);) {
        if (!is_due(self, began))
            continue;
        HW_TRY(hw_find_program(child, &self->last));
        if (self->last.pid && !(self->last.is_tool && self->best && !self->best_is_tool))
            take_sample(self, &self->last, options);
        if (self->failure && self->failure->kind == HW_ERROR_CANCELLED)
            return HW_TAKE(self->failure);
        self->sampled = hw_now();
    }
    return NULL;
}

hw_error *hw_run(char *const *command, const hw_options *given, size_t limit, int *wait_status,
                 hw_overview **peak) {
    hw_options options = given ? *given : (hw_options){0};
    options.with_ledger = options.with_stacks = true;
    *peak = NULL;
    *wait_status = -1;
    HW_SCOPED(release_hunt) hunt self = {0};
    HW_SCOPED(hw_child_release) hw_child child;
    HW_TRY(hw_launch(command, &child));
    hw_error *error = follow(&self, &child, &options);
    hw_child_wait(&child, -1);
    *wait_status = child.wait_status;
    HW_TRY(error);
    if (!self.best)
        return HW_TAKE(self.failure);
    HW_TRY(hw_ask_overview(self.best, limit, peak));
    (*peak)->about.name = NULL;
    return NULL;
}
