/* What each thread is doing: threads grouped by state and stack, deadlocks and stalls.
 * Open the target `with_stacks`, and for locals `with_values` too. */
#ifndef HEAPWRIGHT_THREADS_H
#define HEAPWRIGHT_THREADS_H

#include "heapwright/target.h"

/* All zeros shows the whole stack, folded. */
typedef struct hw_stack_query {
    bool choice_points; /* instead of calls */
    bool locals;        /* of the first frame of each line */
    bool detailed;      /* this unfolds frames */
    bool unfold;        /* each frame is a line, and each thread a group */
    bool no_cliques;
    uint64_t max_frames, max_lines;
    uint64_t clique_lines; /* to give within each clique, beside its members */

    /* Where to start. Each of these goes on outwards from the one before. */
    uint64_t ancestor;
    uint64_t event, call; /* the innermost call whose number is at most this */
    bool clique_entry;    /* the outermost frame of the recursion that the start is in */
} hw_stack_query;

typedef struct hw_threads_query {
    const char *what; /* NULL for all; else a thread's id or label, or a procedure or glob on its stack */
    size_t limit;     /* groups; 0 for all */
    size_t members;   /* threads and labels to list of each group and deadlock; 0 for all */
    bool skip_retained, skip_deadlocks; /* each takes a pass over the heap */
    hw_stack_query stack;
} hw_threads_query;

/* Text that is NULL, and numbers that are 0, are unknown or do not apply. */
typedef struct hw_local {
    const char *name, *type, *location, *note;
    bool is_known;
    uint64_t word;
    const char *preview;
} hw_local;

/* A frame, a run of frames of one procedure, or a clique of procedures that call each other. */
typedef struct hw_stack_line {
    uint64_t level, count;
    const char *name; /* NULL for a clique */
    const char *file;
    uint32_t line;
    bool other_places; /* some of the run's frames are not at this one */
    bool reused;       /* the count includes tail calls that reused a frame */
    bool is_native, is_uncertain;
    const char *remark;

    const char *const *clique;
    size_t clique_count;
    const struct hw_stack_line *lines; /* the first ones of the clique */
    size_t line_count;

    uint64_t address, event, call, depth;
    const char *goal_path, *note;

    bool locals_unknown;
    const hw_local *locals; /* NULL if they were not looked for */
    size_t local_count;
} hw_stack_line;

typedef struct hw_stack {
    uint64_t depth; /* of all of it, whatever is shown */
    const hw_stack_line *lines;
    size_t line_count;
    uint64_t omitted;   /* frames beyond the last line */
    const char *broken; /* why the bottom was not reached; NULL if it was */
} hw_stack;

typedef struct hw_awaited {
    const char *kind; /* "mvar", "tvar", "thunk", "thread" or "fd" */
    const char *name; /* such as "MVar 0x4200105f28" */
    uint64_t address; /* 0 for what is not in the heap */
    bool is_held;
    uint64_t holder; /* a thread's id */
} hw_awaited;

typedef struct hw_thread_info {
    uint64_t id;
    const char *label; /* may be NULL */
    const char *state;
    uint64_t address; /* 0 if it is no object in the heap */
    int os_thread;    /* 0 if none runs it now */
    uint64_t stack_bytes, retained;
    const hw_awaited *waits_for;
    size_t wait_count;
} hw_thread_info;

typedef struct hw_thread_group {
    uint64_t count;
    const char *state; /* one word */
    const char *doing; /* a phrase */
    bool is_internal;  /* the runtime's own */
    bool is_stuck;     /* in a deadlock, or behind one */
    uint64_t stack_bytes, retained;
    const char *const *labels; /* each once */
    size_t label_count;
    const hw_thread_info *threads; /* by id; never empty */
    size_t thread_count;
    hw_stack stack; /* the first thread's */
} hw_thread_group;

typedef struct hw_deadlock {
    bool is_cycle; /* each waits for the next; otherwise nothing that could wake them can reach them */
    uint64_t count;
    const hw_thread_info *threads;
    size_t thread_count;
    uint64_t behind; /* other threads that wait for these */
} hw_deadlock;

typedef struct hw_stall {
    const char *kind; /* "non-allocating-loop", "unsafe-foreign-call", or "unyielding" if it may be either */
    hw_thread_info thread;
    const char *summary, *remedy;
    bool is_confirmed; /* it was seen to last, as it cannot be in a core */
} hw_stall;

typedef struct hw_threads {
    hw_about about;
    uint64_t total, matched;
    bool has_retained; /* only threads that are objects in the heap retain anything */
    bool choice_points;
    bool is_overview; /* neither particular threads nor all groups were asked for */
    const hw_thread_group *groups;
    size_t group_count, omitted_groups;
    const hw_deadlock *deadlocks;
    size_t deadlock_count;
    const hw_stall *stalls;
    size_t stall_count;
} hw_threads;

hw_error *hw_ask_threads(hw_target *target, const hw_threads_query *query, hw_threads **threads);
hw_error *hw_print_threads(const hw_threads *threads, const hw_output *output);

#endif
