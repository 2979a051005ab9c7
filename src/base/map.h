/* A hash table from one word to another. All zeros is an empty one. */
#ifndef HW_BASE_MAP_H
#define HW_BASE_MAP_H

#include "base/bytes.h"
#include "base/cleanup.h"
#include "base/error.h"

typedef struct hw_map_entry {
    uint64_t key;
    uint64_t successor; /* of the value, so that 0 marks a free entry */
} hw_map_entry;

typedef struct hw_map {
    hw_map_entry *entries;
    size_t count, capacity;
} hw_map;

#define HW_SCOPED_MAP HW_SCOPED_MEMORY

HW_INLINE uint64_t hw_hash(uint64_t key) {
    __uint128_t product = (__uint128_t)key * 0x9e3779b97f4a7c15;
    return (uint64_t)(product >> 64) ^ (uint64_t)product >> 32;
}

HW_INLINE hw_map_entry *hw_map_probe(const hw_map *map, uint64_t key) {
    for (size_t at = hw_hash(key);; at++) {
        hw_map_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (entry->key == key || !entry->successor)
            return entry;
    }
}

/* `value` may be NULL. */
HW_INLINE bool hw_map_get(const hw_map *map, uint64_t key, uint64_t *value) {
    uint64_t successor = map->count ? hw_map_probe(map, key)->successor : 0;
    if (successor && value)
        *value = successor - 1;
    return successor;
}

/* Any value but UINT64_MAX. */
hw_error *hw_map_put(hw_map *map, uint64_t key, uint64_t value);
void hw_map_clear(hw_map *map);

#endif
