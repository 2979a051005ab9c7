/* Parts of the graph that are small enough to draw. */
#ifndef HW_ANALYSIS_OBJECTS_DIAGRAM_H
#define HW_ANALYSIS_OBJECTS_DIAGRAM_H

#include "analysis/objects/objects.h"

/* A type, an object or a root. */
typedef struct hw_box {
    const char *name;
    hw_amount amount; /* 0 for a root */

    uint64_t address, retained;             /* these are for an object */
    const char *preview;                    /* may be NULL */
    uint64_t other_fields, other_referrers; /* pointers that are not drawn */
} hw_box;

typedef struct hw_arrow {
    uint32_t from, to; /* boxes */
    uint64_t count;
    uint64_t slot; /* of the first pointer */
    bool is_link;
} hw_arrow;

/* All zeros is an empty one. */
typedef struct hw_diagram {
    HW_ARRAY(hw_box) boxes; /* in a neighbourhood, the middle is the first */
    HW_ARRAY(hw_arrow) arrows;
    uint64_t omitted; /* types, or other matches */
    hw_map arrow_of_pair;
    hw_arena arena;
} hw_diagram;

void hw_diagram_release(hw_diagram *diagram);

/* The `limit` types that take or retain most, and how many pointers lead from each to each. */
hw_error *hw_draw_types(hw_objects *objects, size_t limit, hw_diagram *diagram);

typedef struct hw_neighbourhood {
    const char *what; /* of several matches, the one that retains most */
    size_t depth;     /* pointers to follow, forwards and backwards */
    size_t limit;     /* boxes */
    bool previews;
} hw_neighbourhood;

hw_error *hw_draw_neighbourhood(hw_objects *objects, const hw_neighbourhood *query, hw_diagram *diagram);

#endif
