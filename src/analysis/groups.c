/* The pass over all objects. Each label is replaced by the object's cohort, which holds the label, so the
 * pass needs no memory for each object. Threads that meet on the same ancestors write the same values. */
#include "analysis/groups.h"

#include "analysis/rules.h"

#define CLASSIFIED HW_ROOTED
enum { RECENT_STEP_BITS = 11, LOOKAHEAD = 24, STAGE = 2048 };

typedef struct tally {
    uint64_t objects, irregular_bytes;
    uint64_t deepest; /* a depth_key */

    uint32_t example;
    bool is_irregular;
} tally;

/* From a parent's cohort and a child's label to the child's cohort. */
typedef struct step {
    uint64_t from;
    uint32_t cohort; /* with CLASSIFIED */
} step;

typedef struct classifier {
    _Alignas(64) step recent[1 << RECENT_STEP_BITS]; /* all ones where empty */
    hw_map known;
    HW_ARRAY(tally) tallies; /* by cohort */
    hw_u32s stages;
} classifier;

typedef struct pass {
    hw_rules *rules;
    pthread_mutex_t lock;
    hw_groups *groups;
    uint32_t *depths;
    classifier *workers;
} pass;

HW_INLINE size_t step_index(uint64_t from) { return from * 0x9e3779b97f4a7c15 >> (64 - RECENT_STEP_BITS); }

/* 0 if memory has run out. */
static uint32_t classify_slowly(pass *state, classifier *self, uint32_t parent, uint64_t from) {
    uint32_t label = (uint32_t)from, cohort = 0;
    uint64_t known;
    bool is_step = !(parent & HW_ROOTED) || parent == HW_MANY_ROOTS;
    if (!is_step || !hw_map_get(&self->known, from, &known)) {
        pthread_mutex_lock(&state->lock);
        hw_error *error =
            parent & HW_ROOTED
                ? hw_cohort_below_root(state->rules, parent, label, &cohort)
                : hw_cohort_below(state->rules, (uint32_t)(from >> 32) & ~CLASSIFIED, label, &cohort);
        pthread_mutex_unlock(&state->lock);
        known = cohort | CLASSIFIED;
        if (error || (is_step && hw_map_put(&self->known, from, known)))
            return 0;
    }
    if (is_step)
        self->recent[step_index(from)] = (step){from, (uint32_t)known};
    return (uint32_t)known;
}

/* What the hot loop keeps in registers. */
typedef struct arrays {
    const uint32_t *parents;
    uint32_t *labels, *depths;
} arrays;

HW_INLINE uint32_t load_label(const arrays *tree, uint64_t object) {
    return __atomic_load_n(&tree->labels[object], __ATOMIC_ACQUIRE);
}

/* Steps from one root are not remembered. Those from many are, under a cohort that cannot be. */
HW_INLINE uint32_t cohort_above(const arrays *tree, uint32_t parent) {
    return HW_LIKELY(!(parent & HW_ROOTED)) ? load_label(tree, parent)
                                            : UINT32_MAX - (parent == HW_MANY_ROOTS);
}

HW_INLINE void settle(const arrays *tree, uint64_t object, uint32_t parent, uint32_t cohort) {
    if (tree->depths && !(parent & HW_ROOTED))
        __atomic_store_n(&tree->depths[object], __atomic_load_n(&tree->depths[parent], __ATOMIC_RELAXED) + 1,
                         __ATOMIC_RELAXED);
    __atomic_store_n(&tree->labels[object], cohort, __ATOMIC_RELEASE);
}

HW_INLINE uint32_t classify(pass *state, classifier *self, const arrays *tree, uint32_t object,
                            uint32_t above) {
    uint32_t label = load_label(tree, object), parent = tree->parents[object];
    if (label & CLASSIFIED)
        return label;
    uint64_t from = (uint64_t)above << 32 | label;
    const step *recent = &self->recent[step_index(from)];
    uint32_t cohort =
        HW_LIKELY(recent->from == from) ? recent->cohort : classify_slowly(state, self, parent, from);
    if (HW_LIKELY(cohort))
        settle(tree, object, parent, cohort);
    return cohort;
}

/* Classifies an object and its ancestors. A long climb goes in stages, and notes only where each starts. */
HW_OUTLINE hw_error *classify_lineage(pass *state, classifier *self, arrays tree, uint32_t object) {
    for (self->stages.count = 0;;) {
        uint32_t climbed[STAGE], cohort = 0;
        size_t count = 0;
        for (; count < STAGE && !(cohort & CLASSIFIED); object = tree.parents[object]) {
            climbed[count++] = object;
            cohort = cohort_above(&tree, tree.parents[object]);
        }
        if (!(cohort & CLASSIFIED)) {
            HW_TRY(HW_APPEND(&self->stages, *climbed));
            continue;
        }
        /* Along a spine each step repeats the last, and a branch on that need not wait for a look-up. */
        for (uint64_t last = UINT64_MAX; count;) {
            object = climbed[--count];
            uint64_t from = (uint64_t)cohort << 32 | load_label(&tree, object);
            if (from == last && !(from & CLASSIFIED))
                settle(&tree, object, tree.parents[object], cohort);
            else if (!(cohort = classify(state, self, &tree, object, cohort)))
                return HW_NO_MEMORY;
            last = from;
        }
        if (!self->stages.count)
            return NULL;
        object = self->stages.at[--self->stages.count];
    }
}

/* Makes tallies for the cohorts that any thread has made since the last time. */
static hw_error *catch_up(pass *state, classifier *self) {
    pthread_mutex_lock(&state->lock);
    hw_error *error = NULL;
    for (size_t id = self->tallies.count; !error && id < state->groups->cohorts.count; id++) {
        const hw_known_type *type =
            hw_target_type(state->groups->target, hw_label_type(state->groups->cohorts.at[id].label));
        error = HW_APPEND(&self->tallies, (tally){.is_irregular = !type->type.shape.size});
    }
    pthread_mutex_unlock(&state->lock);
    return error;
}

/* Goes on to the first object that needs a call. */
HW_OUTLINE uint32_t classify_quickly(const classifier *self, arrays tree, uint32_t from, uint32_t end) {
    uint64_t object = from;
    for (; object < end; object++) {
        /* The labels follow the parents, so this stays within the tree. */
        uint64_t soon = __atomic_load_n(&tree.parents[object + LOOKAHEAD], __ATOMIC_RELAXED);
        __builtin_prefetch((const void *)((uintptr_t)tree.labels + soon * sizeof(uint32_t)));
        uint32_t parent = tree.parents[object], label = load_label(&tree, object);
        if (label & CLASSIFIED)
            continue;
        uint64_t key = (uint64_t)cohort_above(&tree, parent) << 32 | label;
        const step *recent = &self->recent[step_index(key)];
        if (HW_UNLIKELY(recent->from != key))
            break;
        settle(&tree, object, parent, recent->cohort);
    }
    return (uint32_t)object;
}

static hw_error *classify_chunk(pass *state, classifier *self, uint32_t object, uint32_t end) {
    const arrays tree = {state->groups->tree->parents, state->groups->tree->labels, state->depths};
    for (; (object = classify_quickly(self, tree, object, end)) < end; object++)
        HW_TRY(classify_lineage(state, self, tree, object));
    return NULL;
}

/* Another thread may be writing the same cohort again. */
HW_INLINE tally *tally_of(tally *tallies, const uint32_t *label) {
    return &tallies[__atomic_load_n(label, __ATOMIC_RELAXED) & ~CLASSIFIED];
}

/* Gives whether any object is irregular. */
static bool count_objects(classifier *self, const uint32_t *labels, uint32_t object, uint32_t end) {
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
static void measure_irregular(classifier *self, hw_chunk chunk, const uint32_t *labels) {
    const hw_lens lens = hw_lens_of(chunk.reader->heap);
    tally *tallies = self->tallies.at;
    struct {
        uint64_t place;
        tally *count;
    } batch[2 * LOOKAHEAD];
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

static void find_deepest(classifier *self, const uint32_t *labels, const uint32_t *depths, uint32_t object,
                         uint32_t end) {
    for (tally *tallies = self->tallies.at; object < end; object++) {
        tally *count = tally_of(tallies, &labels[object]);
        count->deepest = hw_max(count->deepest, depth_key(depths, object));
    }
}

static hw_error *group_chunk(void *context, hw_chunk chunk) {
    pass *state = context;
    classifier *self = &state->workers[chunk.worker];
    const hw_tree *tree = state->groups->tree;
    uint32_t first, end;
    hw_tree_chunk(tree, chunk.index, &first);
    hw_tree_chunk(tree, chunk.index + 1, &end);
    HW_TRY(classify_chunk(state, self, first, end));
    HW_TRY(catch_up(state, self));
    if (count_objects(self, tree->labels, first, end))
        measure_irregular(self, chunk, tree->labels + first);
    if (state->depths)
        find_deepest(self, tree->labels, state->depths, first, end);
    return NULL;
}

static void add_tallies(hw_groups *groups, const uint32_t *depths, const classifier *worker) {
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
        uint64_t place = hw_heap_place(marks->heap, marks->roots.at[index].address);
        uint32_t object = hw_tree_number(tree, place);
        if (!hw_bit(marks->marked, place) || tree->parents[object] != (HW_ROOTED | index))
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
    HW_SCOPED_MEMORY classifier *workers = aligned_alloc(_Alignof(classifier), jobs * sizeof *workers);
    if (!workers)
        return HW_NO_MEMORY;
    state->workers = memset(workers, 0, jobs * sizeof *workers);
    for (classifier *worker = workers; worker < workers + jobs; worker++)
        memset(worker->recent, 0xff, sizeof worker->recent);
    pthread_mutex_init(&state->lock, NULL);
    groups->is_labelled = true;
    hw_error *error = hw_visit_chunks(groups->tree->marks, group_chunk, state);
    pthread_mutex_destroy(&state->lock);
    for (classifier *worker = workers; worker < workers + jobs; worker++) {
        add_tallies(groups, state->depths, worker);
        hw_map_clear(&worker->known);
        free(worker->tallies.at);
        free(worker->stages.at);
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
    return NULL;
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
        if (labels[object] & CLASSIFIED)
            labels[object] = cohorts[labels[object] & ~CLASSIFIED].label;
    return NULL;
}

void hw_groups_release(hw_groups *groups) {
    if (groups->is_labelled)
        hw_error_free(hw_parallel(groups->target->work.jobs, groups->tree->count / RESTORED_TOGETHER + 1,
                                  restore_labels, groups));
    for (size_t i = groups->displaced_labels.count; i--;)
        groups->tree->labels[hw_tree_number(groups->tree, groups->selection->places.at[i])] =
            groups->displaced_labels.at[i];
    free(groups->groups.at);
    free(groups->cohorts.at);
    free(groups->displaced_labels.at);
    *groups = (hw_groups){0};
}
