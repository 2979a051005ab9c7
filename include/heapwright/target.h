/* Errors, targets, and what every answer has in common. */
#ifndef HEAPWRIGHT_TARGET_H
#define HEAPWRIGHT_TARGET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

const char *hw_version(void);

typedef enum hw_error_kind {
    HW_ERROR_USAGE,       /* the question was malformed, or names nothing */
    HW_ERROR_TARGET,      /* the target cannot be read */
    HW_ERROR_UNSUPPORTED, /* this runtime or kind of target cannot answer */
    HW_ERROR_RESOURCES,   /* memory, disk or a stated limit ran out */
    HW_ERROR_CANCELLED,
} hw_error_kind;

typedef struct hw_error {
    hw_error_kind kind;
    const char *message; /* one line: the cause, and the remedy if there is one */
} hw_error;

void hw_error_free(hw_error *error);

/* Called on the caller's thread between the steps of long work, and never while a process is paused.
 * Returning false cancels the work. */
typedef bool hw_progress_fn(void *context, const char *step);

/* All zeros gives the defaults. */
typedef struct hw_options {
    unsigned jobs;         /* worker threads; default: one for each usable CPU */
    double max_pause;      /* seconds for which a process may be paused in all; default 10 */
    double max_wait;       /* seconds to wait for a collection to end; default 30, negative for none */
    uint64_t max_memory;   /* bytes of memory to use before going to disk; default: what is safely free */
    bool with_values;      /* keep what only values need, such as the contents of large byte arrays */
    bool with_stacks;      /* keep thread labels and whole native stacks */
    bool with_ledger;      /* keep what accounts for the resident set */
    bool all;              /* count every object in the heap, garbage too */
    const uint64_t *roots; /* addresses that replace the program's own roots */
    size_t root_count;
    const char *executable; /* where it is now, if not where the target says */
    const char *sysroot;    /* a folder that stands for the target's "/" */
    const char *symbols;    /* a file of lines "START SIZE NAME", as perf's maps have */
    hw_progress_fn *progress;
    void *progress_context;
} hw_options;

typedef struct hw_target hw_target;

/* Opens `name`: a pid, the name of one running program, a core, a snapshot, "-" for standard input, or
 * ghc-debug's stub as "unix:PATH" or "tcp:HOST:PORT", for which it forks. A process is copied, and runs on
 * when this returns. `options` may be NULL, and is not kept. */
hw_error *hw_open(const char *name, const hw_options *options, hw_target **target);
void hw_close(hw_target *target);

typedef struct hw_amount {
    uint64_t objects, bytes;
} hw_amount;

/* The first member of every answer about a target. */
typedef struct hw_about {
    const char *name;    /* as given to hw_open */
    const char *program; /* the executable's file name */
    int pid;
    const char *runtime; /* "ghc" */
    const char *title;   /* "GHC" */
    const char *version;
    const char *state; /* "idle", "running" or "collecting" */
    double pause_ms;
    uint64_t time; /* of the capture, in seconds since 1970; 0 for a core */
    bool spooled;  /* the copy was kept on disk */
    bool traced;   /* if not, the runtime has no heap that can be traced, and the totals are 0 */
    bool all;      /* the totals include garbage */
    int signal;    /* that ended the program, if this is its core */
    bool complete; /* if not, a note says what is missing */
    hw_amount total;
    hw_amount guessed; /* the part of the total that only conservative roots hold */
    const char *const *notes;
    size_t note_count;
} hw_about;

typedef struct hw_root_name {
    const char *kind; /* "thread", "caf", "stable-pointer", "spark", "message", "weak", "shared", ... */
    const char *name;
} hw_root_name;

/* Frees any answer. */
void hw_free(void *answer);

typedef struct hw_output {
    FILE *stream;
    bool json;
    bool colour;
    unsigned columns; /* names are shortened to fit; 0 leaves them whole */
} hw_output;

/* A report's file, which appears whole or not at all. */
typedef struct hw_file hw_file;

/* Nothing changes at `path` yet. "-" is standard output. `stream` lasts until the file is kept or dropped. */
hw_error *hw_begin_file(const char *path, hw_file **file, FILE **stream);

/* Each frees `file`, which may be NULL. Unless it is kept without an error, an older file stays as it was. */
hw_error *hw_keep_file(hw_file *file);
void hw_drop_file(hw_file *file);

#endif
