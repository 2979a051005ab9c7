/* What differs between GHC releases. A new release is a new row in versions.c. */
#ifndef HW_RUNTIME_GHC_VERSIONS_H
#define HW_RUNTIME_GHC_VERSIONS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* How -finfo-table-map lays out its tables; names/provenance.c has the details. */
typedef enum ghc_provenance {
    GHC_IPE_NONE,
    GHC_IPE_RECORDS,
    GHC_IPE_INLINE,
    GHC_IPE_SPANS,
    GHC_IPE_PACKED,
    GHC_IPE_UNITS,
} ghc_provenance;

typedef struct ghc_release {
    unsigned major, minor, patch; /* the first release that the row holds for */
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
    uint16_t spark_elements;                        /* in a pool */
    uint16_t flags_generations, flags_heap_profile; /* in RtsFlags */
    ghc_provenance provenance;
} ghc_release;

/* NULL for a release whose series has no row. */
const ghc_release *hw_ghc_release(unsigned major, unsigned minor, unsigned patch);

static inline uint64_t ghc_tso_capability(const ghc_release *release) { return release->thread.bound + 8U; }
static inline uint64_t ghc_tso_transaction(const ghc_release *release) { return release->thread.bound + 16U; }

static inline bool ghc_is_since(const ghc_release *release, unsigned major, unsigned minor) {
    return release->major > major || (release->major == major && release->minor >= minor);
}

/* `unit` starts with the name of the package that a Text comes from. */
static inline bool ghc_is_utf16_text(const char *unit) { return !strncmp(unit, "text-1", strlen("text-1")); }

#endif
