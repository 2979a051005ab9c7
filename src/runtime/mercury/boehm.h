/* The Boehm collector's heap: blocks of equal cells, listed in an index with one node for each 4 MiB. */
#ifndef HW_RUNTIME_MERCURY_BOEHM_H
#define HW_RUNTIME_MERCURY_BOEHM_H

#include "base/map.h"
#include "runtime/ledger.h"

enum { BOEHM_BLOCK = 4096, BOEHM_GRANULE_SHIFT = 4 };

typedef enum boehm_kind {
    BOEHM_POINTER_FREE,
    BOEHM_NORMAL,
    BOEHM_UNCOLLECTABLE,
    BOEHM_STACK,
    BOEHM_FREE
} boehm_kind;

typedef struct boehm_block {
    hw_range range;
    uint64_t cell_size;
    boehm_kind kind;
    bool is_root; /* uncollectable, and may hold pointers */
} boehm_block;

typedef struct boehm_heap {
    uint64_t node;                /* any one of the index's */
    const hw_module *module;      /* that holds the collector's own variables */
    HW_ARRAY(boehm_block) blocks; /* sorted */
    hw_map first_pages;           /* by node, into `pages` */
    hw_u32s pages;                /* one more than the number of the block that starts there, or 0 */
} boehm_heap;

/* Leaves `node` 0 if no module has a heap whose layout can be confirmed. */
hw_error *hw_boehm_find(const hw_image *image, const hw_module *likely, boehm_heap *heap);

/* Appends, in order, the parts of the collector's module that it does not scan itself: its own tables,
 * which lead to free cells. Appends nothing if they cannot be found. */
hw_error *hw_boehm_exclusions(const hw_image *image, const boehm_heap *heap, hw_ranges *excluded);

hw_error *hw_boehm_plan(const hw_image *image, const boehm_heap *heap, hw_plan *plan);

/* Reads the blocks. `whole` says that none was damaged or missing. */
hw_error *hw_boehm_open(const hw_image *image, boehm_heap *heap, bool *whole);

/* Says that the block around `address` holds a stack. */
void hw_boehm_claim_stack(boehm_heap *heap, uint64_t address);

hw_error *hw_boehm_list_spaces(const hw_image *image, const boehm_heap *heap, hw_spaces *spaces);
hw_error *hw_boehm_parcels(const boehm_heap *heap, hw_parcels *parcels);

/* The block of the cell that starts at `address`; NULL if none does. */
const boehm_block *hw_boehm_cell(const boehm_heap *heap, uint64_t address);

/* A dense number for each cell, below the second function's. */
uint64_t hw_boehm_number(const boehm_heap *heap, uint64_t cell);
static inline uint64_t hw_boehm_numbers(const boehm_heap *heap) {
    return heap->pages.count * (BOEHM_BLOCK >> BOEHM_GRANULE_SHIFT);
}

void hw_boehm_release(boehm_heap *heap);

#endif
