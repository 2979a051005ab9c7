#include "analysis/groups/groups.h"

#include "analysis/groups/classify.h"

enum { MEASURED_TOGETHER = 48 };

typedef struct tally {
    uint64_t objects, irregular_bytes;
    uint64_t deepest; /* a depth_key */
    uint32_t example;
    bool is_irregular;
} tally;

typedef struct counter {
    _Alignas(64) hw_classifier classifier;
    HW_ARRAY(tally) tallies; /* by cohort */
} counter;

typedef struct pass {
    hw_rules *rules;
    hw_groups *groups;
    uint32_t *depths;
    counter *workers;
} pass;

/* Makes tallies for the cohorts that any thread has made since the last time. */
static hw_error *catch_up(pass *state, counter *self) {
    pthread_mutex_lock(&state->rules->lock);
    hw_error *error = NULL;
    for (size_t id = self->tallies.count; !error && id < state->groups->cohorts.count; id++) {
        const hw_known_type *type =
            hw_target_type(state->groups->target, hw_label_type(state->groups->cohorts.at[id].label));
        error = HW_APPEND(&self->tallies, (tally){.is_irregular = !type->type.shape.size});
    }
    pthread_mutex_unlock(&state->rules->lock);
    return error;
}

/* Another thread may be writing the same cohort again. */
HW_INLINE tally *tally_of(tally *tallies, const uint32_t *label) {
    return &tallies[__atomic_load_n(label, __ATOMIC_RELAXED) & ~HW_CLASSIFIED];
}

/* Gives whether any object is irregular. */
static bool count_objects(counter *self, const uint32_t *labels, uint32_t object, uint32_t end) {
    tally *tallies = self->tallies.at;
    bool has_irregular = false;
    for (; object < end; object++) {
        tally *count = tally_of(tallies, &labels[object]);
        if (HW_UNLIKELY(!count->objects++))
            count->example = object;
        has_irregular |= count->is_irregular;
    }
    return has_irregular;
}

/* In batches, so that the cache misses overlap. */
static void measure_irregular(counter *self, hw_chunk chunk, const uint32_t *labels) {
    const hw_lens lens = hw_lens_of(chunk.reader->heap);
    tally *tallies = self->tallies.at;
    struct {
        uint64_t place;
        tally *count;
    } batch[MEASURED_TOGETHER];
    for (size_t size = HW_COUNT(batch); size == HW_COUNT(batch);) {
        for (size = 0; size < HW_COUNT(batch) && hw_bit_next(&chunk.places, &batch[size].place); labels++) {
            batch[size].count = tally_of(tallies, labels);
            size += batch[size].count->is_irregular;
        }
        for (size_t i = 0; i < size && lens.heap->direct; i++)
            __builtin_prefetch(lens.bytes + batch[i].place * 8);
        for (uint64_t i = 0, bytes; i < size; i++)
            if (hw_read_type(chunk.reader, batch[i].place, &bytes))
                batch[i].count->irregular_bytes += bytes;
    }
}

/* Greatest for the first of the deepest objects. */
HW_INLINE uint64_t depth_key(const uint32_t *depths, uint32_t object) {
    return (uint64_t)__atomic_load_n(&depths[object], __ATOMIC_RELAXED) << 32 | ~object;
}

static void find_deepest(counter *self, const uint32_t *labels, const uint32_t *depths, uint32_t object,
                         uint32_t end) {
    for (tally *tallies = self->tallies.at; object < end; object++) {
        tally *count = tally_of(tallies, &labels[object]);
        count->deepest = hw_max(count->deepest, depth_key(depths, object));
    }
}

static hw_error *group_chunk(void *context, hw_chunk chunk) {
    pass *state = context;
    counter *self = &state->workers[chunk.worker];
    const hw_tree *tree = state->groups->tree;
    uint32_t first, end;
    hw_tree_chunk(tree, chunk.index, &first);
    hw_tree_chunk(tree, chunk.index + 1, &end);
    HW_TRY(hw_classify(&self->classifier, first, end));
    HW_TRY(catch_up(state, self));
    if (count_objects(self, tree->labels, first, end))
        measure_irregular(self, chunk, tree->labels + first);
    if (state->depths)
        find_deepest(self, tree->labels, state->depths, first, end);
    return NULL;
}

static void add_tallies(hw_groups *groups, const uint32_t *depths, const counter *worker) {
    for (size_t id = 0; id < worker->tallies.count; id++) {
        const tally *count = &worker->tallies.at[id];
        hw_cohort *cohort = &groups->cohorts.at[id];
        hw_group *group = &groups->groups.at[cohort->group];
        const hw_type *type = &hw_target_type(groups->target, hw_label_type(cohort->label))->type;
        hw_amount amount = {count->objects, count->objects * type->shape.size + count->irregular_bytes};
        if (!count->objects)
            continue;
        hw_amount_add(&cohort->amount, amount);
        hw_amount_add(&group->own, amount);
        if (!depths)
            cohort->example = (uint32_t)hw_min(cohort->example, count->example);
        else if (cohort->example == HW_NONE || count->deepest > depth_key(depths, cohort->example))
            cohort->example = ~(uint32_t)count->deepest;
        group->entries += type->is_entry ? count->objects : 0;
        group->heads += cohort->is_head ? count->objects : 0;
        if (cohort->is_head && count->example < group->example) {
            group->example = count->example;
            group->type = hw_label_type(cohort->label);
        }
    }
}

/* A root's group has its roots for heads, and is named after the oldest. */
static void count_roots(hw_groups *groups) {
    const hw_marks *marks = &groups->target->marks;
    const hw_tree *tree = groups->tree;
    for (uint32_t index = 0; index < marks->roots.count; index++) {
        uint32_t object = hw_tree_pointee(tree, marks->roots.at[index].address);
        if (object == HW_NONE || tree->parents[object] != (HW_ROOTED | index))
            continue;
        hw_group *group = &groups->groups.at[hw_cohort_of(groups, object)->group];
        group = group->type == HW_NONE ? group : &groups->groups.at[group->parent];
        if (group == groups->groups.at)
            continue;
        uint64_t detail = marks->roots.at[index].detail, oldest = marks->roots.at[group->root].detail;
        if (!group->heads || detail < oldest) {
            group->root = index;
            group->example = object;
        }
        group->heads += !group->heads || detail != oldest;
    }
}

static hw_error *run_pass(pass *state) {
    hw_groups *groups = state->groups;
    unsigned jobs = groups->target->work.jobs;
    HW_SCOPED_MEMORY counter *workers = aligned_alloc(_Alignof(counter), jobs * sizeof *workers);
    if (!workers)
        return HW_NO_MEMORY;
    state->workers = memset(workers, 0, jobs * sizeof *workers);
    for (counter *worker = workers; worker < workers + jobs; worker++)
        hw_classifier_init(&worker->classifier, state->rules, state->depths);

    groups->is_labelled = true;
    hw_error *error = hw_visit_chunks(groups->tree->marks, group_chunk, state);

    for (counter *worker = workers; worker < workers + jobs; worker++) {
        add_tallies(groups, state->depths, worker);
        hw_classifier_release(&worker->classifier);
        free(worker->tallies.at);
    }
    return error;
}

hw_error *hw_group_objects(hw_target *target, hw_tree *tree, const hw_grouping *how, hw_groups *groups) {
    *groups = (hw_groups){.target = target, .tree = tree, .selection = how->selection};
    HW_TRY(hw_begin_step(&target->work, "grouping"));
    for (size_t i = 0; how->selection && i < how->selection->places.count; i++) {
        uint32_t *label = &tree->labels[hw_tree_number(tree, how->selection->places.at[i])];
        HW_TRY(HW_APPEND(&groups->displaced_labels, *label));
        *label = hw_label_type(*label) << 8 | HW_SPARE_SLOT;
    }
    HW_SCOPED(hw_rules_release) hw_rules rules;
    HW_TRY(hw_rules_open(&rules, groups, how->starts_at_matches));
    HW_TRY(run_pass(&(pass){.rules = &rules, .groups = groups, .depths = how->depths}));
    count_roots(groups);
    for (hw_group *all = groups->groups.at, *group = all + groups->groups.count - 1; group > all; group--)
        if (!group->is_hidden)
            all[group->parent].retained += group->retained += group->own.bytes;
    return NULL;
}

hw_error *hw_group_matches(hw_target *target, const char *what, hw_selection *selection, hw_groups *groups) {
    HW_TRY(hw_select(target, what, selection));
    hw_tree *tree;
    HW_TRY(hw_target_tree(target, HW_DOMINATORS, &tree));
    return hw_group_objects(target, tree, &(hw_grouping){.selection = selection, .starts_at_matches = true},
                            groups);
}

enum { RESTORED_TOGETHER = 1 << 18 };

static hw_error *restore_labels(void *context, size_t task, unsigned worker) {
    (void)worker;
    const hw_groups *groups = context;
    uint32_t *labels = groups->tree->labels;
    const hw_cohort *cohorts = groups->cohorts.at;
    for (size_t object = task * RESTORED_TOGETHER,
                end = hw_min(groups->tree->count, object + RESTORED_TOGETHER);
         object < end; object++)
        if (labels[object] & HW_CLASSIFIED)
            labels[object] = cohorts[labels[object] & ~HW_CLASSIFIED].label;
    return NULL;
}

static void unlabel(hw_groups *groups) {
    if (groups->is_labelled)
        hw_error_free(hw_parallel(groups->target->work.jobs, groups->tree->count / RESTORED_TOGETHER + 1,
                                  restore_labels, groups));
    groups->is_labelled = false;
}

void hw_groups_release(hw_groups *groups) {
    unlabel(groups);
    for (size_t i = groups->displaced_labels.count; i--;)
        groups->tree->labels[hw_tree_number(groups->tree, groups->selection->places.at[i])] =
            groups->displaced_labels.at[i];
    free(groups->groups.at);
    free(groups->cohorts.at);
    free(groups->displaced_labels.at);
    *groups = (hw_groups){0};
}

void hw_keep_holders(hw_groups *groups) {
    hw_target *target = groups->target;
    unlabel(groups);
    if (!target->holders && (target->holders = malloc(sizeof *groups)))
        *target->holders = *groups;
    else
        hw_groups_release(groups);
    *groups = (hw_groups){0};
}

hw_error *hw_target_holders(hw_target *target, const hw_groups **out) {
    if (!target->holders) {
        hw_tree *tree;
        HW_TRY(hw_target_tree(target, HW_DOMINATORS, &tree));
        HW_SCOPED(hw_groups_release) hw_groups groups = {0};
        HW_TRY(hw_group_objects(target, tree, &(hw_grouping){0}, &groups));
        hw_keep_holders(&groups);
    }
    *out = target->holders;
    return *out ? NULL : HW_NO_MEMORY;
}
