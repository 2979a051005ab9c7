/* Saving a target as one self-contained file, which hw_open reads. */
#ifndef HEAPWRIGHT_SNAPSHOT_H
#define HEAPWRIGHT_SNAPSHOT_H

#include "heapwright/target.h"

typedef struct hw_save_query {
    const char *path; /* "-" is standard output */
    bool compress;    /* with zstd; a path that ends in ".zst" implies it */
    bool redact;      /* leave out all the program's data, and keep its structure and names */
} hw_save_query;

typedef struct hw_saved {
    hw_about about;
    const char *path;
    uint64_t bytes; /* written */
    bool redacted;
} hw_saved;

/* Says whether such a file could be written, so that no process is paused in vain. */
hw_error *hw_check_save(const hw_save_query *query);

/* The target must have been opened with values, stacks and the ledger. A file has mode 0600, and appears
 * whole or not at all. */
hw_error *hw_save(hw_target *target, const hw_save_query *query, hw_saved **saved);
hw_error *hw_print_saved(const hw_saved *saved, const hw_output *output);

#endif
