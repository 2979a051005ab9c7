/* DWARF, from a module's own file or from a separate debug file. Call from one thread at a time. */
#ifndef HW_IMAGE_DEBUG_H
#define HW_IMAGE_DEBUG_H

#include "image/image.h"

/* The module's separate debug file, found by build id or debug link, or by debuginfod for the executable if
 * DEBUGINFOD_URLS is set. NULL if there is none, or if the module has DWARF of its own. */
struct Elf *hw_module_debug_elf(hw_image *image, hw_module *module);

/* A sentence on debug information that was passed over so far, safe to print; else NULL. */
const char *hw_debug_complaint(hw_image *image, const hw_module *module);

bool hw_elf_has_dwarf(struct Elf *elf);

/* The strings live as long as the image, may be NULL, and are not yet safe to print. */
typedef struct hw_source {
    const char *procedure; /* the last that starts at or before the address */
    const char *file;      /* NULL if that procedure has no line at the address */
    unsigned line, column;
    const char *unit_symbol; /* the first symbol that the compilation unit exports */
} hw_source;

bool hw_source_at(hw_image *image, uint64_t address, hw_source *source);

#endif
