/* What symbols.c, debug_file.c and source.c have read so far. */
#ifndef HW_IMAGE_LOOKUPS_H
#define HW_IMAGE_LOOKUPS_H

#include "base/sort.h"
#include "image/symbol_table.h"

typedef struct hw_debug_unit {
    hw_pairs procedures; /* from an address in the file to its entry's offset */
    const char *linkage_name;
} hw_debug_unit;

typedef struct hw_unit_range {
    uint64_t start, end, offset;
} hw_unit_range;

typedef struct hw_module_lookups {
    bool has_read_symbols, has_sought_debug_file, has_opened_dwarf;
    hw_symbol_table symbols;
    struct Dwarf *dwarf;
    bool has_indexed_unlisted;
    HW_ARRAY(hw_unit_range) unlisted; /* of the units that .debug_aranges leaves out; sorted */
    HW_ARRAY(hw_debug_unit) units;
    hw_map unit_indexes; /* by offset */
    const char *complaint;
} hw_module_lookups;

/* NULL if memory has run out. */
hw_module_lookups *hw_lookups_of(hw_image *image, const hw_module *module);

#endif
