/* Groups threads by a hash of their state and frames. Only the groups that are shown have their frames named.
 */
#include "analysis/threads/threads.h"

#include "analysis/threads/backtrace.h"
#include "analysis/threads/crowd.h"
#include "base/glob.h"

#include <inttypes.h>
#include <xxhash.h>

/* A stack is walked beyond this many frames only if another begins like it. */
enum { GLANCE = 256 };

typedef struct member {
    uint64_t hash;
    uint32_t next; /* in its group */
    bool is_chosen, is_cut_short;
} member;

typedef struct group {
    uint32_t first, last, count;
    uint32_t rank;
} group;

typedef struct builder {
    hw_walk walk;
    const hw_threads_query *query;
    hw_arena *arena;
    hw_crowd crowd;
    hw_procedures procedures;
    member *members;
    hw_map is_common; /* by the hash of a top that was cut short */
    HW_ARRAY(group) groups;

    hw_procedure_filter sought;
} builder;

static void release_builder(builder *self) {
    hw_crowd_release(&self->crowd);
    hw_procedures_release(&self->procedures);
    free(self->members);
    hw_map_clear(&self->is_common);
    free(self->groups.at);
    free(self->sought.matches.at);
}

static hw_error *walk_thread(const builder *self, size_t index, hw_walk *walk) {
    hw_runtime *runtime = self->crowd.target->runtime;
    walk->takes_repeats = true;
    return runtime->ops->stacks->walk(runtime, &self->crowd.threads.at[index],
                                      hw_stack_kind_of(&self->query->stack), walk);
}

static hw_error *seek_procedure(hw_walk *walk, const hw_frame *frame) {
    builder *self = (builder *)walk;
    return hw_frame_matches(&self->procedures, &self->sought, frame, &walk->enough);
}

static hw_error *choose_threads(builder *self, uint64_t *chosen) {
    static const char PREFIX[] = "thread:";
    const char *what = self->query->what;
    if (!what) {
        for (; *chosen < self->crowd.threads.count; ++*chosen)
            self->members[*chosen].is_chosen = true;
        return NULL;
    }
    bool is_thread = !strncasecmp(what, PREFIX, strlen(PREFIX));
    what += is_thread ? strlen(PREFIX) : 0;
    char *end;
    bool is_address = !strncasecmp(what, "0x", 2);
    uint64_t number = strtoull(what, &end, is_address ? 16 : 10);
    bool is_number = end > what && !*end;
    uint64_t address = is_address ? number & self->crowd.target->runtime->pointer_mask : 0;
    for (size_t i = 0; i < self->crowd.threads.count; i++) {
        const hw_thread *thread = &self->crowd.threads.at[i];
        *chosen += self->members[i].is_chosen =
            (is_number && (number == thread->id || (address && address == thread->address))) ||
            (thread->label && (!strcmp(what, thread->label) || hw_fits_glob(what, thread->label)));
    }
    if (*chosen)
        return NULL;
    if (is_thread || is_number)
        return hw_fail(HW_ERROR_USAGE, "no thread has the id or label '%s'", what);
    self->sought.what = what;
    for (size_t i = 0; i < self->crowd.threads.count; i++) {
        self->walk = (hw_walk){.visit = seek_procedure};
        HW_TRY(walk_thread(self, i, &self->walk));
        *chosen += self->members[i].is_chosen = self->walk.enough;
    }
    return *chosen ? NULL
                   : hw_fail(HW_ERROR_USAGE, "no thread has the label '%s', or such a procedure on its stack",
                             what);
}

static void mix(uint64_t *hash, uint64_t word) {
    __uint128_t product = (__uint128_t)(*hash ^ word ^ 0xe7037ed1a0b428db) * 0xa0761d6478bd642f;
    *hash = (uint64_t)(product >> 64) ^ (uint64_t)product;
}

typedef struct hasher {
    hw_walk walk;
    uint64_t hash, budget;
    uint64_t procedure, place, run;
    const char *remark;
} hasher;

/* A walker may split a run of equal frames anywhere, so runs are joined before they count. */
static hw_error *hash_frame(hw_walk *walk, const hw_frame *frame) {
    hasher *self = (hasher *)walk;
    if (!self->run || frame->place != self->place || frame->procedure != self->procedure ||
        frame->remark != self->remark) {
        mix(&self->hash, self->run);
        mix(&self->hash, self->procedure = frame->procedure);
        mix(&self->hash, (self->place = frame->place) + (uintptr_t)(self->remark = frame->remark));
        self->run = 0;
    }
    uint64_t levels = hw_min(self->budget, 1 + frame->reuses + frame->repeats);
    self->run += levels;
    self->budget -= levels;
    walk->enough = !self->budget;
    return NULL;
}

static hw_error *hash_thread(const builder *self, size_t index, uint64_t budget) {
    const hw_thread *thread = &self->crowd.threads.at[index];
    const char *doing = thread->doing ? thread->doing : thread->state;
    uint64_t seed = 2U * thread->is_internal + self->crowd.is_stuck[index];
    hasher state = {
        .walk.visit = hash_frame, .hash = XXH3_64bits_withSeed(doing, strlen(doing), seed), .budget = budget};
    HW_TRY(walk_thread(self, index, &state.walk));
    mix(&state.hash, state.run);
    self->members[index].hash = state.hash;
    self->members[index].is_cut_short = state.walk.enough;
    return NULL;
}

static hw_error *hash_top(void *context, size_t index, unsigned worker) {
    (void)worker;
    const builder *self = context;
    self->members[index].hash = index;
    return self->members[index].is_chosen && !self->query->stack.unfold ? hash_thread(self, index, GLANCE)
                                                                        : NULL;
}

static hw_error *hash_rest(void *context, size_t index, unsigned worker) {
    (void)worker;
    const builder *self = context;
    const member *each = &self->members[index];
    uint64_t is_common = false;
    if (each->is_cut_short)
        hw_map_get(&self->is_common, each->hash, &is_common);
    return is_common ? hash_thread(self, index, UINT64_MAX) : NULL;
}

static hw_error *hash_threads(builder *self) {
    HW_TRY(hw_crowd_each(&self->crowd, hash_top, self));
    bool any = false;
    for (const member *each = self->members; each < self->members + self->crowd.threads.count; each++) {
        if (!each->is_cut_short)
            continue;
        bool is_common = hw_map_get(&self->is_common, each->hash, NULL);
        any |= is_common;
        HW_TRY(hw_map_put(&self->is_common, each->hash, is_common));
    }
    return any ? hw_crowd_each(&self->crowd, hash_rest, self) : NULL;
}

/* What most likely explains a hang comes first. */
static uint32_t rank_of(const hw_crowd *crowd, size_t index) {
    const hw_thread *thread = &crowd->threads.at[index];
    if (crowd->is_stuck[index])
        return 0;
    return thread->is_internal ? 3 : strcmp(thread->state, "running") ? 2 : 1;
}

static int compare_groups(const void *a, const void *b) {
    const group *left = a, *right = b;
    int order = hw_compare(left->rank, right->rank);
    order = order ? order : hw_compare(right->count, left->count);
    return order ? order : hw_compare(left->first, right->first);
}

static hw_error *group_threads(builder *self) {
    HW_TRY(hash_threads(self));
    HW_SCOPED_MAP hw_map by_hash = {0};
    for (uint32_t i = 0; i < self->crowd.threads.count; i++) {
        uint64_t index = self->groups.count;
        if (!self->members[i].is_chosen)
            continue;
        if (!hw_map_get(&by_hash, self->members[i].hash, &index)) {
            HW_TRY(hw_map_put(&by_hash, self->members[i].hash, index));
            HW_TRY(HW_APPEND(&self->groups, (group){i, i, 0, rank_of(&self->crowd, i)}));
        }
        group *joined = &self->groups.at[index];
        self->members[joined->last].next = i;
        joined->last = i;
        joined->count++;
    }
    HW_SORT(&self->groups, compare_groups);
    return NULL;
}

static hw_error *write_group(builder *self, const group *from, hw_thread_group *out) {
    const hw_crowd *crowd = &self->crowd;
    const hw_thread *first = &crowd->threads.at[from->first];
    hw_arena *arena = self->arena;
    size_t listed = self->query->members ? hw_min(self->query->members, from->count) : from->count;
    hw_thread_info *threads = HW_NEW(arena, hw_thread_info, listed);
    const char **labels = HW_NEW(arena, const char *, listed);
    if (!threads || !labels)
        return HW_NO_MEMORY;
    *out = (hw_thread_group){.count = from->count,
                             .state = hw_arena_string(arena, first->state),
                             .doing = hw_arena_string(arena, first->doing ? first->doing : first->state),
                             .is_internal = first->is_internal,
                             .is_stuck = crowd->is_stuck[from->first],
                             .labels = labels,
                             .threads = threads,
                             .thread_count = listed};
    HW_SCOPED_MAP hw_map seen = {0};
    for (uint32_t i = 0, index = from->first; i < from->count; i++, index = self->members[index].next) {
        const char *label = out->label_count < listed ? crowd->threads.at[index].label : NULL;
        uint64_t hash = label ? XXH3_64bits(label, strlen(label)) : 0;
        if (label && !hw_map_get(&seen, hash, NULL)) {
            HW_TRY(hw_map_put(&seen, hash, 0));
            labels[out->label_count++] = hw_arena_string(arena, label);
        }
        if (i < listed)
            HW_TRY(hw_crowd_describe(crowd, index, arena, &threads[i]));
        out->stack_bytes += crowd->threads.at[index].stack_bytes;
        out->retained += crowd->retained[index];
    }
    return hw_build_stack(crowd->target, &self->procedures, first, &self->query->stack, arena, &out->stack);
}

static hw_error *write_groups(builder *self, hw_threads *answer) {
    const hw_stack_query *query = &self->query->stack;
    size_t count = self->query->limit ? hw_min(self->query->limit, self->groups.count) : self->groups.count;
    hw_thread_group *groups = HW_NEW(self->arena, hw_thread_group, count);
    if (self->arena->failed)
        return HW_NO_MEMORY;
    bool has_lines = false;
    for (size_t i = 0; i < count; i++) {
        HW_TRY(write_group(self, &self->groups.at[i], &groups[i]));
        has_lines |= groups[i].stack.line_count > 0;
    }
    answer->groups = groups;
    answer->group_count = count;
    answer->omitted_groups = self->groups.count - count;
    if (!has_lines && (query->event || query->call))
        return hw_fail(HW_ERROR_USAGE, "no call on the stack has a valid %s number of at most %" PRIu64,
                       query->event ? "event" : "call", query->event ? query->event : query->call);
    if (!has_lines && query->ancestor)
        return hw_fail(HW_ERROR_USAGE, "no stack is deep enough to have an ancestor %" PRIu64,
                       query->ancestor);
    return NULL;
}

static hw_error *find_stalls(builder *self, const hw_wait_ops *ops, hw_threads *answer) {
    HW_SCOPED_ARRAY hw_hogs hogs = {0};
    HW_TRY(ops->hogs(self->crowd.target->runtime, &hogs));
    hw_stall *stalls = HW_NEW(self->arena, hw_stall, hogs.count);
    if (self->arena->failed)
        return HW_NO_MEMORY;
    answer->stalls = stalls;
    HW_EACH(hog, &hogs) {
        uint32_t index = hw_crowd_find(&self->crowd, hog->thread);
        if (index == HW_NOBODY)
            continue;
        hw_stall *stall = &stalls[answer->stall_count++];
        *stall = (hw_stall){hog->kind, {0}, hog->summary, hog->remedy, hog->is_confirmed};
        HW_TRY(hw_crowd_describe(&self->crowd, index, self->arena, &stall->thread));
    }
    return NULL;
}

hw_error *hw_build_threads(hw_target *target, const hw_threads_query *asked, hw_arena *arena,
                           hw_threads *answer) {
    HW_TRY(hw_target_has_stacks(target));
    const hw_runtime_ops *runtime = target->runtime->ops;
    hw_threads_query adjusted = *asked;
    const hw_threads_query *query = &adjusted;
    adjusted.stack.unfold |= asked->stack.locals && runtime->stacks->locals_are_roots;
    if (query->stack.choice_points && !runtime->stacks->has_choice_points)
        return hw_fail(HW_ERROR_UNSUPPORTED, "a %s program has no choice points", runtime->title);
    HW_SCOPED(release_builder)
    builder self = {.query = query, .arena = arena, .procedures.runtime = target->runtime};
    HW_TRY(hw_begin_step(&target->work, "reading stacks"));
    HW_TRY(hw_crowd_open(target, &self.crowd));
    if (!(self.members = calloc(self.crowd.threads.count + 1, sizeof *self.members)))
        return HW_NO_MEMORY;
    *answer = (hw_threads){.total = self.crowd.threads.count,
                           .has_retained = !query->skip_retained && self.crowd.threads.count &&
                                           self.crowd.threads.at->address,
                           .choice_points = query->stack.choice_points,
                           .is_overview = query->limit && !query->what};
    HW_TRY(choose_threads(&self, &answer->matched));
    if (answer->has_retained)
        HW_TRY(hw_crowd_measure(&self.crowd));
    if (runtime->stacks->waits && !query->skip_deadlocks) {
        HW_TRY(hw_crowd_find_locks(&self.crowd));
        HW_TRY(hw_find_deadlocks(&self.crowd, query->members, arena, answer));
    }
    if (runtime->stacks->waits)
        HW_TRY(find_stalls(&self, runtime->stacks->waits, answer));
    HW_TRY(group_threads(&self));
    HW_TRY(write_groups(&self, answer));
    hw_describe_target(target, arena, &answer->about);
    for (size_t i = 0; i < answer->group_count; i++)
        answer->about.complete &= !answer->groups[i].stack.broken;
    return NULL;
}

hw_error *hw_ask_threads(hw_target *target, const hw_threads_query *query, hw_threads **out) {
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_threads threads;
    HW_TRY(hw_build_threads(target, query, &arena, &threads));
    return hw_finish_answer(&arena, &threads, sizeof threads, (void *)out);
}
