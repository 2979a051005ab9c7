/* An image's symbols: those of a map file first, then the executable's, then the libraries'.
 *
 * Tables are read and indexed on first use, so call from one thread at a time. A module that has no file, or
 * whose table is damaged, has no symbols. */
#ifndef HW_IMAGE_SYMBOLS_H
#define HW_IMAGE_SYMBOLS_H

#include "image/image.h"

typedef struct hw_symbol {
    uint64_t address; /* at run time */
    uint64_t size;    /* 0 if unknown */
    const char *name; /* lives as long as the image; not yet safe to print */
} hw_symbol;

/* Reads the image's `symbol_map`, which is in perf's format: lines of "START SIZE NAME", hexadecimal, with
 * run-time addresses. `path` is for messages. */
hw_error *hw_symbols_load_map(hw_image *image, const char *path);

bool hw_symbol_named(hw_image *image, const char *name, hw_symbol *symbol);

/* The symbol that starts at `address`, or else covers it. Among aliases a global one wins. */
bool hw_symbol_at(hw_image *image, uint64_t address, hw_symbol *symbol);

/* The last symbol at or before `address` in its module, and the first after it. */
bool hw_symbols_around(hw_image *image, uint64_t address, hw_symbol around[2]);

/* Starts as all zeros, or with `skip_libraries` set. */
typedef struct hw_symbol_cursor {
    bool skip_libraries;
    size_t table, index;
} hw_symbol_cursor;

/* Gives each symbol in turn, in no order of address. */
bool hw_symbol_next(hw_image *image, hw_symbol_cursor *cursor, hw_symbol *symbol);

void hw_symbols_destroy(struct hw_symbols *symbols);

#endif
