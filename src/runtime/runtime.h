/* The seam between a language runtime and everything that is the same for all of them.
 *
 * To add a runtime:
 *  1. Make a folder NAME beside ghc/, whose ops.c defines hw_NAME_ops.
 *  2. `recognise` it from the image alone. Through `moment` and `plan`, tell a live capture what to copy.
 *  3. In `open`, list its spaces and roots.
 *  4. `describe` each type once. Give a shape where one fits, and `scan` the objects where none does.
 *  5. Name types and roots.
 *
 * Every byte of the image is untrusted: a callback that meets nonsense returns false. Those between
 * `canonical` and `scan_static` are called from many threads at once. */
#ifndef HW_RUNTIME_RUNTIME_H
#define HW_RUNTIME_RUNTIME_H

#include "heapwright/overview.h"
#include "image/live.h"

/* What an object is for, in words that every runtime shares. */
typedef enum hw_role {
    HW_ROLE_DATA,
    HW_ROLE_FUNCTION,
    HW_ROLE_THUNK,
    HW_ROLE_INDIRECTION, /* stands for the object that it points to */
    HW_ROLE_BYTES,
    HW_ROLE_ARRAY,
    HW_ROLE_CELL, /* mutable */
    HW_ROLE_LOCK,
    HW_ROLE_THREAD,
    HW_ROLE_STACK,
    HW_ROLE_WEAK,
    HW_ROLE_INTERNAL,
} hw_role;

typedef enum hw_tail { HW_NO_TAIL, HW_TAIL_OF_BYTES, HW_TAIL_OF_POINTERS } hw_tail;

typedef struct hw_shape {
    uint32_t size; /* 0 for an irregular type, whose objects differ */
    uint32_t pointers_at, pointer_count;
    /* If an irregular type has a tail, that starts at `pointers_at`, behind a word that gives its length.
     * Any other's objects are each scanned by the runtime. */
    hw_tail tail;
} hw_shape;

/* An object's size and its pointers. */
typedef struct hw_body {
    uint64_t size, pointer_count;
} hw_body;

/* For a shape that has a tail. Too large for any heap if the length is nonsense. */
HW_INLINE hw_body hw_tailed_body(const hw_shape *shape, const uint8_t *object) {
    uint64_t length = hw_min(hw_load64(object + shape->pointers_at - sizeof length), (uint64_t)1 << 56);
    return shape->tail == HW_TAIL_OF_BYTES ? (hw_body){shape->pointers_at + hw_round_up(length, 8), 0}
                                           : (hw_body){shape->pointers_at + length * 8, length};
}

typedef struct hw_type {
    uint64_t key; /* the runtime's own word for it; never 0 */
    hw_shape shape;
    uint64_t static_reference; /* that each of its objects keeps alive, or 0 */
    hw_role role;

    /* How objects fold into rows. */
    uint64_t family;        /* shared by the types that make one structure; 0 for a type on its own */
    const char *container;  /* the family's everyday name, such as "Map"; else NULL */
    uint32_t element_slots; /* pointers that lead to contents, not along the structure. A type that has
                               any is generic: one found inside another is no recursion. */
    bool is_entry;          /* one of the container's entries */
} hw_type;

#define HW_ALL_SLOTS UINT32_MAX

typedef struct hw_type_names {
    const char *name;
    const char *kind;
    const char *closure_type; /* as the runtime's own profiler calls it */
    /* Each of the rest is NULL where it is unknown. */
    const char *module, *package;
    const char *source;  /* a file and a span, such as "Shop.hs:12:5-31" */
    const char *binding; /* what a thunk or function is called in the source, such as "Shop.total" */
    const char *type;    /* of its value */
    const char *label;   /* tells its code from any other, and is the same in every run, such as "@4a2f38" */
    bool guessed;        /* the module and package are inferred */
} hw_type_names;

/* Consecutive pointers, in place in the image. */
typedef struct hw_span {
    const uint8_t *at;
    uint64_t count;
    uint32_t hint; /* for their referents */
} hw_span;

/* What one object holds. Each thread has its own. */
typedef struct hw_scan {
    uint64_t size;
    HW_ARRAY(hw_span) spans;
    hw_u64s static_references;
    bool wants_size_only; /* then the runtime may leave the rest out */
    bool out_of_memory;
    const hw_segment *recent,
        *recent_data; /* for the runtime to remember look-ups in: of code, and of data */
} hw_scan;

void hw_scan_release(hw_scan *scan);

static inline void hw_scan_pointers(hw_scan *scan, const uint8_t *at, uint64_t count, uint32_t hint) {
    if (count && HW_APPEND(&scan->spans, (hw_span){at, count, hint}))
        scan->out_of_memory = true;
}

static inline void hw_scan_static(hw_scan *scan, uint64_t address) {
    hw_u64s *references = &scan->static_references;
    bool repeated = references->count && references->at[references->count - 1] == address;
    if (address && !repeated && HW_APPEND(references, address))
        scan->out_of_memory = true;
}

typedef enum hw_root_kind {
    HW_ROOT_THREAD,
    HW_ROOT_STATIC, /* found by the tracer: a live static object that points into the heap */
    HW_ROOT_HANDLE, /* held for foreign code */
    HW_ROOT_MESSAGE,
    HW_ROOT_WEAK, /* held for a key that never dies */
    HW_ROOT_SPARK,
    HW_ROOT_GIVEN, /* by the user, or by list_objects; the runtime is not asked to name it */
    HW_ROOT_KINDS
} hw_root_kind;

typedef enum hw_strength {
    HW_STRONG,
    HW_SPARE, /* counts only if no strong root, nor a spare one listed earlier, reaches its object */
    HW_GUESS, /* as spare, but may be no pointer at all: dropped if anything behind it is nonsense */
} hw_strength;

typedef struct hw_root {
    uint64_t address;
    uint64_t detail; /* which one of its kind: a thread's id, a static object's address */
    uint64_t holder; /* if not 0, this is an extra edge from that object, and counts while it lives */
    uint32_t hint;
    uint8_t kind;     /* hw_root_kind */
    uint8_t strength; /* hw_strength */
    bool is_waiting;  /* a thread that only another root can wake: if none reaches it, it is deadlocked */
} hw_root;
typedef HW_ARRAY(hw_root) hw_roots;

typedef HW_ARRAY(hw_segment) hw_spaces;

/* What a question needs of a live capture, beyond the heap's structure. */
typedef struct hw_needs {
    bool values; /* all that objects hold, such as the contents of large byte arrays */
    bool stacks; /* thread labels and whole native stacks */
    bool ledger; /* what accounts for memory outside the live heap */
} hw_needs;

typedef HW_ARRAY(const char *) hw_texts;

/* The first member of each runtime's own state. */
typedef struct hw_runtime {
    const struct hw_runtime_ops *ops;
    hw_image *image;
    hw_needs needs;
    unsigned jobs; /* the threads that it may use, once its heap is open; 0 is one */
    hw_arena arena;
    const char *version;

    /* The rest is set by `open`. */
    hw_spaces heap;    /* sorted; where the objects that count lie */
    hw_spaces statics; /* sorted; objects there are traced, but not counted */
    hw_roots roots;
    unsigned granule_shift; /* objects start at multiples of 1 << this, from their space's start */
    uint64_t pointer_mask;  /* takes the tags off */
    uint32_t
        far_field; /* if not 0, where an irregular object may point to the part of it that is scanned first */
    bool header_is_key;      /* an object's first word is its type's key, so `type_key` is not needed */
    bool has_hints;          /* an object's type follows from what refers to it */
    bool forwards;           /* pointers must go through `canonical` */
    const char *state;       /* "idle", "running" or "collecting" */
    const char *untraceable; /* why there is no heap to trace, if there is none */
    uint64_t thread_count;
    hw_texts notes;
    bool incomplete;
    bool transient; /* another capture would probably be complete */
} hw_runtime;

typedef struct hw_facts {
    HW_ARRAY(hw_setting) settings;
    hw_u64s collections;
} hw_facts;

/* Lets a runtime ask how many of the reachable bytes start within some ranges. */
typedef struct hw_meter {
    hw_error *(*measure)(const struct hw_meter *meter, const hw_ranges *ranges, uint64_t *bytes);
    uint64_t total;
} hw_meter;
typedef HW_ARRAY(hw_figure) hw_figures;

typedef struct hw_runtime_ops {
    const char *name, *title;
    size_t state_size;
    bool is_quick_to_recognise; /* without symbols; such runtimes are tried first */
    bool reads_aarch64;
    const char *root_kinds[HW_ROOT_KINDS];

    /* An error means that this is the runtime, but that it cannot be read. */
    hw_error *(*recognise)(hw_runtime *runtime, bool *recognised);
    void (*release)(hw_runtime *runtime);

    hw_moment (*moment)(hw_runtime *runtime);
    hw_error *(*plan)(hw_runtime *runtime, hw_plan *plan);
    hw_error *(*open)(hw_runtime *runtime);

    /* Optional. Takes an untagged address in the heap to where its object now is. */
    uint64_t (*canonical)(const hw_runtime *runtime, uint64_t address);
    /* Optional. Whether the object is real, but unreadable for the moment. */
    bool (*is_locked)(const hw_runtime *runtime, uint64_t address);
    /* 0 if there is no object. */
    uint64_t (*type_key)(const hw_runtime *runtime, uint64_t address, uint32_t hint);
    /* `type` comes zeroed, but for its key. */
    bool (*describe)(const hw_runtime *runtime, hw_type *type);
    /* `scan` comes empty. The spans must lie within the object, and the object within its space. */
    bool (*scan)(const hw_runtime *runtime, uint64_t address, const hw_type *type, hw_scan *scan);
    bool (*scan_static)(const hw_runtime *runtime, uint64_t address, uint32_t hint, hw_scan *scan);

    /* Names are safe to print, and allocated in `arena` or constant. */
    void (*name_type)(hw_runtime *runtime, const hw_type *type, hw_arena *arena, hw_type_names *names);
    const char *(*name_root)(hw_runtime *runtime, const hw_root *root, hw_arena *arena);

    /* The rest are optional. */

    /* The part of `holder` that points to `held`, such as a frame of a stack; NULL if not worth saying. */
    const char *(*name_edge)(hw_runtime *runtime, uint64_t holder, uint64_t held, hw_arena *arena);
    /* Appends the thread objects that have this id or label. */
    hw_error *(*find_threads)(hw_runtime *runtime, const char *id_or_label, hw_u64s *addresses);
    hw_error *(*facts)(hw_runtime *runtime, hw_arena *arena, hw_facts *facts);
    /* The reachable heap as the runtime's own statistics would count it. */
    hw_error *(*account)(hw_runtime *runtime, const hw_meter *meter, hw_figures *figures);
    /* Appends roots that reach every object in the heap, garbage too. */
    hw_error *(*list_objects)(hw_runtime *runtime, hw_roots *objects);

    /* Sets only `kind` and `closure_type`. A runtime that has this gives each thunk and function of no family
     * a row of its own, which is named only if it is shown. */
    void (*name_kind)(hw_runtime *runtime, const hw_type *type, hw_type_names *names);

    /* Each is NULL where the runtime cannot answer that kind of question. */
    const struct hw_value_ops *values;  /* runtime/value.h */
    const struct hw_stack_ops *stacks;  /* runtime/stack.h */
    const struct hw_ledger_ops *ledger; /* runtime/ledger.h */
    const struct hw_redact_ops *redact; /* runtime/redact.h */
    const struct hw_label_ops *labels;  /* runtime/labels.h */
} hw_runtime_ops;

/* Finds the runtime of an image, which must outlive it. */
hw_error *hw_runtime_recognise(hw_image *image, hw_needs needs, hw_runtime **runtime);
hw_error *hw_runtime_capture(hw_runtime *runtime, hw_work *work, const hw_limits *limits);
void hw_runtime_destroy(hw_runtime *runtime);

/* Says that the answer lacks something, and why. */
hw_error *hw_runtime_lacks(hw_runtime *runtime, const char *note);

#endif
