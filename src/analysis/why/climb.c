/* A shortcut may start at every STRIDE'th depth. It keeps a window of objects, skips only cohorts that the
 * window has, and ends on the cohort of the window's first step. The fold joins all that lies between two of
 * a kind, so a shortcut lies within one folded step, and hides none of its members. */
#include "analysis/why/climb.h"

#include "analysis/why/path.h"

enum { STRIDE = 4096, WINDOW = 16 };

typedef struct shortcut {
    uint32_t to, skipped; /* indirections do not count */
} shortcut;

static bool starts_shortcut(hw_ancestry ancestry, uint32_t object) {
    return ancestry.shortcuts && ancestry.depths[object] && ancestry.depths[object] % STRIDE == 0;
}

static shortcut find_shortcut(const hw_groups *groups, uint32_t object) {
    const uint32_t *parents = groups->tree->parents;
    const hw_cohort *window[WINDOW];
    bool is_step[WINDOW];
    for (size_t i = 0; i < WINDOW; i++, object = parents[object]) {
        window[i] = hw_cohort_of(groups, object);
        is_step[i] =
            hw_target_type(groups->target, hw_label_type(window[i]->label))->type.role != HW_ROLE_INDIRECTION;
    }
    size_t first_step = 0;
    while (first_step < WINDOW && !is_step[first_step])
        first_step++;
    shortcut found = {object, 0};
    for (uint32_t climbed = WINDOW, steps = 0; climbed < STRIDE; climbed++, object = parents[object]) {
        size_t i = 0;
        while (i < WINDOW && window[i] != hw_cohort_of(groups, object))
            i++;
        if (i == WINDOW)
            break;
        if (i == first_step)
            found = (shortcut){object, steps};
        steps += is_step[i];
    }
    return found;
}

static hw_error *take_shortcut(const hw_groups *groups, hw_map *shortcuts, uint32_t object, shortcut *taken) {
    uint64_t known;
    if (hw_map_get(shortcuts, object, &known)) {
        *taken = (shortcut){(uint32_t)(known >> 32), (uint32_t)known};
        return NULL;
    }
    *taken = find_shortcut(groups, object);
    return hw_map_put(shortcuts, object, (uint64_t)taken->to << 32 | taken->skipped);
}

hw_error *hw_find_shortcuts(const hw_groups *groups, hw_ancestry ancestry) {
    HW_EACH(cohort, &groups->cohorts) {
        uint32_t object = cohort->example;
        while (cohort->amount.objects && ancestry.depths[object] >= STRIDE &&
               !hw_map_get(ancestry.shortcuts, object, NULL)) {
            shortcut next = {groups->tree->parents[object], 0};
            if (starts_shortcut(ancestry, object))
                HW_TRY(take_shortcut(groups, ancestry.shortcuts, object, &next));
            object = next.to;
        }
    }
    return NULL;
}

hw_error *hw_climb(const hw_groups *groups, hw_ancestry ancestry, uint32_t object, hw_arena *arena,
                   hw_path *path) {
    const hw_tree *tree = groups->tree;
    HW_SCOPED_ARRAY hw_u32s chain = {0};
    HW_SCOPED_ARRAY HW_ARRAY(shortcut) taken = {0};
    while (!(object & HW_ROOTED)) {
        shortcut next = {tree->parents[object], 0};
        size_t kept = 1;
        /* The match is a step of its own, so it is in no window. */
        if (chain.count && starts_shortcut(ancestry, object)) {
            HW_TRY(take_shortcut(groups, ancestry.shortcuts, object, &next));
            HW_TRY(HW_APPEND(&taken, next));
            kept = WINDOW;
        }
        for (; kept--; object = tree->parents[object])
            HW_TRY(HW_APPEND(&chain, object));
        object = next.to;
    }
    HW_TRY(hw_build_path(groups, &chain, object & ~HW_ROOTED, arena, path));

    hw_step *step = (hw_step *)path->steps + path->step_count - 1;
    HW_EACH(each, &taken) {
        while (each->skipped &&
               ancestry.depths[hw_tree_pointee(tree, step->address)] > ancestry.depths[each->to])
            step--;
        step->repeat += each->skipped;
    }
    return NULL;
}
