#include "graph/tree.h"

#include "graph/sweep.h"

#include <inttypes.h>

static void release_sweep(hw_sweep *sweep) {
    free(sweep->edges);
    hw_region_release(&sweep->edge_storage);
}

/* Where several roots hold one object, the first names it. */
static void attach_roots(hw_marks *marks, hw_sweep *sweep) {
    for (uint32_t index = 0; index < marks->roots.count; index++) {
        uint64_t place = hw_heap_place(marks->heap, marks->roots.at[index].address);
        uint32_t number = hw_tree_object(sweep->tree, place);
        if (number == HW_NONE || hw_bit(sweep->rooted, number))
            continue;
        hw_bit_set(marks->shared, place);
        hw_bit_set(sweep->rooted, number);
        sweep->tree->parents[number] = HW_ROOTED | index;
    }
}

static hw_error *allocate(hw_marks *marks, hw_tree *tree) {
    uint64_t count = marks->total.objects, words = hw_heap_words(marks);
    *tree = (hw_tree){.marks = marks, .count = (uint32_t)count};
    if (count >= HW_ROOTED - 1 || marks->roots.count >= HW_ROOTED - 1)
        return hw_fail(HW_ERROR_RESOURCES,
                       "%" PRIu64 " objects are past the limit of 2^31 for all but a census", count);
    HW_TRY(hw_region_allocate(marks->heap->work, (2 * count + words) * sizeof(uint32_t), &tree->storage));
    tree->parents = tree->storage.bytes;
    tree->labels = tree->parents + count;
    tree->before = tree->labels + count;
    hw_bits_index(marks->marked, words, tree->before);
    return NULL;
}

/* With a `shortest` besides, `kind` is HW_DOMINATORS. */
static hw_error *build(hw_marks *marks, hw_tree_kind kind, hw_tree *tree, hw_tree *shortest) {
    HW_TRY(allocate(marks, tree));
    uint64_t count = tree->count;

    HW_SCOPED_REGION hw_region bitmaps = {0};
    HW_TRY(hw_region_allocate(marks->heap->work, 3 * hw_bit_words(count) * sizeof(uint64_t), &bitmaps));
    HW_SCOPED(release_sweep) hw_sweep sweep = {.tree = tree, .rooted = bitmaps.bytes};
    sweep.shared = sweep.rooted + hw_bit_words(count);
    sweep.nodes = sweep.shared + hw_bit_words(count);
    sweep.edges = calloc(hw_tree_chunks(tree), sizeof *sweep.edges);
    if (!sweep.edges)
        return HW_NO_MEMORY;
    attach_roots(marks, &sweep);
    HW_TRY(hw_sweep_objects(&sweep));
    if (kind == HW_SHORTEST_PATHS)
        return hw_solve_skeleton(&sweep, NULL, tree->parents);
    if (shortest) {
        HW_TRY(allocate(marks, shortest));
        memcpy(shortest->parents, tree->parents, 2 * count * sizeof(uint32_t)); /* with the labels */
    }
    return hw_solve_skeleton(&sweep, tree->parents, shortest ? shortest->parents : NULL);
}

hw_error *hw_tree_build(hw_marks *marks, hw_tree_kind kind, hw_tree *tree) {
    return build(marks, kind, tree, NULL);
}

hw_error *hw_tree_build_both(hw_marks *marks, hw_tree *dominators, hw_tree *shortest) {
    *shortest = (hw_tree){0};
    return build(marks, HW_DOMINATORS, dominators, shortest);
}

void hw_tree_release(hw_tree *tree) {
    hw_region_release(&tree->storage);
    *tree = (hw_tree){0};
}
