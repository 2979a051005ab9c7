/* One table of symbols in ELF's layout, whatever it was read from. */
#ifndef HW_IMAGE_SYMBOL_TABLE_H
#define HW_IMAGE_SYMBOL_TABLE_H

#include "base/map.h"
#include "image/symbols.h"

#include <libelf.h>

typedef struct hw_symbol_table {
    const uint8_t *entries; /* Elf64_Sym, perhaps unaligned */
    size_t count;
    const char *strings; /* end with NUL */
    size_t strings_size;
    uint64_t bias;
    hw_range span; /* where most of the symbols lie */

    bool *out_of_memory; /* is set if a search by address could not be made */

    struct hw_address_index *by_address;
    unsigned bucket_shift;
    hw_map by_name;
    unsigned searches; /* by name */
} hw_symbol_table;

/* Each fills an empty table. `type` is SHT_SYMTAB or SHT_DYNSYM, and `elf` may be NULL. */
bool hw_symbol_table_from_elf(hw_symbol_table *table, Elf *elf, unsigned type);
hw_error *hw_symbol_table_from_map(hw_symbol_table *table, const char *map, size_t size, const char *path,
                                   hw_arena *arena);

void hw_symbol_table_release(hw_symbol_table *table);

/* False for an entry that names nothing in memory. */
bool hw_symbol_table_get(const hw_symbol_table *table, size_t index, hw_symbol *symbol);
bool hw_symbol_table_named(hw_symbol_table *table, const char *name, hw_symbol *symbol);
bool hw_symbol_table_at(hw_symbol_table *table, uint64_t address, hw_symbol *symbol);
bool hw_symbol_table_around(hw_symbol_table *table, uint64_t address, hw_symbol around[2]);

#endif
