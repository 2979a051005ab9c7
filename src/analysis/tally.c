#include "analysis/tally.h"

#include "analysis/groups.h"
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
    hw_readers readers;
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

static hw_error *count_chunk(void *context, size_t chunk, unsigned worker) {
    pass *state = context;
    const hw_target *target = state->target;
    hw_reader *reader = &state->readers.at[worker];
    const hw_lens lens = hw_lens_of(&target->heap);
    uint64_t from = chunk * HW_CHUNK_WORDS, place;
    hw_bit_cursor each = hw_bits_between(target->marks.marked, from,
                                         hw_min(from + HW_CHUNK_WORDS, hw_heap_words(&target->marks)));
    while (hw_bit_next(&each, &place)) {
        if (state->groups &&
            !is_under(state->groups, hw_cohort_of(state->groups, hw_tree_number(state->groups->tree, place))))
            continue;
        const hw_cached_type *type = target->heap.direct ? hw_read_regular(reader, &lens, place) : NULL;
        uint64_t size = type ? type->shape.size : 0;
        if (!type && (type = hw_read_object(reader, place)))
            size = reader->scan.size;
        if (!type)
            continue;
        hw_cell cell = {.type = type->id, .amount = {1, size}};
        for (hw_label_kind kind = HW_COST_CENTRE; kind <= HW_ERA; kind++)
            if (state->traits >> kind & 1)
                cell.traits[kind] = target->runtime->ops->labels->of_object(
                    target->runtime, kind, hw_heap_address(&target->heap, place));
        cell.traits[HW_TRAIT_SIZE] = state->traits >> HW_TRAIT_SIZE & 1 ? size_class(size) : 0;
        HW_TRY(count(&state->counters[worker], &cell));
    }
    return reader->out_of_memory ? HW_NO_MEMORY : NULL;
}

static void release_pass(pass *state) {
    hw_readers_release(&state->readers);
    for (counter *each = state->counters; each < state->counters + HW_MAX_JOBS; each++) {
        free(each->cells.at);
        hw_map_clear(&each->indexes);
    }
}

static hw_error *count_objects(hw_target *target, unsigned traits, const hw_groups *groups, hw_cells *cells) {
    HW_TRY(hw_begin_step(&target->work, "counting"));
    HW_SCOPED(release_pass) pass state = {.target = target, .traits = traits, .groups = groups};
    HW_TRY(hw_readers_open(&state.readers, &target->heap));
    HW_TRY(hw_parallel(target->work.jobs, hw_heap_words(&target->marks) / HW_CHUNK_WORDS + 1, count_chunk,
                       &state));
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
    HW_TRY(hw_select(target, under, &selection));
    hw_tree *tree;
    HW_TRY(hw_target_tree(target, HW_DOMINATORS, &tree));
    HW_SCOPED(hw_groups_release) hw_groups groups = {0};
    HW_TRY(hw_group_objects(target, tree, &(hw_grouping){.selection = &selection, .starts_at_matches = true},
                            &groups));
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
