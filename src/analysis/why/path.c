#include "analysis/why/path.h"

#include "analysis/fold.h"

#include <inttypes.h>

static const char *name_of(const hw_groups *groups, uint32_t object) {
    return hw_target_names(groups->target, hw_label_type(hw_cohort_of(groups, object)->label))->name;
}

/* `chain` runs from the match up to its root. Indirections are no steps, and nor is the thread that is
 * the root, unless they are the match. */
static hw_error *fold_chain(const hw_groups *groups, const hw_u32s *chain, hw_fold *fold) {
    for (size_t i = chain->count; i--;) {
        const hw_cohort *cohort = hw_cohort_of(groups, chain->at[i]);
        const hw_known_type *type = hw_target_type(groups->target, hw_label_type(cohort->label));
        hw_role role = type->type.role;
        if (i && (role == HW_ROLE_INDIRECTION || (role == HW_ROLE_THREAD && i == chain->count - 1)))
            continue;
        /* The match ends the path under its own name, even where it is part of a recursion. */
        uint64_t key = (uint64_t)cohort->group << 32 | type->id;
        size_t first = i;
        while (i > 1 && hw_cohort_of(groups, chain->at[i - 1]) == cohort)
            i--;
        HW_TRY(hw_fold_add(fold, key, first, first - i + 1, first));
    }
    return NULL;
}

/* Which of the holder's pointers leads to the place. Gives the holder's type, or NULL if none does. */
static const hw_type *find_field(hw_heap *heap, uint64_t holder, uint64_t held, hw_arena *arena,
                                 uint64_t *field) {
    HW_SCOPED(hw_reader_release) hw_reader reader = {.heap = heap};
    bool is_ready = !hw_reader_reset(&reader);
    const hw_cached_type *type = is_ready ? hw_read_object(&reader, holder) : NULL;
    arena->failed |= !is_ready || reader.out_of_memory || reader.scan.out_of_memory;
    hw_pointer_cursor each = hw_pointers_of(&reader);
    uint64_t pointer;
    for (*field = 0; type && hw_next_pointer(&each, &pointer); ++*field)
        if (hw_heap_place(heap, pointer) == held)
            return type->type;
    return NULL;
}

static void name_edge(const hw_groups *groups, const hw_u32s *chain, size_t held, hw_arena *arena,
                      hw_step *step) {
    hw_runtime *runtime = groups->target->runtime;
    const hw_tree *tree = groups->tree;
    if (held + 1 >= chain->count)
        return;
    uint32_t from = chain->at[held + 1], to = chain->at[held];
    if (runtime->ops->name_edge)
        step->via =
            runtime->ops->name_edge(runtime, hw_tree_address(tree, from), hw_tree_address(tree, to), arena);
    uint64_t field;
    const hw_type *type = step->via ? NULL
                                    : find_field(&groups->target->heap, hw_tree_place(tree, from),
                                                 hw_tree_place(tree, to), arena, &field);
    if (!type || type->role == HW_ROLE_THREAD || type->role == HW_ROLE_STACK || !step->address)
        return;
    step->has_field = true;
    step->field = field;
    step->via = hw_arena_format(arena, "%s %" PRIu64, type->role == HW_ROLE_ARRAY ? "slot" : "field", field);
}

static void write_step(const hw_groups *groups, const hw_u32s *chain, const hw_fold *fold,
                       const hw_fold_block *block, hw_arena *arena, hw_step *step) {
    const hw_fold_member *members = &fold->members.at[block->first_member];
    size_t count = hw_fold_member_count(fold, block), first = members->item;
    *step = (hw_step){.name = hw_arena_string(arena, name_of(groups, chain->at[first])),
                      .repeat = block->count,
                      .address = hw_tree_address(groups->tree, chain->at[first])};
    const char **clique = count > 1 ? HW_NEW(arena, const char *, count) : NULL;
    for (size_t i = 0; clique && i < count; i++) {
        const char *name = name_of(groups, chain->at[members[i].item]);
        bool is_listed = false;
        for (size_t j = 0; j < step->clique_count; j++)
            is_listed |= !strcmp(clique[j], name);
        if (!is_listed)
            clique[step->clique_count++] = hw_arena_string(arena, name);
    }
    step->clique_count = step->clique_count > 1 ? step->clique_count : 0;
    step->clique = step->clique_count ? clique : NULL;

    while (first + 2 < chain->count &&
           hw_target_type(groups->target, hw_label_type(hw_cohort_of(groups, chain->at[first + 1])->label))
                   ->type.role == HW_ROLE_INDIRECTION)
        first++;
    name_edge(groups, chain, first, arena, step - 1);
}

hw_error *hw_build_path(const hw_groups *groups, const hw_u32s *chain, uint32_t root, hw_arena *arena,
                        hw_path *path) {
    HW_SCOPED(hw_fold_release) hw_fold fold = {0};
    HW_TRY(fold_chain(groups, chain, &fold));
    hw_step *steps = HW_NEW(arena, hw_step, fold.blocks.count + 1);
    if (!steps)
        return HW_NO_MEMORY;
    path->root = hw_target_root_name(groups->target, root, arena);
    path->steps = steps;
    path->step_count = fold.blocks.count + 1;
    *steps = (hw_step){.name = path->root.name, .repeat = 1};
    HW_EACH(block, &fold.blocks) { write_step(groups, chain, &fold, block, arena, ++steps); }
    return NULL;
}
