/* From a code address to its procedure and label.
 *
 * The runtime has a table for this, but fills it only when it first dumps a stack. So the sources are, in
 * order: that table; the code that would fill it; and, for the procedure alone, symbols or the order of entry
 * points. */
#ifndef HW_RUNTIME_MERCURY_LABELS_H
#define HW_RUNTIME_MERCURY_LABELS_H

#include "runtime/mercury/procedures.h"
#include "runtime/mercury/registration.h"

typedef struct mercury_site {
    const mercury_procedure *procedure; /* NULL for an address that is no label of one */
    uint64_t label;                     /* its layout; 0 if only the procedure is known */
} mercury_site;

/* What has been learned of one executable or library. */
typedef struct mercury_object {
    mercury_pairs entries;
    mercury_registrations registrations;
    bool has_entries;
} mercury_object;

typedef struct mercury_labels {
    mercury_pairs table;     /* the runtime's own, sorted; usually empty */
    mercury_object *objects; /* one for each of the image's modules */
    hw_map sites_at, sites_near;
    bool follow_entries; /* a procedure's code follows its entry point without a break */
} mercury_labels;

hw_error *hw_mercury_open_labels(mercury_runtime *mercury);

/* The traced procedures of one of the image's modules. */
const mercury_pairs *hw_mercury_entries(mercury_runtime *mercury, const hw_module *module);

/* For a return address, or another that is exactly a label's. */
mercury_site hw_mercury_site_at(mercury_runtime *mercury, uint64_t address);

/* For any instruction: the nearest label before it in its C function. */
mercury_site hw_mercury_site_near(mercury_runtime *mercury, uint64_t pc);

void hw_mercury_release_labels(mercury_labels *labels, size_t module_count);

#endif
