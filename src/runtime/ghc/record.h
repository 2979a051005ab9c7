/* An image that has closures and info tables, but neither code nor the runtime's own structures: a redacted
 * snapshot, or one of ghc-debug's. Its record says what would have been found from those.
 * docs/snapshots.md defines the encoding. */
#ifndef HW_RUNTIME_GHC_RECORD_H
#define HW_RUNTIME_GHC_RECORD_H

#include "runtime/ghc/names.h"
#include "runtime/redact.h"

typedef struct ghc_recorded_name {
    uint64_t address;
    ghc_code_name name;
} ghc_recorded_name;

typedef struct ghc_record_contents {
    const char *version, *way;
    hw_range heap;
    uint64_t main_thread;
    hw_roots roots;
    HW_ARRAY(ghc_running) running;
    HW_ARRAY(ghc_recorded_name) names;
} ghc_record_contents;

void hw_ghc_release_contents(ghc_record_contents *contents);

/* Sets the image's record. */
hw_error *hw_ghc_write_record(const ghc_record_contents *contents, hw_image *image);

/* In place of recognition. The runtime gets operations that need nothing but the record. */
hw_error *hw_ghc_recognise_record(ghc_runtime *ghc);

/* False if the record has no name for the address, which then stands for it. */
bool hw_ghc_recorded_name(const ghc_runtime *ghc, uint64_t address, hw_arena *arena, ghc_code_name *name);

/* redact.c */
extern const hw_redact_ops hw_ghc_redact;

#endif
