/* How a heap changes: between two moments, over time, and at a program's peak. */
#ifndef HEAPWRIGHT_GROWTH_H
#define HEAPWRIGHT_GROWTH_H

#include "heapwright/overview.h"

/* A heap by names alone, which no collection changes. It is small, outlives its target, and is freed by
 * hw_free. */
typedef struct hw_portrait hw_portrait;
hw_error *hw_ask_portrait(hw_target *target, hw_portrait **portrait);

typedef struct hw_change {
    const char *name;
    hw_amount before, after; /* a holder's own objects, and the bytes that it retains */
    const char *holder;      /* of a type: where most of the change is; NULL for a holder */
} hw_change;

typedef struct hw_diff {
    hw_about about, before;
    /* Each has the largest change first, up or down, and leaves out what did not change. */
    const hw_change *types, *holders;
    size_t type_count, holder_count;
    size_t omitted_types, omitted_holders;
} hw_diff;

/* `limit` bounds each table; 0 for all. */
hw_error *hw_compare_portraits(const hw_portrait *before, const hw_portrait *after, size_t limit,
                               hw_diff **diff);
hw_error *hw_print_diff(const hw_diff *diff, const hw_output *output);

typedef struct hw_watch_query {
    double interval;  /* least seconds between samples; they are further apart if the pauses demand it */
    double duration;  /* seconds; 0 for as long as the process lives */
    uint64_t samples; /* 0 for any number */
    /* One snapshot is saved once the resident set reaches so many bytes, or this part of the cgroup's limit.
     */
    uint64_t snapshot_bytes;
    double snapshot_share;
    const char *snapshot_path; /* NULL for PROGRAM-PID.snapshot */
} hw_watch_query;

typedef struct hw_trend {
    const char *name;
    hw_amount now;
    double slope;       /* bytes a second, by least squares over all samples */
    bool is_steady;     /* it has grown all along, and by enough to matter */
    const char *holder; /* if so */
} hw_trend;

typedef struct hw_trends {
    hw_about about; /* of the last sample */
    uint64_t samples;
    double seconds, paused_seconds; /* since the first began */
    uint64_t resident;
    double slope;
    const hw_trend *rows; /* every type that is alive, the steepest first */
    size_t row_count;
    const char *snapshot; /* its path, once it has been saved */
} hw_trends;

typedef struct hw_watcher hw_watcher;

/* `name` is a pid or a program's name. What `options` and `query` point to must outlive the watcher. */
hw_error *hw_watch(const char *name, const hw_options *options, const hw_watch_query *query,
                   hw_watcher **watcher);

/* Waits until a sample is due, and takes it. The process is paused for at most 2% of the time. `*trends` is
 * NULL once the watch is over: by the query, by the end of the process, or by the progress callback. */
hw_error *hw_watch_next(hw_watcher *watcher, hw_trends **trends);
void hw_watch_close(hw_watcher *watcher);

typedef enum hw_trends_form { HW_TRENDS_LINE, HW_TRENDS_TABLE, HW_TRENDS_CONCLUSION } hw_trends_form;
hw_error *hw_print_trends(const hw_trends *trends, hw_trends_form form, size_t limit,
                          const hw_output *output);

/* Appends a sample to a heap profile that hp2ps reads; the first sample brings the header. */
hw_error *hw_print_profile_sample(const hw_trends *trends, FILE *stream);

/* Runs a command, which ends with NULL, and gives its status as waitpid would. `*peak` is the overview of the
 * largest of the program's samples, or NULL if it gave none; it has no `about.name`. The status is -1 if the
 * command did not start, and holds even after an error otherwise. Signals go to the command meanwhile.
 * Cancelling ends the sampling; the command is still waited for. */
hw_error *hw_run(char *const *command, const hw_options *options, size_t limit, int *wait_status,
                 hw_overview **peak);

#endif
