/* One model of stacks for every runtime: threads, and frames with a procedure, a place and slots.
 *
 * A runtime gives `list_threads`, `walk` and `name_frame`. Grouping, folding, limits, searches and printing
 * are written once, above it. Frames stream by and are never stored, so a stack may be walked several
 * times, and must come out the same each time. Only what is shown gets named.
 *
 * All text is safe to print, and constant or allocated in the arena that is passed. */
#ifndef HW_RUNTIME_STACK_H
#define HW_RUNTIME_STACK_H

#include "runtime/runtime.h"

/* GHC's 100 million threads would take over 100 GB, and its 2^32 frames more than a stack can hold. */
enum { HW_MAX_THREADS = 100000000 };
#define HW_MAX_FRAMES ((uint64_t)1 << 32)

typedef struct hw_thread {
    uint64_t id;
    uint64_t address;  /* of its object in the heap, or 0 */
    uint64_t handle;   /* the runtime's own word for it */
    const char *label; /* may be NULL */
    const char *state; /* one word, such as "running", "sleeping" or "mvar" */
    const char *doing; /* the same in a phrase, such as "waiting to take an MVar"; may be NULL */
    int os_thread;     /* the one that runs it now, or 0 */
    uint64_t stack_bytes;
    bool is_blocked;  /* until another thread acts; time or input alone will not wake it */
    bool is_internal; /* works for the runtime, not for the program */
} hw_thread;
typedef HW_ARRAY(hw_thread) hw_thread_list;

/* As many as are fetched at once. */
enum { HW_THREAD_BATCH = 32 };

typedef enum hw_stack_kind {
    HW_CALLS,
    HW_CHOICE_POINTS, /* what backtracking would resume; it has runs but no cliques */
} hw_stack_kind;

typedef enum hw_frame_flag {
    HW_FRAME_NATIVE = 1,        /* named from the image's symbols; the runtime is not asked about it */
    HW_FRAME_NO_CLIQUE = 2,     /* meeting its procedure again is no recursion, as with a higher-order one */
    HW_FRAME_UNCERTAIN = 4,     /* a guess, such as a top frame that may not have been pushed yet */
    HW_FRAME_UNKNOWN_SLOTS = 8, /* it may hold roots that nothing describes */
} hw_frame_flag;

typedef struct hw_frame {
    uint64_t procedure; /* any word that settles the name; frames with equal names are of one procedure */
    uint64_t place;     /* any word for the point within it, such as the return address */
    uint64_t reuses;    /* tail calls that have reused the frame; each counts as a level */
    uint64_t repeats;   /* further frames just like it; 0 unless the walk `takes_repeats` */
    uint32_t flags;     /* hw_frame_flag */
    const char *remark; /* constant, such as "top of a side branch"; a run ends where it changes */
    const void *cursor; /* the walker's own state, for `detail` and `slots` */
} hw_frame;

/* Receives frames, the innermost first. */
typedef struct hw_walk {
    hw_error *(*visit)(struct hw_walk *walk, const hw_frame *frame);
    bool takes_repeats;
    bool enough;        /* set by `visit`: the walker returns at once */
    const char *broken; /* set by the walker, to constant text, if it cannot get to the bottom */
} hw_walk;

typedef struct hw_frame_names {
    const char *name;
    const char *plain; /* a second name that the user may ask for, such as "queens.place"; may be NULL */
    const char *file;  /* NULL where unknown */
    uint32_t line;     /* 0 where unknown */
    bool is_plumbing;  /* the runtime's own, which says nothing of a caller in a profile */
} hw_frame_names;

/* What `--detailed` adds. Each is 0 or NULL where it is unknown or invalid. */
typedef struct hw_frame_detail {
    uint64_t address;
    uint64_t event, call, depth;
    const char *goal_path;
    const char *note; /* anything else, such as "15 words, redofr 490" */
} hw_frame_detail;

typedef struct hw_slot {
    const char *name;     /* a variable's; may be NULL */
    const char *type;     /* may be NULL */
    const char *location; /* such as "rsp+16" or "slot 3"; may be NULL */
    uint64_t word;        /* with `hint`, a value as runtime/value.h takes it */
    uint64_t hint;
    bool is_unknown;  /* the word could not be read */
    bool is_raw;      /* plain bits, which are not to be previewed */
    const char *note; /* such as "derived from 0x1234 + 16"; may be NULL */
} hw_slot;
typedef HW_ARRAY(hw_slot) hw_slots;

typedef struct hw_stack_ops {
    bool has_choice_points;
    bool locals_are_roots;   /* then all of them matter, so asking for them unfolds frames and threads */
    bool hides_higher_order; /* not every such frame is marked, so a clique must show real repetition */

    /* Appends every unfinished thread; by id, if there may be many. */
    hw_error *(*list_threads)(hw_runtime *runtime, hw_arena *arena, hw_thread_list *threads);
    /* Must end whatever the image holds. A damaged stack is no error: set `broken` and return. */
    hw_error *(*walk)(hw_runtime *runtime, const hw_thread *thread, hw_stack_kind kind, hw_walk *walk);
    /* `names` comes zeroed. May be called after the walk, so it must not use the cursor. */
    void (*name_frame)(hw_runtime *runtime, const hw_frame *frame, hw_arena *arena, hw_frame_names *names);

    /* Optional. Called from within `visit`, on the frame being visited. The last argument comes empty. */
    void (*detail)(hw_runtime *runtime, const hw_frame *frame, hw_arena *arena, hw_frame_detail *detail);
    hw_error *(*slots)(hw_runtime *runtime, const hw_frame *frame, hw_arena *arena, hw_slots *slots);

    /* Optional. Fetches into the cache what will first be read of a few threads. With this a runtime also
     * promises that threads with no OS thread may be walked, and asked for waits and locks, in parallel. */
    void (*prefetch)(const hw_runtime *runtime, const hw_thread *threads, size_t count);

    /* Optional. The source's name for a native symbol, or NULL. */
    const char *(*demangle)(const char *symbol, hw_arena *arena);

    /* Optional: for runtimes whose threads wait for each other. See runtime/wait.h. */
    const struct hw_wait_ops *waits;
    /* Optional: for the profiler. See runtime/sample.h. */
    const struct hw_sample_ops *samples;
} hw_stack_ops;

/* The frame of foreign code at `pc`. `innermost` says that `pc` is no return address. */
static inline hw_frame hw_native_frame(uint64_t pc, bool innermost) {
    uint64_t within = innermost ? pc : pc - 1;
    return (hw_frame){.procedure = within, .place = within, .flags = HW_FRAME_NATIVE};
}

#endif
