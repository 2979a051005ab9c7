#include "base/array.h"

#include "base/bytes.h"
#include "base/headroom.h"

bool hw_array_grow(void *elements, size_t *capacity, size_t wanted, size_t element_size) {
    size_t grown = hw_max(hw_max(wanted, 16), *capacity + *capacity / 2);
    size_t bytes;
    if (__builtin_mul_overflow(grown, element_size, &bytes) ||
        !hw_headroom_allows(bytes - *capacity * element_size))
        return false;
    void *memory;
    memcpy(&memory, elements, sizeof memory);
    memory = realloc(memory, bytes);
    if (!memory)
        return false;
    memcpy(elements, &memory, sizeof memory);
    *capacity = grown;
    return true;
}

int hw_compare_u32s(const void *a, const void *b) { return hw_compare(hw_load32(a), hw_load32(b)); }

int hw_compare_keys(const void *a, const void *b) { return hw_compare(hw_load64(a), hw_load64(b)); }

size_t hw_count_below(const void *elements, size_t count, size_t element_size, uint64_t key) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (hw_load64((const char *)elements + middle * element_size) < key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
