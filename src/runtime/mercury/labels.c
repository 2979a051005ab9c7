#include "runtime/mercury/mercury.h"

#include "image/symbols.h"
#include "runtime/mercury/data.h"

#include <ctype.h>

enum { BUCKETS = 65536, MAX_LABELS = 1 << 23, NODE_NEXT = 16, LABEL_LAYOUT = 8 };

/* Each bucket is a ring whose first node holds nothing. */
static hw_error *read_table(mercury_runtime *mercury, const uint8_t *buckets) {
    for (uint64_t i = 0, steps = 0; i < BUCKETS; i++) {
        uint64_t ring = hw_load64(buckets + i * MR_WORD);
        for (uint64_t node = ring; ring && (node = mercury_word(mercury, node + NODE_NEXT)) && node != ring &&
                                   steps++ < MAX_LABELS;) {
            uint64_t label = mercury_word(mercury, node);
            mercury_pair pair = {mercury_word(mercury, label), mercury_word(mercury, label + LABEL_LAYOUT)};
            if (pair.layout && pair.address / MR_WORD % BUCKETS == i)
                HW_TRY(HW_APPEND(&mercury->labels.table, pair));
        }
    }
    HW_SORT(&mercury->labels.table, hw_compare_keys);
    return NULL;
}

hw_error *hw_mercury_open_labels(mercury_runtime *mercury) {
    const hw_image *image = mercury->base.image;
    mercury->labels.objects = HW_NEW(&mercury->base.arena, mercury_object, image->modules.count);
    if (!mercury->labels.objects)
        return HW_NO_MEMORY;
    MERCURY_SCOPED_DATA mercury_data data = {0};
    HW_TRY(hw_mercury_read_data(image, mercury->runtime_module, &data));
    /* The table is a size, its buckets and three functions. */
    for (const uint64_t *at = data.words; at + 5 <= data.words + data.count; at++) {
        const uint8_t *buckets = at[0] == BUCKETS ? hw_image_at(image, at[1], BUCKETS * MR_WORD) : NULL;
        if (buckets && mercury_is_code(image, at[2]) && mercury_is_code(image, at[3]) &&
            mercury_is_code(image, at[4]))
            return read_table(mercury, buckets);
    }
    return NULL;
}

static mercury_object *object_of(mercury_runtime *mercury, const hw_module *module) {
    return &mercury->labels.objects[module - mercury->base.image->modules.at];
}

const mercury_pairs *hw_mercury_entries(mercury_runtime *mercury, const hw_module *module) {
    mercury_object *object = object_of(mercury, module);
    if (!object->has_entries)
        mercury_check(mercury, hw_mercury_list_procedures(mercury, module, &object->entries));
    object->has_entries = true;
    return &object->entries;
}

/* The last pair from `lowest` to `highest`, or zeros. */
static mercury_pair last_within(const mercury_pairs *pairs, uint64_t lowest, uint64_t highest) {
    size_t after = HW_COUNT_BELOW(pairs, highest + 1);
    return after && pairs->at[after - 1].address >= lowest ? pairs->at[after - 1] : (mercury_pair){0};
}

static mercury_pair last_label(mercury_runtime *mercury, const hw_module *module, uint64_t lowest,
                               uint64_t highest) {
    mercury_pair pair = last_within(&mercury->labels.table, lowest, highest);
    if (!pair.layout && hw_segment_at(mercury->base.image, highest))
        mercury_check(mercury, hw_mercury_last_registered(mercury, &object_of(mercury, module)->registrations,
                                                          (hw_range){lowest, highest + 1}, &pair));
    return pair;
}

static mercury_site site_of_label(mercury_runtime *mercury, uint64_t label) {
    return (mercury_site){hw_mercury_procedure(mercury, mercury_word(mercury, label + MR_LABEL_PROCEDURE)),
                          label};
}

static mercury_site site_of_entry(mercury_runtime *mercury, mercury_pair entry) {
    return (mercury_site){entry.layout ? hw_mercury_procedure(mercury, entry.layout) : NULL, 0};
}

/* Where each label is a function, it is named after its procedure: NAME_i12. */
static mercury_site site_by_symbol(mercury_runtime *mercury, const hw_module *module, uint64_t address) {
    hw_symbol symbol;
    char name[1024];
    if (!hw_symbol_at(mercury->base.image, address, &symbol))
        return (mercury_site){0};
    size_t length = strlen(symbol.name);
    while (length && isdigit((unsigned char)symbol.name[length - 1]))
        length--;
    if (length > 2 && length < sizeof name && !strncmp(symbol.name + length - 2, "_i", 2)) {
        snprintf(name, sizeof name, "%.*s", (int)length - 2, symbol.name);
        if (!hw_symbol_named(mercury->base.image, name, &symbol))
            return (mercury_site){0};
    }
    return site_of_entry(mercury,
                         last_within(hw_mercury_entries(mercury, module), symbol.address, symbol.address));
}

static bool knows_labels(const mercury_runtime *mercury, uint64_t address) {
    return mercury->labels.table.count || hw_segment_at(mercury->base.image, address);
}

static mercury_site find_near(mercury_runtime *mercury, uint64_t pc) {
    const hw_image *image = mercury->base.image;
    const hw_module *module = hw_module_at(image, pc);
    if (!module)
        return (mercury_site){0};
    if (!knows_labels(mercury, pc) && !mercury->labels.follow_entries)
        return site_by_symbol(mercury, module, pc);
    const mercury_pairs *entries = hw_mercury_entries(mercury, module);
    /* That spares decoding the C library. */
    if (!entries->count && !strstr(module->path, "/libmer_"))
        return (mercury_site){0};
    uint64_t start = hw_mercury_function_start(image, module, pc);
    mercury_pair entry = last_within(entries, start, pc);
    mercury_pair label = last_label(mercury, module, hw_max(start, entry.address), pc);
    return label.layout ? site_of_label(mercury, label.layout) : site_of_entry(mercury, entry);
}

static mercury_site find_at(mercury_runtime *mercury, uint64_t address) {
    const hw_image *image = mercury->base.image;
    const hw_module *module = hw_module_at(image, address);
    if (!module || !knows_labels(mercury, address))
        return find_near(mercury, address);
    uint64_t label = last_label(mercury, module, address, address).layout;
    return label ? site_of_label(mercury, label) : (mercury_site){0};
}

static mercury_site remembered(mercury_runtime *mercury, hw_map *sites, uint64_t address,
                               mercury_site (*find)(mercury_runtime *, uint64_t)) {
    uint64_t known;
    if (hw_map_get(sites, address, &known))
        return *(const mercury_site *)known;
    if (!mercury_is_code(mercury->base.image, address))
        return (mercury_site){0};
    mercury_site site = find(mercury, address);
    const mercury_site *kept = hw_arena_copy(&mercury->base.arena, &site, 1, sizeof site);
    if (kept)
        mercury_check(mercury, hw_map_put(sites, address, (uintptr_t)kept));
    return site;
}

mercury_site hw_mercury_site_at(mercury_runtime *mercury, uint64_t address) {
    return remembered(mercury, &mercury->labels.sites_at, address, find_at);
}

mercury_site hw_mercury_site_near(mercury_runtime *mercury, uint64_t pc) {
    return remembered(mercury, &mercury->labels.sites_near, pc, find_near);
}

void hw_mercury_release_labels(mercury_labels *labels, size_t module_count) {
    for (size_t i = 0; labels->objects && i < module_count; i++) {
        free(labels->objects[i].entries.at);
        free(labels->objects[i].registrations.loads.at);
    }
    free(labels->table.at);
    hw_map_clear(&labels->sites_at);
    hw_map_clear(&labels->sites_near);
}
