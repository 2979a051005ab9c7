/* The way from a root to a finding, as a path and in words. */
#ifndef HW_ANALYSIS_LEAKS_TRAIL_H
#define HW_ANALYSIS_LEAKS_TRAIL_H

#include "analysis/leaks/inquiry.h"

typedef struct hw_trail {
    hw_path path;
    const char *holder;  /* of the path's last object, in words */
    const char *subject; /* the everyday name of what holds it directly; may be NULL */
    hw_role holder_role; /* HW_ROLE_STACK for a root */
    bool is_element;     /* of a container or an array */
} hw_trail;

/* A path to `object`, or to the first object of its group on the way there if `any_of_group`. */
hw_error *hw_find_trail(const hw_inquiry *inquiry, uint32_t object, bool any_of_group, hw_trail *trail);

static inline hw_error *hw_trail_to_group(const hw_inquiry *inquiry, uint32_t group, hw_trail *trail) {
    return hw_find_trail(inquiry, hw_group_at(inquiry, group)->example, true, trail);
}

/* Such as "a Map", "20 lists" or "20 × Main.Order". */
const char *hw_count_of(const hw_inquiry *inquiry, uint32_t type, uint64_t count);

/* A procedure with its place, or a clique. */
const char *hw_name_line(const hw_stack_line *line, hw_arena *arena);

/* Where a thunk's or a closure's code is, in parentheses after a blank; empty if that is unknown. */
const char *hw_origin(const hw_inquiry *inquiry, uint32_t type);

/* What the bulk below a group is, such as "a Map of 100,000 entries". */
const char *hw_describe_bulk(const hw_inquiry *inquiry, uint32_t group);

#endif
