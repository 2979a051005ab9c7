/* Questions about single objects. An index is built once, and each answer then comes at once. */
#ifndef HEAPWRIGHT_OBJECTS_H
#define HEAPWRIGHT_OBJECTS_H

#include "heapwright/why.h"

/* The index. Close it before its target. Each part is built when a question first needs it. */
typedef struct hw_objects hw_objects;
hw_error *hw_objects_open(hw_target *target, hw_objects **objects);
void hw_objects_close(hw_objects *objects);

/* Builds every part now, with progress. They take about 40 bytes an object. */
hw_error *hw_objects_prepare(hw_objects *objects);

typedef enum hw_relation {
    HW_MATCHES,   /* the objects that `what` names */
    HW_FIELDS,    /* what one object points to, in the order of its pointers */
    HW_REFERRERS, /* what points to it, once for each pointer */
    HW_DOMINATED, /* its children in the dominator tree; without `what`, the top of that tree */
} hw_relation;

typedef struct hw_objects_query {
    const char *what;
    hw_relation relation;
    uint64_t offset; /* rows to skip */
    size_t limit;    /* 0 for all */
    bool previews;   /* the target must have been opened `with_values` */
} hw_objects_query;

typedef struct hw_object_row {
    uint64_t address;
    const char *name;   /* NULL for a field that leads out of the heap, to a static object */
    const char *kind;   /* the rest, up to `root`, is also 0 for that */
    const char *source; /* may be NULL */
    uint64_t bytes, retained;
    uint64_t fields, referrers, dominated; /* the rows that those relations have for it */
    uint64_t dominator;                    /* an address; 0 at the top of the tree */
    hw_root_name root;                     /* both NULL unless a root points straight to it */
    const char *field;                     /* of a field: its name, or its position */
    const char *preview;                   /* may be NULL */
} hw_object_row;

typedef struct hw_object_list {
    hw_about about;
    uint64_t total, offset;
    const hw_object_row *rows; /* but for fields, those that retain most come first */
    size_t row_count;
} hw_object_list;

hw_error *hw_ask_objects(hw_objects *objects, const hw_objects_query *query, hw_object_list **list);

/* Only as JSON. */
hw_error *hw_print_objects(const hw_object_list *list, FILE *stream);

/* As hw_ask_why, without a pass over the heap. */
hw_error *hw_ask_paths(hw_objects *objects, const hw_why_query *query, hw_why **why);

#endif
