/* Where a running program's time goes, by sampling its stacks from outside. */
#ifndef HEAPWRIGHT_PROFILE_H
#define HEAPWRIGHT_PROFILE_H

#include "heapwright/target.h"

#include <signal.h>

/* Numbers that are 0 get their defaults. */
typedef struct hw_profile_query {
    const char *name; /* a pid, or the name of one running program */
    char *const
        *command;    /* or else a command to run, ending with NULL; the program may be behind a wrapper */
    double rate;     /* samples a second; default 100 */
    double duration; /* seconds; default: until the program ends */
    unsigned depth;  /* frames to copy of each stack; default 64 */
    bool wall;       /* sample waiting threads too */
    bool by_thread;  /* put each stack under its thread's label */
    size_t limit;    /* rows to print; 0 for all */
    const volatile sig_atomic_t *stop; /* may be NULL; setting it ends the sampling and keeps the result */
} hw_profile_query;

typedef enum hw_activity {
    HW_IN_PROGRAM,
    HW_IN_FOREIGN_CODE,
    HW_IN_COLLECTOR,
    HW_IN_RUNTIME,
    HW_WAITING,
    HW_ACTIVITIES
} hw_activity;

typedef struct hw_profile_row {
    const char *name; /* a procedure; or in brackets an activity, such as "[garbage collection]" */
    const char *file; /* may be NULL */
    uint32_t line;
    uint64_t self, total; /* samples in which it is innermost, and in which it is anywhere */
} hw_profile_row;

typedef struct hw_profile_stack {
    uint64_t samples;
    const uint32_t *rows; /* the innermost first */
    size_t row_count;
} hw_profile_stack;

typedef struct hw_profile {
    hw_about about; /* the pause is that of all samples together */
    bool wall;
    double rate, seconds;
    unsigned depth;
    uint64_t samples, by_activity[HW_ACTIVITIES];
    uint64_t truncated;         /* samples whose stack was deeper */
    uint64_t lost;              /* instants that could not be read, which are not among the samples */
    const hw_profile_row *rows; /* most self samples first */
    size_t row_count, limit;
    const hw_profile_stack *stacks;
    size_t stack_count;
} hw_profile;

/* With a command, this returns when that has ended, and sets `wait_status` even on failure: as waitpid does,
 * or to -1 if it did not start. Of several programs that it runs in turn, the one with most samples is kept.
 * Cancelling through the options drops the result, and a command is still waited for. */
hw_error *hw_take_profile(const hw_profile_query *query, const hw_options *options, int *wait_status,
                          hw_profile **profile);

hw_error *hw_print_profile(const hw_profile *profile, const hw_output *output);

hw_error *hw_write_pprof(const hw_profile *profile, FILE *stream);
hw_error *hw_write_folded(const hw_profile *profile, FILE *stream);
/* One HTML page that needs nothing else. */
hw_error *hw_write_flame_graph(const hw_profile *profile, FILE *stream);

#endif
