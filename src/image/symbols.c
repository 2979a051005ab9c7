#include "image/symbols.h"

#include "image/debug.h"
#include "image/lookups.h"
#include "image/module.h"

#include <elfutils/libdw.h>

typedef struct hw_symbols {
    hw_symbol_table map;
    HW_ARRAY(hw_module_lookups) modules; /* as in the image */
    hw_arena arena;
} hw_symbols;

static hw_symbols *symbols_of(hw_image *image) {
    if (!image->symbols)
        image->symbols = calloc(1, sizeof *image->symbols);
    hw_symbols *symbols = image->symbols;
    while (symbols && symbols->modules.count < image->modules.count)
        if (HW_APPEND(&symbols->modules, (hw_module_lookups){0}))
            symbols = NULL;
    image->arena.failed |= !symbols;
    if (symbols)
        symbols->map.out_of_memory = &image->arena.failed;
    return symbols;
}

static void release_lookups(hw_module_lookups *lookups) {
    hw_symbol_table_release(&lookups->symbols);
    dwarf_end(lookups->dwarf);
    HW_EACH(unit, &lookups->units) { free(unit->procedures.at); }
    free(lookups->units.at);
    free(lookups->unlisted.at);
    hw_map_clear(&lookups->unit_indexes);
}

void hw_symbols_destroy(hw_symbols *symbols) {
    if (!symbols)
        return;
    hw_symbol_table_release(&symbols->map);
    HW_EACH(module, &symbols->modules) { release_lookups(module); }
    free(symbols->modules.at);
    hw_arena_release(&symbols->arena);
    free(symbols);
}

hw_error *hw_symbols_load_map(hw_image *image, const char *path) {
    hw_symbols *symbols = symbols_of(image);
    if (!symbols)
        return HW_NO_MEMORY;
    hw_symbol_table_release(&symbols->map);
    return hw_symbol_table_from_map(&symbols->map, image->symbol_map, image->symbol_map_size, path,
                                    &symbols->arena);
}

hw_module_lookups *hw_lookups_of(hw_image *image, const hw_module *module) {
    return symbols_of(image) ? &image->symbols->modules.at[module - image->modules.at] : NULL;
}

static hw_symbol_table *table_of(hw_image *image, hw_module *module) {
    hw_module_lookups *lookups = &image->symbols->modules.at[module - image->modules.at];
    hw_symbol_table *table = &lookups->symbols;
    if (!lookups->has_read_symbols && !hw_symbol_table_from_elf(table, hw_module_elf(module), SHT_SYMTAB) &&
        !hw_symbol_table_from_elf(table, hw_module_debug_elf(image, module), SHT_SYMTAB))
        hw_symbol_table_from_elf(table, hw_module_elf(module), SHT_DYNSYM);
    lookups->has_read_symbols = true;
    table->out_of_memory = &module->out_of_memory;
    table->bias = module->bias;
    table->span = module->range;
    return table;
}

/* The table that the cursor is in: the map's, then a round of the modules for the executable, and another for
 * the libraries. NULL after the last. */
static hw_symbol_table *current_table(hw_image *image, hw_symbol_cursor *cursor) {
    if (!symbols_of(image))
        return NULL;
    if (!cursor->table)
        return &image->symbols->map;
    size_t count = image->modules.count;
    for (; cursor->table <= (cursor->skip_libraries ? count : 2 * count); cursor->table++) {
        hw_module *module = &image->modules.at[cursor->table - 1 - (cursor->table > count ? count : 0)];
        if (module->is_executable == (cursor->table <= count))
            return table_of(image, module);
    }
    return NULL;
}

bool hw_symbol_named(hw_image *image, const char *name, hw_symbol *symbol) {
    hw_symbol_cursor cursor = {0};
    for (hw_symbol_table *table; (table = current_table(image, &cursor)); cursor.table++)
        if (hw_symbol_table_named(table, name, symbol))
            return true;
    return false;
}

bool hw_symbol_at(hw_image *image, uint64_t address, hw_symbol *symbol) {
    if (!symbols_of(image))
        return false;
    hw_module *module = hw_module_at(image, address);
    return hw_symbol_table_at(&image->symbols->map, address, symbol) ||
           (module && hw_symbol_table_at(table_of(image, module), address, symbol));
}

bool hw_symbols_around(hw_image *image, uint64_t address, hw_symbol around[2]) {
    hw_module *module = hw_module_at(image, address);
    if (!module || !symbols_of(image))
        return false;
    return (hw_symbol_table_around(&image->symbols->map, address, around) &&
            hw_range_has(module->range, around[1].address)) ||
           hw_symbol_table_around(table_of(image, module), address, around);
}

bool hw_symbol_next(hw_image *image, hw_symbol_cursor *cursor, hw_symbol *symbol) {
    for (const hw_symbol_table *table; (table = current_table(image, cursor));
         cursor->table++, cursor->index = 0)
        while (cursor->index < table->count)
            if (hw_symbol_table_get(table, cursor->index++, symbol))
                return true;
    return false;
}
