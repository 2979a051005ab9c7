#include "image/symbols.h"

#include "image/module.h"
#include "image/symbol_table.h"

typedef struct module_symbols {
    bool read;
    hw_symbol_table table;
} module_symbols;

typedef struct hw_symbols {
    hw_symbol_table map;
    HW_ARRAY(module_symbols) modules; /* as in the image */
    hw_arena arena;
} hw_symbols;

static hw_symbols *symbols_of(hw_image *image) {
    if (!image->symbols)
        image->symbols = calloc(1, sizeof *image->symbols);
    hw_symbols *symbols = image->symbols;
    while (symbols && symbols->modules.count < image->modules.count)
        if (HW_APPEND(&symbols->modules, (module_symbols){0}))
            return NULL;
    return symbols;
}

void hw_symbols_destroy(hw_symbols *symbols) {
    if (!symbols)
        return;
    hw_symbol_table_release(&symbols->map);
    HW_EACH(module, &symbols->modules) { hw_symbol_table_release(&module->table); }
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

static hw_symbol_table *table_of(hw_image *image, hw_module *module) {
    module_symbols *own = &image->symbols->modules.at[module - image->modules.at];
    if (!own->read && !hw_symbol_table_from_elf(&own->table, hw_module_elf(module), SHT_SYMTAB))
        hw_symbol_table_from_elf(&own->table, hw_module_elf(module), SHT_DYNSYM);
    own->read = true;
    own->table.bias = module->bias;
    return &own->table;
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
        hw_module *module = &image->modules.at[(cursor->table - 1) % count];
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

bool hw_symbol_next(hw_image *image, hw_symbol_cursor *cursor, hw_symbol *symbol) {
    for (const hw_symbol_table *table; (table = current_table(image, cursor));
         cursor->table++, cursor->index = 0)
        while (cursor->index < table->count)
            if (hw_symbol_table_get(table, cursor->index++, symbol))
                return true;
    return false;
}
