/* Sorting in linear time, for indexes that are built while the user waits. */
#ifndef HW_BASE_SORT_H
#define HW_BASE_SORT_H

#include "base/array.h"

typedef struct hw_pair {
    uint64_t key, value;
} hw_pair;
typedef HW_ARRAY(hw_pair) hw_pairs;

/* By key. Pairs with equal keys keep their order. */
hw_error *hw_sort_pairs(hw_pairs *pairs);

#endif
