/* Flat, growing arrays. All zeros is an empty one. */
#ifndef HW_BASE_ARRAY_H
#define HW_BASE_ARRAY_H

#include "base/cleanup.h"
#include "base/error.h"

#define HW_ARRAY(type)                                                                                       \
    struct {                                                                                                 \
        type *at;                                                                                            \
        size_t count, capacity;                                                                              \
    }

typedef HW_ARRAY(uint64_t) hw_u64s;
typedef HW_ARRAY(uint32_t) hw_u32s;

/* The elements are the first member, so the guard for plain memory fits. */
#define HW_SCOPED_ARRAY HW_SCOPED_MEMORY

bool hw_array_grow(void *elements, size_t *capacity, size_t wanted, size_t element_size);

/* Makes room for `more` elements. False if memory has run out. */
#define HW_RESERVE(array, more)                                                                              \
    (((array)->at && (array)->count + (more) <= (array)->capacity) ||                                        \
     hw_array_grow(&(array)->at, &(array)->capacity, (array)->count + (more),                                \
                   sizeof(__typeof__(*(array)->at))))

/* Appends one element, and gives an error or NULL. */
#define HW_APPEND(array, ...)                                                                                \
    (HW_RESERVE(array, 1)                                                                                    \
         ? ((array)->at[(array)->count] = (__VA_ARGS__), (array)->count++, (hw_error *)NULL)                 \
         : HW_NO_MEMORY)

#define HW_SORT(array, compare)                                                                              \
    ((array)->count ? qsort((array)->at, (array)->count, sizeof(__typeof__(*(array)->at)), compare) : (void)0)

#define HW_EACH(element, array)                                                                              \
    for (__typeof__(*(array)->at) *(element) = (array)->at;                                                  \
         (element) && (element) < (array)->at + (array)->count; (element)++)

int hw_compare_u32s(const void *a, const void *b);

/* For elements that begin with a uint64_t key. */
int hw_compare_keys(const void *a, const void *b);

/* The number of leading elements, sorted by such a key, whose key is below `key`. */
size_t hw_count_below(const void *elements, size_t count, size_t element_size, uint64_t key);
#define HW_COUNT_BELOW(array, key) hw_count_below((array)->at, (array)->count, sizeof *(array)->at, key)

#endif
