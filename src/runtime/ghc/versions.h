/* What differs between GHC releases. A new release is a new row in versions.c. */
#ifndef HW_RUNTIME_GHC_VERSIONS_H
#define HW_RUNTIME_GHC_VERSIONS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct ghc_release {
    unsigned major, minor;
    bool tested;
    uint16_t closure_types;
    struct {
        uint16_t size;
        uint16_t why_blocked, why_blocked_width;
        uint16_t block_info; /* the id follows it */
        uint16_t id_width;
        uint16_t bound;      /* then the capability and the transaction */
        uint16_t label;      /* 0 before threads had one */
        uint16_t exceptions; /* the blocking queue follows it */
    } thread;
    uint16_t threaded_generation_size;
    uint16_t capability_weak_pointers, capability_sparks;
    uint16_t flags_generations, flags_heap_profile; /* in RtsFlags; 0 if unknown */
} ghc_release;

/* NULL for a release that has no row. */
const ghc_release *hw_ghc_release(unsigned major, unsigned minor);

#endif
