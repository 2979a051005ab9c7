/* The pass over all objects. Each label is replaced by the object's cohort, which holds the label, so the
 * pass needs no memory for each object. Threads that meet on the same ancestors write the same values. */
#include "analysis/groups.h"

#include "analysis/rules.h"

#define CLASSIFIED HW_ROOTED
enum { RECENT_STEPS = 2048, LOOKAHEAD = 24 };

typedef struct tally {
    uint64_t objects, irregular_bytes;
    uint32_t example;
    bool is_irregular;
} tally;

/* From a parent's cohort and a child's label to the child's cohort. */
typedef struct step {
    uint64_t from;
    uint32_t cohort; /* with CLASSIFIED; 0 in an empty entry */
} step;

typedef struct classifier {
    hw_reader reader;
    step recent[RECENT_STEPS];
    hw_map known;
    HW_ARRAY(tally) tallies; /* by cohort */
    hw_u32s climbed;
} classifier;

typedef struct pass {
    hw_rules *rules;
    pthread_mutex_t lock;
    hw_groups *groups;
    uint32_t *depths;
    classifier *workers;
} pass;

HW_INLINE step *recent_step(classifier *self, uint64_t from) {
    return &self->recent[(from * 0x9e3779b97f4a7c15 >> 32) % RECENT_STEPS];
}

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
        *recent_step(self, from) = (step){from, (uint32_t)known};
    return (uint32_t)known;
}

/* What the hot loop keeps in registers. */
typedef struct arrays {
    const uint32_t *parents;
    uint32_t *labels, *depths;
} arrays;

HW_INLINE uint32_t load_label(const arrays *tree, uint32_t object) {
    return __atomic_load_n(&tree->labels[object], __ATOMIC_ACQUIRE);
}

/* Steps from one root are not remembered. Those from many are, under a cohort that cannot be. */
HW_INLINE uint32_t cohort_above(const arrays *tree, uint32_t parent) {
    return HW_LIKELY(!(parent & HW_ROOTED)) ? load_label(tree, parent)
                                            : UINT32_MAX - (parent == HW_MANY_ROOTS);
}

HW_INLINE uint32_t classify(pass *state, classifier *self, const arrays *tree, uint32_t object,
                            uint32_t above) {
    uint32_t label = load_label(tree, object), parent = tree->parents[object];
    if (label & CLASSIFIED)
        return label;
    uint64_t from = (uint64_t)above << 32 | label;
    const step *recent = recent_step(self, from);
    uint32_t cohort =
        HW_LIKELY(recent->from == from) ? recent->cohort : classify_slowly(state, self, parent, from);
    if (tree->depths && !(parent & HW_ROOTED))
        __atomic_store_n(&tree->depths[object], __atomic_load_n(&tree->depths[parent], __ATOMIC_RELAXED) + 1,
                         __ATOMIC_RELAXED);
    if (HW_LIKELY(cohort))
        __atomic_store_n(&tree->labels[object], cohort, __ATOMIC_RELEASE);
    return cohort;
}

/* Gives the cohort of the object's parent. */
static uint32_t classify_ancestors(pass *state, classifier *self, arrays tree, uint32_t object) {
    hw_u32s *climbed = &self->climbed;
    size_t count = 0;
    uint32_t cohort;
    while (!((cohort = cohort_above(&tree, object = tree.parents[object])) & CLASSIFIED)) {
        climbed->count = count;
        if (!HW_RESERVE(climbed, 1))
            return 0;
        climbed->at[count++] = object;
    }
    while (count && cohort)
        cohort = classify(state, self, &tree, climbed->at[--count], cohort);
    return cohort;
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

/* `word` moves on through the bitmap from one call to the next. */
static uint64_t irregular_size(classifier *self, const hw_tree *tree, uint32_t object, uint64_t *word) {
    while (*word + 1 < hw_heap_words(tree->marks) && tree->before[*word + 1] <= object)
        ++*word;
    uint64_t place = *word * 64 + hw_bit_select(tree->marks->marked + *word, tree->before + *word, 1, object);
    return hw_read_object(&self->reader, place) ? self->reader.scan.size : 0;
}

static hw_error *classify_chunk(void *context, size_t chunk, unsigned worker) {
    pass *state = context;
    classifier *self = &state->workers[worker];
    const hw_tree *whole = state->groups->tree;
    const arrays tree = {whole->parents, whole->labels, state->depths};
    uint32_t object, end;
    uint64_t word = hw_tree_chunk(whole, chunk, &object).next_word;
    for (hw_tree_chunk(whole, chunk + 1, &end); object < end; object++) {
        if (end - object > LOOKAHEAD)
            __builtin_prefetch(
                (const void *)((uintptr_t)tree.labels + tree.parents[object + LOOKAHEAD] * sizeof(uint32_t)));
        uint32_t cohort = cohort_above(&tree, tree.parents[object]);
        if (HW_UNLIKELY(!(cohort & CLASSIFIED)))
            cohort = classify_ancestors(state, self, tree, object);
        if (HW_UNLIKELY(!cohort || !(cohort = classify(state, self, &tree, object, cohort))))
            return HW_NO_MEMORY;
        cohort &= ~CLASSIFIED;
        if (HW_UNLIKELY(cohort >= self->tallies.count))
            HW_TRY(catch_up(state, self));
        tally *count = &self->tallies.at[cohort];
        if (HW_UNLIKELY(!count->objects++))
            count->example = object;
        if (HW_UNLIKELY(count->is_irregular))
            count->irregular_bytes += irregular_size(self, whole, object, &word);
    }
    return self->reader.out_of_memory ? HW_NO_MEMORY : NULL;
}

static void add_tallies(hw_groups *groups, const classifier *worker) {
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
        cohort->example = (uint32_t)hw_min(cohort->example, count->example);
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
    hw_error *error = NULL;
    for (classifier *worker = workers; !error && worker < workers + jobs; worker++) {
        worker->reader.heap = &groups->target->heap;
        worker->reader.scan.wants_size_only = true;
        error = hw_reader_reset(&worker->reader);
    }
    pthread_mutex_init(&state->lock, NULL);
    groups->is_labelled = true;
    if (!error)
        error = hw_parallel(jobs, hw_tree_chunks(groups->tree), classify_chunk, state);
    pthread_mutex_destroy(&state->lock);
    for (classifier *worker = workers; worker < workers + jobs; worker++) {
        add_tallies(groups, worker);
        hw_reader_release(&worker->reader);
        hw_map_clear(&worker->known);
        free(worker->tallies.at);
        free(worker->climbed.at);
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
