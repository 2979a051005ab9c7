/* The tracer and the trees, against the definitions themselves, on seeded random graphs. */
#include "support/toy.h"
#include "support/unit.h"

#define UNREACHED UINT32_MAX

/* Breadth-first distances from the roots, without going through `removed`. */
static uint32_t *distances_without(const toy *heap, uint32_t removed) {
    uint32_t *distance = test_malloc(heap->count * sizeof *distance),
             *queue = test_malloc(heap->count * sizeof *queue);
    memset(distance, 0xff, heap->count * sizeof *distance);
    uint32_t queued = 0;
    /* The first turn is the roots'. */
    for (uint32_t turn = 0; turn <= queued; turn++) {
        uint32_t from = turn ? queue[turn - 1] : 0, degree = turn ? heap->degrees[from] : 0;
        for (uint32_t edge = 0; edge < degree + heap->runtime.roots.count; edge++) {
            const hw_root *root = edge < degree ? NULL : &heap->runtime.roots.at[edge - degree];
            if (root && root->holder != (turn ? heap->addresses[from] : 0))
                continue;
            uint32_t to = root ? (uint32_t)root->detail : toy_follow(heap, from, edge);
            if (to < heap->count && to != removed && distance[to] == UNREACHED) {
                distance[to] = turn ? distance[from] + 1 : 0;
                queue[queued++] = to;
            }
        }
    }
    test_free(queue);
    return distance;
}

/* Nearby targets make chains and trees; far ones make sharing and cycles. */
static toy *random_heap(uint64_t seed, uint32_t count, bool headerless) {
    uint32_t *degrees = test_calloc(count, sizeof *degrees), most = 2 + random_below(&seed, 4);
    for (uint32_t object = 0; object < count; object++)
        degrees[object] = random_below(&seed, 50) ? 1 + random_below(&seed, most) : random_below(&seed, 80);
    toy *heap = toy_create(degrees, count, headerless, 1 + random_below(&seed, 4));
    uint32_t far = random_below(&seed, 60), empty = random_below(&seed, 50), fresh = 1;
    for (uint32_t object = 0; object < count; object++)
        for (uint32_t slot = 0; slot < degrees[object]; slot++)
            if (random_below(&seed, 100) < far)
                toy_point(heap, object, slot, random_below(&seed, count));
            else if ((fresh <= object + 1 || random_below(&seed, 100) >= empty) && fresh < count)
                toy_point(heap, object, slot, fresh++);
    toy_add_root(heap, 0, count, HW_STRONG);
    for (uint32_t roots = random_below(&seed, 8); roots; roots--)
        toy_add_root(heap, random_below(&seed, count),
                     random_below(&seed, 3) ? random_below(&seed, count) : count, HW_STRONG);
    test_free(degrees);
    toy_mark(heap);
    return heap;
}

static void assert_marks(const toy *heap, const uint32_t *distance) {
    hw_amount expected = {0};
    for (uint32_t object = 0; object < heap->count; object++) {
        assert_int_equal(toy_is_marked(heap, object), distance[object] != UNREACHED);
        if (distance[object] != UNREACHED)
            hw_amount_add(&expected, (hw_amount){1, toy_size(heap, object)});
    }
    assert_int_equal(heap->marks.total.objects, expected.objects);
    assert_int_equal(heap->marks.total.bytes, expected.bytes);
    assert_int_equal(heap->marks.faults, 0);
}

/* An object dominates exactly those that cannot be reached without it. */
static void assert_dominates(const toy *heap, const hw_tree *tree, uint32_t dominator) {
    uint32_t *distance = distances_without(heap, dominator), number = toy_number(heap, tree, dominator);
    enum { UNKNOWN, OUTSIDE, BELOW } *side = test_calloc(tree->count, sizeof *side);
    side[number] = BELOW;
    for (uint32_t object = 0; object < heap->count; object++) {
        if (!toy_is_marked(heap, object))
            continue;
        uint32_t first = toy_number(heap, tree, object), last = first;
        while (!(last & HW_ROOTED) && !side[last])
            last = tree->parents[last];
        bool is_below = !(last & HW_ROOTED) && side[last] == BELOW;
        for (; first != last; first = tree->parents[first])
            side[first] = is_below ? BELOW : OUTSIDE;
        assert_int_equal(is_below, distance[object] == UNREACHED);
    }
    test_free(side);
    test_free(distance);
}

static void assert_shortest(const toy *heap, hw_tree tree, const uint32_t *distance) {
    for (uint32_t object = 0; object < heap->count; object++) {
        if (!toy_is_marked(heap, object))
            continue;
        uint32_t parent = tree.parents[toy_number(heap, &tree, object)];
        assert_int_not_equal(parent, HW_MANY_ROOTS);
        size_t above = parent & HW_ROOTED
                           ? 0
                           : hw_count_below(heap->addresses, heap->count, 8, hw_tree_address(&tree, parent));
        assert_int_equal(distance[object], parent & HW_ROOTED ? 0 : distance[above] + 1);
    }
}

static void check_random_heap(uint64_t seed, uint32_t count, bool headerless, uint32_t dominators) {
    toy *heap = random_heap(seed, count, headerless);
    uint32_t *distance = distances_without(heap, count);
    assert_marks(heap, distance);
    hw_tree tree, shortest;
    if (seed % 2) {
        assert_succeeds(hw_tree_build_both(&heap->marks, &tree, &shortest));
    } else {
        assert_succeeds(hw_tree_build(&heap->marks, HW_SHORTEST_PATHS, &shortest));
        assert_succeeds(hw_tree_build(&heap->marks, HW_DOMINATORS, &tree));
    }
    assert_shortest(heap, shortest, distance);
    hw_tree_release(&shortest);
    for (uint32_t i = 0; i < dominators; i++) {
        /* Early objects dominate the most. */
        uint32_t object = dominators == count || i % 2 ? i : random_below(&seed, count);
        if (toy_is_marked(heap, object))
            assert_dominates(heap, &tree, object);
    }
    hw_tree_release(&tree);
    test_free(distance);
    toy_destroy(heap);
}

static void small_graphs_agree_with_the_definitions(void **state) {
    (void)state;
    for (uint32_t seed = 0; seed < 600; seed++)
        check_random_heap(seed, 2 + seed % 150, false, 2 + seed % 150);
}

static void objects_without_headers_fit_the_seam(void **state) {
    (void)state;
    for (uint32_t seed = 0; seed < 100; seed++)
        check_random_heap(seed, 2 + seed, true, 2 + seed);
}

static void large_graphs_agree_on_many_threads(void **state) {
    (void)state;
    for (uint32_t seed = 0; seed < 4; seed++)
        check_random_heap(seed, 150000, seed == 3, 6);
}

static toy *chains(uint32_t count, uint32_t length) {
    uint32_t *degrees = test_calloc(count, sizeof *degrees);
    for (uint32_t object = 0; object < count; object++)
        degrees[object] = 2;
    toy *heap = toy_create(degrees, count, false, 2);
    for (uint32_t object = 0; object < count; object++)
        if ((object + 1) % length)
            toy_point(heap, object, 1, object + 1);
    test_free(degrees);
    return heap;
}

/* Walking up the tree for each element would take minutes here. */
static void two_lists_of_the_same_elements_dominate_none(void **state) {
    (void)state;
    const uint32_t length = 400000;
    toy *heap = chains(3 * length, length);
    for (uint32_t cell = 0; cell < 2 * length; cell++)
        toy_point(heap, cell, 0, 2 * length + cell % length);
    toy_add_root(heap, 0, heap->count, HW_STRONG);
    toy_add_root(heap, length, heap->count, HW_STRONG);
    toy_mark(heap);
    hw_tree tree;
    assert_succeeds(hw_tree_build(&heap->marks, HW_DOMINATORS, &tree));
    for (uint32_t object = 1; object < heap->count; object++)
        if (object != length)
            assert_int_equal(tree.parents[object], object < 2 * length ? object - 1 : HW_MANY_ROOTS);
    hw_tree_release(&tree);
    toy_destroy(heap);
}

static void a_guess_that_meets_nonsense_is_undone(void **state) {
    (void)state;
    const uint32_t length = 100000;
    toy *heap = chains(3 * length, length);
    toy_damage(heap, 2 * length - 1);
    toy_point(heap, length, 0, 2 * length + 5);
    toy_add_root(heap, 0, heap->count, HW_STRONG);
    toy_add_root(heap, length, 0, HW_GUESS);
    toy_add_root(heap, 2 * length, 0, HW_GUESS);
    toy_mark(heap);
    for (uint32_t object = 0; object < heap->count; object++)
        assert_int_equal(toy_is_marked(heap, object), object / length != 1);
    assert_int_equal(heap->marks.total.objects, 2 * length);
    assert_int_equal(heap->marks.guessed.objects, length);
    assert_int_equal(heap->marks.faults, 0);
    toy_destroy(heap);
}

/* The guess leaves every live object looking shared. */
static void an_undone_guess_changes_no_dominator(void **state) {
    (void)state;
    const uint32_t length = 10000;
    toy *heap = chains(2 * length, length);
    for (uint32_t cell = 0; cell < length; cell++)
        toy_point(heap, length + cell, 0, cell);
    toy_damage(heap, 2 * length - 1);
    toy_add_root(heap, 0, heap->count, HW_STRONG);
    toy_add_root(heap, length, 0, HW_GUESS);
    toy_mark(heap);
    hw_tree tree;
    assert_succeeds(hw_tree_build(&heap->marks, HW_DOMINATORS, &tree));
    assert_int_equal(tree.count, length);
    for (uint32_t object = 1; object < length; object++)
        assert_int_equal(tree.parents[object], object - 1);
    hw_tree_release(&tree);
    toy_destroy(heap);
}

static void a_guess_that_meets_a_lock_is_kept_as_a_fault(void **state) {
    (void)state;
    toy *heap = chains(20, 10);
    toy_lock(heap, 17);
    toy_add_root(heap, 0, heap->count, HW_STRONG);
    toy_add_root(heap, 10, 0, HW_GUESS);
    toy_mark(heap);
    assert_int_equal(heap->marks.guessed.objects, 7);
    assert_int_equal(heap->marks.faults, 1);
    toy_destroy(heap);
}

/* As when a thread has just finished, and its registers still lead to it. */
static void a_guess_that_alone_keeps_its_holder_is_a_root(void **state) {
    (void)state;
    toy *heap = chains(10, 10);
    toy_add_root(heap, 2, 5, HW_GUESS);
    toy_mark(heap);
    assert_int_equal(heap->marks.links.count, 0);
    hw_tree tree;
    assert_succeeds(hw_tree_build(&heap->marks, HW_DOMINATORS, &tree));
    assert_int_equal(tree.count, 8);
    assert_int_equal(tree.parents[toy_number(heap, &tree, 2)], HW_ROOTED);
    hw_tree_release(&tree);
    toy_destroy(heap);
}

static void nonsense_behind_a_strong_root_is_a_fault(void **state) {
    (void)state;
    toy *heap = chains(10, 10);
    toy_damage(heap, 7);
    toy_add_root(heap, 0, heap->count, HW_STRONG);
    toy_add_root(heap, 9, 7, HW_STRONG);
    toy_mark(heap);
    assert_int_equal(heap->marks.faults, 1);
    assert_int_equal(heap->marks.first_fault, heap->addresses[7]);
    hw_tree tree;
    assert_succeeds(hw_tree_build(&heap->marks, HW_DOMINATORS, &tree));
    assert_int_equal(tree.count, 8);
    assert_true(tree.parents[toy_number(heap, &tree, 9)] & HW_ROOTED);
    hw_tree_release(&tree);
    toy_destroy(heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_graphs_agree_with_the_definitions),
        cmocka_unit_test(objects_without_headers_fit_the_seam),
        cmocka_unit_test(large_graphs_agree_on_many_threads),
        cmocka_unit_test(two_lists_of_the_same_elements_dominate_none),
        cmocka_unit_test(a_guess_that_meets_nonsense_is_undone),
        cmocka_unit_test(an_undone_guess_changes_no_dominator),
        cmocka_unit_test(a_guess_that_meets_a_lock_is_kept_as_a_fault),
        cmocka_unit_test(a_guess_that_alone_keeps_its_holder_is_a_root),
        cmocka_unit_test(nonsense_behind_a_strong_root_is_a_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
