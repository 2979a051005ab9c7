/* A heap in the formats of other tools. */
#ifndef HEAPWRIGHT_EXPORT_H
#define HEAPWRIGHT_EXPORT_H

#include "heapwright/target.h"

#define HW_NO_LIMIT SIZE_MAX

/* Numbers that are 0 get their defaults. */
typedef struct hw_export_query {
    const char *path;   /* "-" is standard output */
    const char *format; /* "html", "pprof", "heapsnapshot" or "dot"; NULL takes it from the path's ending */
    bool with_values;
    const char *what; /* for dot: draw the neighbourhood of the largest match, and not the types */
    size_t depth;     /* of that neighbourhood */
    size_t limit;     /* for dot, the boxes to draw; for heapsnapshot, the nodes past which it is refused */
} hw_export_query;

typedef struct hw_exported {
    hw_about about;
    const char *path, *format;
    const char *reader; /* a phrase that says how to look at the file */
    uint64_t bytes;     /* written */
    bool with_values;
} hw_exported;

/* Says whether such a file could be written, and adds to `options` what its target must be opened with. */
hw_error *hw_check_export(const hw_export_query *query, hw_options *options);

/* A file has mode 0600, and appears whole or not at all. */
hw_error *hw_export(hw_target *target, const hw_export_query *query, hw_exported **exported);
hw_error *hw_print_exported(const hw_exported *exported, const hw_output *output);

#endif
