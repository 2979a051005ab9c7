/* Too many threads, and stacks that are too deep. */
#include "analysis/leaks/inquiry.h"

#include "runtime/stack.h"

enum {
    MANY_THREADS = 500,
    COMPARED_FRAMES = 6,
    VOTING_FRAMES = 4096,
    DEEP_STACK_BYTES = 256 * 1024,
    MANY_SLOTS = 1000
};

typedef struct fingerprint {
    hw_walk walk;
    uint64_t hash;
    unsigned frames;
} fingerprint;

static hw_error *add_to_fingerprint(hw_walk *walk, const hw_frame *frame) {
    fingerprint *self = (fingerprint *)walk;
    self->hash = hw_hash(self->hash ^ frame->place) + 1;
    walk->enough = ++self->frames == COMPARED_FRAMES;
    return NULL;
}

typedef struct crowd {
    uint64_t count;
    const hw_thread *example;
    hw_map members; /* by the root's group */
} crowd;

typedef struct crowds {
    HW_ARRAY(crowd) all;
    hw_map by_fingerprint;
    hw_thread_list threads;
    hw_arena scratch;
} crowds;

static void release_crowds(crowds *self) {
    HW_EACH(each, &self->all) { hw_map_clear(&each->members); }
    free(self->all.at);
    free(self->threads.at);
    hw_map_clear(&self->by_fingerprint);
    hw_arena_release(&self->scratch);
}

static hw_error *join_crowd(const hw_inquiry *inquiry, crowds *self, const hw_thread *thread) {
    hw_runtime *runtime = inquiry->target->runtime;
    uint32_t object = hw_object_at(inquiry, thread->address);
    if (object == HW_NONE)
        return NULL;
    fingerprint print = {.walk.visit = add_to_fingerprint, .hash = (uintptr_t)thread->state};
    HW_TRY(runtime->ops->stacks->walk(runtime, thread, HW_CALLS, &print.walk));
    uint64_t index = self->all.count, members = 0;
    if (!hw_map_get(&self->by_fingerprint, print.hash, &index)) {
        HW_TRY(hw_map_put(&self->by_fingerprint, print.hash, index));
        HW_TRY(HW_APPEND(&self->all, (crowd){0}));
    }
    crowd *its = &self->all.at[index];
    its->count++;
    its->example = thread;
    hw_map_get(&its->members, hw_group_of_object(inquiry, object), &members);
    return hw_map_put(&its->members, hw_group_of_object(inquiry, object), members + 1);
}

/* Where there are thousands of threads, most share one group, and each is taken to hold an equal part. */
static hw_error *report_crowd(hw_inquiry *inquiry, const crowd *pile) {
    uint64_t bytes = 0, members;
    bool is_estimate = false;
    for (uint32_t id = 1; id < inquiry->group_count; id++) {
        if (!hw_map_get(&pile->members, id, &members))
            continue;
        uint64_t heads = hw_max(hw_group_at(inquiry, id)->heads, members);
        bytes += (uint64_t)((__uint128_t)inquiry->of[id].open * members / heads);
        is_estimate |= members < heads;
        inquiry->of[id].is_claimed |= 2 * members > heads;
    }
    const hw_thread *example = pile->example;
    hw_trail trail;
    HW_TRY(hw_find_trail(inquiry, hw_object_at(inquiry, example->address), false, &trail));
    trail.holder = trail.path.root.name;
    HW_TRY(hw_report(inquiry, HW_BLOCKED_THREADS, bytes, &trail,
                     hw_arena_format(inquiry->arena, "%s threads are %s at one place, such as %s",
                                     hw_count_text(pile->count).text,
                                     example->doing ? example->doing : example->state, trail.holder)));
    hw_last_finding(inquiry)->is_estimate = is_estimate;
    return NULL;
}

static hw_error *find_crowds(hw_inquiry *inquiry) {
    hw_runtime *runtime = inquiry->target->runtime;
    if (runtime->thread_count < MANY_THREADS || !runtime->ops->stacks)
        return NULL;
    HW_SCOPED(release_crowds) crowds self = {0};
    HW_TRY(runtime->ops->stacks->list_threads(runtime, &self.scratch, &self.threads));
    HW_EACH(thread, &self.threads) { HW_TRY(join_crowd(inquiry, &self, thread)); }
    HW_EACH(each, &self.all) {
        if (each->count >= MANY_THREADS)
            HW_TRY(report_crowd(inquiry, each));
    }
    return self.scratch.failed ? HW_NO_MEMORY : NULL;
}

/* A thread that is no root has finished. */
static hw_error *find_finished(hw_inquiry *inquiry) {
    HW_SCOPED_ARRAY hw_suspects suspects = {0};
    for (uint32_t id = 1; id < inquiry->group_count; id++)
        if (hw_role_of_group(inquiry, id) == HW_ROLE_THREAD)
            HW_TRY(hw_suspect(inquiry, &suspects, id));
    if (suspects.heads < MANY_THREADS || !hw_matters(inquiry, suspects.bytes, 2))
        return NULL;
    hw_trail trail;
    HW_TRY(hw_trail_to_group(inquiry, suspects.largest, &trail));
    hw_claim_suspects(inquiry, &suspects);
    return hw_report(inquiry, HW_FINISHED_THREADS, suspects.bytes, &trail,
                     hw_arena_format(inquiry->arena, "%s keeps %s finished threads by their ids",
                                     trail.holder, hw_count_text(suspects.heads).text));
}

hw_error *hw_find_thread_pileups(hw_inquiry *inquiry) {
    HW_TRY(find_crowds(inquiry));
    return find_finished(inquiry);
}

typedef struct sounding {
    hw_map votes; /* by procedure */
    hw_walk walk;
    uint64_t depth, most_votes;
    hw_frame commonest;
} sounding;

static hw_error *sound_frame(hw_walk *walk, const hw_frame *frame) {
    sounding *self = (sounding *)((char *)walk - offsetof(sounding, walk));
    uint64_t votes = 0;
    if (++self->depth > VOTING_FRAMES || frame->flags & HW_FRAME_NATIVE)
        return NULL;
    hw_map_get(&self->votes, frame->procedure, &votes);
    if (++votes > self->most_votes) {
        self->most_votes = votes;
        self->commonest = *frame;
    }
    return hw_map_put(&self->votes, frame->procedure, votes);
}

static hw_error *describe_depth(const hw_inquiry *inquiry, uint64_t address, const char **text) {
    hw_runtime *runtime = inquiry->target->runtime;
    const hw_stack_ops *ops = runtime->ops->stacks;
    HW_SCOPED_ARENA hw_arena scratch = {0};
    HW_SCOPED_ARRAY hw_thread_list threads = {0};
    HW_SCOPED_MAP sounding self = {.walk.visit = sound_frame};
    if (ops)
        HW_TRY(ops->list_threads(runtime, &scratch, &threads));
    HW_EACH(thread, &threads) {
        if (thread->address == address)
            HW_TRY(ops->walk(runtime, thread, HW_CALLS, &self.walk));
    }
    *text = "is very deep";
    if (!self.most_votes)
        return NULL;
    hw_frame_names names = {0};
    ops->name_frame(runtime, &self.commonest, &scratch, &names);
    const char *place = names.file ? hw_arena_format(&scratch, " at %s:%u", names.file, names.line) : "";
    *text = hw_arena_format(inquiry->arena, "is %s frames deep, mostly in %s%s",
                            hw_count_text(self.depth).text, names.name, place);
    return scratch.failed ? HW_NO_MEMORY : NULL;
}

/* What the frames hold, a little each, goes with the stack. A thread's few large structures do not. */
hw_error *hw_find_deep_stacks(hw_inquiry *inquiry) {
    HW_SCOPED_ARRAY hw_suspects slots = {0};
    HW_SCOPED_MEMORY uint64_t *stack_bytes = calloc(inquiry->group_count, sizeof *stack_bytes);
    if (!stack_bytes)
        return HW_NO_MEMORY;
    HW_EACH(cohort, &inquiry->groups->cohorts) {
        if (hw_type_at(inquiry, hw_label_type(cohort->label))->role == HW_ROLE_STACK &&
            hw_is_root_group(inquiry, cohort->group, HW_ROOT_THREAD) &&
            !inquiry->of[cohort->group].is_claimed)
            stack_bytes[cohort->group] += cohort->amount.bytes;
    }
    uint64_t bytes = 0, threads = 0;
    uint32_t deepest = 0;
    for (uint32_t id = 1; id < inquiry->group_count; id++) {
        const hw_group *group = hw_group_at(inquiry, id);
        if (stack_bytes[group->parent] && group->heads >= MANY_SLOTS)
            HW_TRY(hw_suspect(inquiry, &slots, id));
        if (stack_bytes[id] < DEEP_STACK_BYTES * hw_max(group->heads, 1)) {
            stack_bytes[id] = 0;
            continue;
        }
        bytes += stack_bytes[id];
        threads += group->heads;
        deepest = stack_bytes[id] > stack_bytes[deepest] ? id : deepest;
    }
    if (!hw_matters(inquiry, bytes, 5))
        return NULL;
    hw_claim_suspects(inquiry, &slots);
    uint32_t chunk = hw_group_at(inquiry, deepest)->example;
    const char *depth;
    HW_TRY(describe_depth(inquiry, hw_tree_address(inquiry->tree, chunk), &depth));
    HW_EACH(cohort, &inquiry->groups->cohorts) {
        if (cohort->group == deepest && cohort->amount.objects &&
            hw_type_at(inquiry, hw_label_type(cohort->label))->role == HW_ROLE_STACK)
            chunk = cohort->example;
    }
    hw_trail trail;
    HW_TRY(hw_find_trail(inquiry, chunk, false, &trail));
    const char *others = threads > 1 ? hw_arena_format(inquiry->arena, "; %s more are deep too",
                                                       hw_count_text(threads - 1).text)
                                     : "";
    return hw_report(inquiry, HW_DEEP_STACK, bytes + slots.bytes, &trail,
                     hw_arena_format(inquiry->arena, "%s %s%s", trail.holder, depth, others));
}
