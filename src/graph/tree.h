/* Reachable objects, numbered in address order, each with one parent.
 *
 * Most objects have one pointer to them, and its source is their parent in any tree. One sweep finds
 * those. Only the shared objects, and the forks on the ways to them, go to a graph algorithm. */
#ifndef HW_GRAPH_TREE_H
#define HW_GRAPH_TREE_H

#include "graph/visit.h"

typedef enum hw_tree_kind { HW_DOMINATORS, HW_SHORTEST_PATHS, HW_TREE_KINDS } hw_tree_kind;

/* No object, and no index of any other kind. */
#define HW_NONE UINT32_MAX

/* A parent is an object's number, or this bit and an index into the marks' roots. */
#define HW_ROOTED 0x80000000U
/* The parent of an object that no one root dominates. */
#define HW_MANY_ROOTS UINT32_MAX

/* A label is a type's id, and which of its parent's pointers leads to the object. */
enum { HW_LAST_SLOT = 252, HW_SPARE_SLOT, HW_IRREGULAR_SLOT, HW_UNKNOWN_SLOT };
static inline uint32_t hw_label_type(uint32_t label) { return label >> 8; }
static inline uint8_t hw_label_slot(uint32_t label) { return (uint8_t)label; }

typedef struct hw_tree {
    const hw_marks *marks;
    uint32_t count;
    uint32_t *parents, *labels;
    uint32_t *before; /* the objects ahead of each word of the mark bitmap */
    hw_region storage;
} hw_tree;

/* Release the tree whether or not this fails. */
hw_error *hw_tree_build(hw_marks *marks, hw_tree_kind kind, hw_tree *tree);
/* Both kinds from one sweep. Release both whether or not this fails. */
hw_error *hw_tree_build_both(hw_marks *marks, hw_tree *dominators, hw_tree *shortest);
void hw_tree_release(hw_tree *tree);

static inline uint32_t hw_tree_number(const hw_tree *tree, uint64_t place) {
    return hw_bit_rank(tree->marks->marked, tree->before, place);
}

/* HW_NONE unless a reachable object starts at the place. */
static inline uint32_t hw_tree_object(const hw_tree *tree, uint64_t place) {
    return hw_is_live(tree->marks, place) ? hw_tree_number(tree, place) : HW_NONE;
}

/* The same for a pointer, whose tags are ignored. */
static inline uint32_t hw_tree_pointee(const hw_tree *tree, uint64_t pointer) {
    return hw_tree_object(tree, hw_heap_place(tree->marks->heap, pointer));
}

static inline uint64_t hw_tree_place(const hw_tree *tree, uint32_t number) {
    return hw_bit_select(tree->marks->marked, tree->before, hw_heap_words(tree->marks), number);
}

static inline uint64_t hw_tree_address(const hw_tree *tree, uint32_t number) {
    return hw_heap_address(tree->marks->heap, hw_tree_place(tree, number));
}

static inline size_t hw_tree_chunks(const hw_tree *tree) { return hw_chunk_count(tree->marks); }

/* The places of a chunk's objects, and the number of the first. */
static inline hw_bit_cursor hw_tree_chunk(const hw_tree *tree, size_t chunk, uint32_t *first) {
    hw_bit_cursor places = hw_chunk_places(tree->marks, chunk);
    *first = places.next_word < hw_heap_words(tree->marks) ? tree->before[places.next_word] : tree->count;
    return places;
}

#endif
