#include "base/map.h"

#include "base/headroom.h"

static hw_error *grow(hw_map *map) {
    hw_map grown = {.count = map->count, .capacity = hw_max(64, map->capacity * 2)};
    if (hw_headroom_allows(grown.capacity * sizeof *grown.entries))
        grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return HW_NO_MEMORY;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].successor)
            *hw_map_probe(&grown, map->entries[i].key) = map->entries[i];
    free(map->entries);
    *map = grown;
    return NULL;
}

hw_error *hw_map_put(hw_map *map, uint64_t key, uint64_t value) {
    if (map->count * 2 >= map->capacity)
        HW_TRY(grow(map));
    hw_map_entry *entry = hw_map_probe(map, key);
    map->count += !entry->successor;
    *entry = (hw_map_entry){key, value + 1};
    return NULL;
}

void hw_map_clear(hw_map *map) {
    free(map->entries);
    *map = (hw_map){0};
}
