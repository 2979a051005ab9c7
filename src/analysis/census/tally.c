#include "analysis/census/tally.h"

#include "analysis/groups/groups.h"
#include "runtime/labels.h"

_Static_assert(HW_TRAIT_COST_CENTRE == (int)HW_COST_CENTRE && HW_TRAIT_ERA == (int)HW_ERA,
               "labels come first");

typedef struct counter {
    _Alignas(64) hw_cells cells;
    hw_map indexes; /* by a hash of the cell's key, or the next free number after that */
} counter;

typedef struct pass {
    hw_target *target;
    unsigned traits;
    const hw_groups *groups; /* NULL if all objects count */
    bool skips_regular;      /* whose sizes the marks already have */
    counter counters[HW_MAX_JOBS];
} pass;

static bool is_under(const hw_groups *groups, const hw_cohort *cohort) {
    return !groups->groups.at[cohort->group].is_hidden;
}

static uint64_t size_class(uint64_t size) {
    return size <= HW_EXACT_SIZES ? size : (uint64_t)2 << (63 - __builtin_clzll(size - 1));
}

static hw_error *count(counter *self, const hw_cell *one) {
    uint64_t hash = one->type, index;
    for (unsigned trait = 0; trait < HW_TRAITS; trait++)
        hash = hash * 0x9e3779b97f4a7c15 + one->traits[trait];
    for (; hw_map_get(&self->indexes, hash, &index); hash++)
        if (!memcmp(&self->cells.at[index], one, offsetof(hw_cell, amount))) {
            hw_amount_add(&self->cells.at[index].amount, one->amount);
            return NULL;
        }
    HW_TRY(hw_map_put(&self->indexes, hash, self->cells.count));
    return HW_APPEND(&self->cells, *one);
}

static hw_error *count_chunk(void *context, hw_chunk chunk) {
    pass *state = context;
    const hw_target *target = state->target;
    const hw_groups *groups = state->groups;
    for (uint64_t place, size; hw_bit_next(&chunk.places, &place);) {
        if (groups && !is_under(groups, hw_cohort_of(groups, hw_tree_number(groups->tree, place))))
            continue;
        const hw_cached_type *type = hw_read_type(chunk.reader, place, &size);
        if (!type || (state->skips_regular && type->shape.size))
            continue;
        hw_cell cell = {.type = type->id, .amount = {1, size}};
        for (hw_label_kind kind = HW_COST_CENTRE; kind <= HW_ERA; kind++)
            if (state->traits >> kind & 1)
                cell.traits[kind] = target->runtime->ops->labels->of_object(
                    target->runtime, kind, hw_heap_address(&target->heap, place));
        cell.traits[HW_TRAIT_SIZE] = state->traits >> HW_TRAIT_SIZE & 1 ? size_class(size) : 0;
        HW_TRY(count(&state->counters[chunk.worker], &cell));
    }
    return NULL;
}

static void release_pass(pass *state) {
    for (counter *each = state->counters; each < state->counters + HW_MAX_JOBS; each++) {
        free(each->cells.at);
        hw_map_clear(&each->indexes);
    }
}

static hw_error *count_objects(hw_target *target, unsigned traits, const hw_groups *groups, hw_cells *cells) {
    HW_TRY(hw_begin_step(&target->work, "counting"));
    HW_SCOPED(release_pass)
    pass state = {.target = target,
                  .traits = traits,
                  .groups = groups,
                  .skips_regular = !groups && traits == 1U << HW_TRAIT_SIZE};
    for (uint32_t type = 0; state.skips_regular && type < target->marks.by_type.count; type++) {
        hw_cell cell = {.type = type, .amount = target->marks.by_type.at[type]};
        cell.traits[HW_TRAIT_SIZE] = size_class(hw_target_type(target, type)->type.shape.size);
        if (cell.amount.objects && cell.traits[HW_TRAIT_SIZE])
            HW_TRY(HW_APPEND(cells, cell));
    }
    HW_TRY(hw_visit_chunks(&target->marks, count_chunk, &state));
    for (const counter *each = state.counters; each < state.counters + target->work.jobs; each++)
        HW_EACH(cell, &each->cells) { HW_TRY(HW_APPEND(cells, *cell)); }
    return NULL;
}

static hw_error *prepare_labels(hw_runtime *runtime, unsigned traits) {
    for (hw_label_kind kind = HW_COST_CENTRE; kind <= HW_ERA; kind++) {
        if (!(traits >> kind & 1))
            continue;
        if (!runtime->ops->labels)
            return hw_fail(HW_ERROR_UNSUPPORTED, "a %s heap records no %s", runtime->ops->title,
                           kind == HW_ERA ? "eras" : "cost centres");
        HW_TRY(runtime->ops->labels->prepare(runtime, kind));
    }
    return NULL;
}

static hw_error *tally_under(hw_target *target, unsigned traits, const char *under, hw_cells *cells) {
    HW_SCOPED(hw_selection_release) hw_selection selection = {0};
    HW_SCOPED(hw_groups_release) hw_groups groups = {0};
    HW_TRY(hw_group_matches(target, under, &selection, &groups));
    if (traits)
        return count_objects(target, traits, &groups, cells);
    HW_EACH(cohort, &groups.cohorts) {
        if (cohort->amount.objects && is_under(&groups, cohort))
            HW_TRY(
                HW_APPEND(cells, (hw_cell){.type = hw_label_type(cohort->label), .amount = cohort->amount}));
    }
    return NULL;
}

hw_error *hw_tally(hw_target *target, unsigned traits, const char *under, hw_cells *cells) {
    HW_TRY(hw_target_traced(target));
    HW_TRY(prepare_labels(target->runtime, traits));
    if (under)
        return tally_under(target, traits, under, cells);
    if (traits)
        return count_objects(target, traits, NULL, cells);
    for (uint32_t type = 0; type < target->marks.by_type.count; type++)
        if (target->marks.by_type.at[type].objects)
            HW_TRY(HW_APPEND(cells, (hw_cell){.type = type, .amount = target->marks.by_type.at[type]}));
    return NULL;
}
