#include "analysis/groups/classify.h"

enum { LOOKAHEAD = 24, STAGE = 2048 };

void hw_classifier_init(hw_classifier *self, hw_rules *rules, uint32_t *depths) {
    *self = (hw_classifier){.rules = rules};
    self->depths = depths;
    memset(self->recent, 0xff, sizeof self->recent);
}

void hw_classifier_release(hw_classifier *self) {
    hw_map_clear(&self->known);
    free(self->stages.at);
}

HW_INLINE size_t step_index(uint64_t from) { return from * 0x9e3779b97f4a7c15 >> (64 - HW_RECENT_STEP_BITS); }

/* 0 if memory has run out. */
static uint32_t classify_slowly(hw_classifier *self, uint32_t parent, uint64_t from) {
    uint32_t label = (uint32_t)from, cohort = 0;
    uint64_t known;
    bool is_step = !(parent & HW_ROOTED) || parent == HW_MANY_ROOTS;
    if (!is_step || !hw_map_get(&self->known, from, &known)) {
        pthread_mutex_lock(&self->rules->lock);
        hw_error *error =
            parent & HW_ROOTED
                ? hw_cohort_below_root(self->rules, parent, label, &cohort)
                : hw_cohort_below(self->rules, (uint32_t)(from >> 32) & ~HW_CLASSIFIED, label, &cohort);
        pthread_mutex_unlock(&self->rules->lock);
        known = cohort | HW_CLASSIFIED;
        if (error || (is_step && hw_map_put(&self->known, from, known)))
            return 0;
    }
    if (is_step)
        self->recent[step_index(from)] = (hw_cohort_step){from, (uint32_t)known};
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

HW_INLINE uint32_t classify(hw_classifier *self, const arrays *tree, uint32_t object, uint32_t above) {
    uint32_t label = load_label(tree, object), parent = tree->parents[object];
    if (label & HW_CLASSIFIED)
        return label;
    uint64_t from = (uint64_t)above << 32 | label;
    const hw_cohort_step *recent = &self->recent[step_index(from)];
    uint32_t cohort = HW_LIKELY(recent->from == from) ? recent->cohort : classify_slowly(self, parent, from);
    if (HW_LIKELY(cohort))
        settle(tree, object, parent, cohort);
    return cohort;
}

/* Classifies an object and its ancestors. A long climb goes in stages, and notes only where each starts. */
HW_OUTLINE hw_error *classify_lineage(hw_classifier *self, arrays tree, uint32_t object) {
    for (self->stages.count = 0;;) {
        uint32_t climbed[STAGE], cohort = 0;
        size_t count = 0;
        for (; count < STAGE && !(cohort & HW_CLASSIFIED); object = tree.parents[object]) {
            climbed[count++] = object;
            cohort = cohort_above(&tree, tree.parents[object]);
        }
        if (!(cohort & HW_CLASSIFIED)) {
            HW_TRY(HW_APPEND(&self->stages, *climbed));
            continue;
        }
        /* Along a spine each step repeats the last, and a branch on that need not wait for a look-up. */
        for (uint64_t last = UINT64_MAX; count;) {
            object = climbed[--count];
            uint64_t from = (uint64_t)cohort << 32 | load_label(&tree, object);
            if (from == last && !(from & HW_CLASSIFIED))
                settle(&tree, object, tree.parents[object], cohort);
            else if (!(cohort = classify(self, &tree, object, cohort)))
                return HW_NO_MEMORY;
            last = from;
        }
        if (!self->stages.count)
            return NULL;
        object = self->stages.at[--self->stages.count];
    }
}

/* Goes on to the first object that needs a call. */
HW_OUTLINE uint32_t classify_quickly(const hw_classifier *self, arrays tree, uint32_t from, uint32_t end) {
    uint64_t object = from;
    for (; object < end; object++) {
        /* The labels follow the parents, so this stays within the tree. */
        uint64_t soon = __atomic_load_n(&tree.parents[object + LOOKAHEAD], __ATOMIC_RELAXED);
        __builtin_prefetch((const void *)((uintptr_t)tree.labels + soon * sizeof(uint32_t)));
        uint32_t parent = tree.parents[object], label = load_label(&tree, object);
        if (label & HW_CLASSIFIED)
            continue;
        uint64_t key = (uint64_t)cohort_above(&tree, parent) << 32 | label;
        const hw_cohort_step *recent = &self->recent[step_index(key)];
        if (HW_UNLIKELY(recent->from != key))
            break;
        settle(&tree, object, parent, recent->cohort);
    }
    return (uint32_t)object;
}

hw_error *hw_classify(hw_classifier *self, uint32_t object, uint32_t end) {
    const arrays tree = {self->rules->groups->tree->parents, self->rules->groups->tree->labels, self->depths};
    for (; (object = classify_quickly(self, tree, object, end)) < end; object++)
        HW_TRY(classify_lineage(self, tree, object));
    return NULL;
}
