#include "analysis/target.h"

#include "analysis/groups/groups.h"

#include <inttypes.h>

void hw_target_empty(hw_target *target) {
    if (target->holders)
        hw_groups_release(target->holders);
    free(HW_TAKE(target->holders));
    for (int kind = 0; kind < HW_TREE_KINDS; kind++)
        hw_tree_release(&target->trees[kind]);
    hw_marks_release(&target->marks);
    hw_heap_release(&target->heap);
    free(target->given_roots.at);
    target->given_roots = (hw_roots){0};
    hw_runtime_destroy(HW_TAKE(target->runtime));
    hw_image_release(&target->image);
}

void hw_close(hw_target *target) {
    if (!target)
        return;
    hw_target_empty(target);
    free(target->in_use.at);
    hw_arena_release(&target->arena);
    free(target);
}

static hw_error *add_given_root(hw_target *target, uint64_t address) {
    if (hw_heap_place(&target->heap, address) == HW_NOWHERE)
        return hw_fail(HW_ERROR_USAGE, "0x%" PRIx64 " cannot be a root: no object of %s can be there",
                       address, target->image.program);
    return HW_APPEND(&target->given_roots,
                     (hw_root){.address = address, .detail = address, .kind = HW_ROOT_GIVEN});
}

static hw_error *list_given_roots(hw_target *target, const hw_options *options) {
    hw_runtime *runtime = target->runtime;
    target->given_roots.count = 0;
    target->all = options->all;
    if (options->all && !runtime->ops->list_objects)
        return hw_fail(HW_ERROR_UNSUPPORTED,
                       "garbage cannot be counted: a %s heap can only be read by following pointers",
                       runtime->ops->title);
    if (options->all)
        HW_TRY(runtime->ops->list_objects(runtime, &target->given_roots));
    for (size_t i = 0; i < options->root_count; i++)
        HW_TRY(add_given_root(target, options->roots[i]));
    /* These are edges, whatever the roots are. */
    HW_EACH(root, &runtime->roots) {
        if (root->holder && root->strength == HW_STRONG)
            HW_TRY(HW_APPEND(&target->given_roots, *root));
    }
    return NULL;
}

static hw_error *mark(hw_target *target, const hw_options *options) {
    hw_marks_release(&target->marks);
    hw_heap_release(&target->heap);
    HW_TRY(hw_heap_open(target->runtime, &target->work, &target->heap));
    if (!options->all && !options->root_count)
        return hw_mark(&target->heap, &target->runtime->roots, &target->marks);
    HW_TRY(list_given_roots(target, options));
    return hw_mark(&target->heap, &target->given_roots, &target->marks);
}

hw_error *hw_target_trace(hw_target *target, const hw_options *options) {
    hw_runtime *runtime = target->runtime;
    HW_TRY(hw_begin_step(&target->work, "tracing"));
    HW_TRY(runtime->ops->open(runtime));
    if (!runtime->heap.count)
        return NULL;
    HW_TRY(mark(target, options));
    /* The very start and end of a collection can look like any other instant. */
    if (target->marks.faults && runtime->ops->canonical && !runtime->forwards) {
        runtime->forwards = true;
        HW_TRY(mark(target, options));
    }
    if (!target->marks.faults)
        return NULL;
    runtime->transient = true;
    return hw_runtime_lacks(runtime,
                            hw_arena_format(&runtime->arena,
                                            "%" PRIu64 " objects could not be read, the first at 0x%" PRIx64
                                            ". What only they hold is missing.",
                                            target->marks.faults, target->marks.first_fault));
}

hw_error *hw_target_traced(const hw_target *target) {
    if (target->marks.heap)
        return NULL;
    if (target->runtime->untraceable)
        return hw_fail(HW_ERROR_UNSUPPORTED, "%s", target->runtime->untraceable);
    return hw_fail(HW_ERROR_UNSUPPORTED, "%s has no heap that can be traced", target->image.program);
}

hw_error *hw_target_has_values(const hw_target *target) {
    return target->runtime->needs.values
               ? NULL
               : hw_fail(HW_ERROR_USAGE, "the target was not opened with its values");
}

hw_error *hw_target_has_stacks(const hw_target *target) {
    const hw_runtime_ops *ops = target->runtime->ops;
    return ops->stacks
               ? NULL
               : hw_fail(HW_ERROR_UNSUPPORTED, "the stacks of a %s program cannot be read", ops->title);
}

hw_error *hw_target_tree(hw_target *target, hw_tree_kind kind, hw_tree **out) {
    hw_tree *tree = *out = &target->trees[kind];
    if (tree->marks)
        return NULL;
    HW_TRY(hw_target_traced(target));
    HW_TRY(hw_begin_step(&target->work, kind == HW_DOMINATORS ? "finding what holds what" : "finding paths"));
    hw_error *error = hw_tree_build(&target->marks, kind, tree);
    if (error)
        hw_tree_release(tree);
    return error;
}

hw_error *hw_target_prepare_trees(hw_target *target) {
    hw_tree *dominators = &target->trees[HW_DOMINATORS], *shortest = &target->trees[HW_SHORTEST_PATHS];
    if (!target->marks.heap || dominators->marks || shortest->marks)
        return NULL;
    HW_TRY(hw_begin_step(&target->work, "finding what holds what"));
    hw_error *error = hw_tree_build_both(&target->marks, dominators, shortest);
    if (error) {
        hw_tree_release(dominators);
        hw_tree_release(shortest);
    }
    return error;
}

const hw_type_names *hw_target_names(hw_target *target, uint32_t type) {
    hw_type_names *names = &target->names[type];
    if (!names->name)
        target->runtime->ops->name_type(target->runtime, &hw_target_type(target, type)->type, &target->arena,
                                        names);
    return names;
}

const char *hw_target_root_kind(const hw_target *target, uint32_t index) {
    if (index == HW_MANY_ROOTS)
        return "shared";
    hw_root_kind kind = target->marks.roots.at[index].kind;
    return kind == HW_ROOT_GIVEN ? "given" : target->runtime->ops->root_kinds[kind];
}

hw_root_name hw_target_root_name(hw_target *target, uint32_t index, hw_arena *arena) {
    const char *kind = hw_target_root_kind(target, index);
    if (index == HW_MANY_ROOTS)
        return (hw_root_name){kind, "shared by several roots"};
    const hw_root *root = &target->marks.roots.at[index];
    if (root->kind == HW_ROOT_GIVEN)
        return (hw_root_name){
            kind, hw_arena_format(arena, "%s 0x%" PRIx64, target->all ? "object" : "root", root->address)};
    return (hw_root_name){kind, target->runtime->ops->name_root(target->runtime, root, arena)};
}
