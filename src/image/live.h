/* Capturing a running process: a short dialogue with its runtime, which says whether an instant is
 * usable and what to copy. */
#ifndef HW_IMAGE_LIVE_H
#define HW_IMAGE_LIVE_H

#include "image/process.h"

typedef enum hw_moment_quality {
    HW_MOMENT_GOOD,
    HW_MOMENT_AWKWARD,    /* usable, but another try will probably be better */
    HW_MOMENT_COLLECTING, /* worth waiting out; recoverable if need be */
    HW_MOMENT_UNUSABLE,
} hw_moment_quality;

typedef struct hw_moment {
    hw_moment_quality quality;
    const char *reason;   /* if unusable */
    uint64_t collections; /* so far */
} hw_moment;

typedef struct hw_plan {
    /* Address ranges, such as a heap, that the runtime wants as one segment each. Sorted. */
    hw_ranges windows;
    /* What to copy, inside the windows or not. The modules' initialised data is always copied. */
    hw_ranges ranges;
} hw_plan;

/* Rounds outwards to pages, and leaves out what is not mapped. */
hw_error *hw_plan_add(hw_plan *plan, const hw_image *image, uint64_t start, uint64_t size);

/* Both are called while the process runs, to get ready, and again while it is held. Only then does the
 * image have threads, and only then does an error count. */
typedef struct hw_dialogue {
    hw_moment (*moment)(void *runtime);
    hw_error *(*plan)(void *runtime, hw_plan *plan);
    void *runtime;
} hw_dialogue;

typedef struct hw_limits {
    double max_pause, max_wait;
    double paused; /* already, in earlier captures */
} hw_limits;

/* Gives the image the process's mappings and modules, but none of their bytes. Reads go to the process until
 * it is captured. */
hw_error *hw_live_survey(const hw_process *process, hw_image *image);

/* The same, with the modules' bytes. */
hw_error *hw_live_open(const hw_process *process, hw_work *work, hw_image *image);

hw_error *hw_live_capture(hw_image *image, hw_work *work, const hw_dialogue *dialogue,
                          const hw_limits *limits);

#endif
