/* What the compiler's layouts say about procedures and their labels. */
#ifndef HW_RUNTIME_MERCURY_PROCEDURES_H
#define HW_RUNTIME_MERCURY_PROCEDURES_H

#include "base/map.h"
#include "runtime/stack.h"

typedef struct mercury_runtime mercury_runtime;

typedef struct mercury_procedure {
    uint64_t layout, entry;
    uint64_t trace, module; /* their layouts; both 0 if it was compiled without tracing */
    unsigned slots;         /* 0 if the layout does not say */
    unsigned return_slot, tail_call_slot, from_full_slot; /* 0 where it has none */
    int determinism;                                      /* negative if its frame cannot be stepped over */
    bool is_nondet;                                       /* its frames are on the nondet stack */
    bool is_higher_order;
    bool has_call_numbers; /* not so the private procedures of a shallowly traced module */
} mercury_procedure;

typedef struct mercury_procedures {
    hw_map by_layout;
    hw_map indexed_modules;
    hw_map lines; /* by label: its file's layout, and the line in the top 16 bits */
} mercury_procedures;

/* A code address, and a layout for it. */
typedef struct mercury_pair {
    uint64_t address, layout;
} mercury_pair;
typedef HW_ARRAY(mercury_pair) mercury_pairs;

/* NULL if there is no such layout. */
const mercury_procedure *hw_mercury_procedure(mercury_runtime *mercury, uint64_t layout);

/* Lists the traced procedures of an executable or library by their entries, in order. */
hw_error *hw_mercury_list_procedures(mercury_runtime *mercury, const hw_module *module,
                                     mercury_pairs *entries);

/* Fills in `name`, without the determinism, and `plain`. Closures have such ids too. */
bool hw_mercury_name_id(const mercury_runtime *mercury, uint64_t id, hw_arena *arena, hw_frame_names *names);

/* `label` may be 0. */
void hw_mercury_name_place(mercury_runtime *mercury, const mercury_procedure *procedure, uint64_t label,
                           hw_arena *arena, hw_frame_names *names);

/* Each gives NULL where there is none. */
const char *hw_mercury_goal_path(const mercury_runtime *mercury, const mercury_procedure *procedure,
                                 uint64_t label, hw_arena *arena);
const char *hw_mercury_variable_name(const mercury_runtime *mercury, const mercury_procedure *procedure,
                                     unsigned number, hw_arena *arena);

void hw_mercury_release_procedures(mercury_procedures *procedures);

#endif
