/* Indexes over the reachable objects, for any number of questions about single ones.
 *
 * An object is its number in the dominator tree: numbers are dense, and in the order of addresses. Nothing
 * here may be read while that tree is grouped, as it is during hw_ask_overview. */
#ifndef HW_ANALYSIS_OBJECTS_OBJECTS_H
#define HW_ANALYSIS_OBJECTS_OBJECTS_H

#include "analysis/groups/groups.h"
#include "heapwright/objects.h"

enum { HW_LIST_BLOCK = 512 };

/* A list of objects for each key. */
typedef struct hw_lists {
    uint32_t *starts, *items;
    /* For each whole block of `items`, where the one that retains most is. Set with HW_WITH_CHAMPIONS. */
    uint32_t *champions;
    hw_region start_storage, item_storage, champion_storage;
} hw_lists;

typedef struct hw_list {
    const uint32_t *at;
    size_t count;
} hw_list;

static inline hw_list hw_list_of(const hw_lists *lists, uint32_t key) {
    return (hw_list){lists->items + lists->starts[key], lists->starts[key + 1] - lists->starts[key]};
}

enum hw_objects_part {
    HW_WITH_RETAINED = 1,
    HW_WITH_DOMINATED = 2,
    HW_WITH_REFERRERS = 4,
    HW_WITH_INSTANCES = 8,
    HW_WITH_PATHS = 16,
    HW_WITH_CHAMPIONS = 32 | 15, /* in all lists */
    HW_WITH_EVERYTHING = 63,
};

struct hw_objects {
    hw_target *target;
    const hw_tree *tree; /* of dominators; it also gives each object's type and address */
    hw_readers readers;  /* the first is the calling thread's */
    unsigned parts;      /* which of the rest have been built */

    uint64_t *retained;
    hw_lists dominated; /* by object, in order; the key `tree->count` has the top of the tree */
    hw_lists instances; /* by type id, in order */

    /* An unshared object's one referrer is its parent, so only the shared have a list. */
    hw_lists referrers; /* by rank in `shared`: a source for each edge, in no order */
    uint64_t *shared;   /* a bit for each object */
    uint32_t *shared_before, shared_count;

    hw_tree shortest; /* its labels are cohorts of `paths` */
    hw_groups paths;  /* each cohort's example is its deepest object */
    uint32_t *depths; /* edges from the nearest root's own object */
    hw_map shortcuts;
    hw_region retained_storage, shared_storage, depth_storage;
};

/* Builds those of these parts that are still missing. */
hw_error *hw_objects_need(hw_objects *objects, unsigned parts);

static inline uint32_t hw_object_type(const hw_objects *objects, uint32_t object) {
    return hw_label_type(objects->tree->labels[object]);
}

/* Its key in `referrers`, or HW_NONE. */
static inline uint32_t hw_shared_rank(const hw_objects *objects, uint32_t object) {
    return hw_bit(objects->shared, object) ? hw_bit_rank(objects->shared, objects->shared_before, object)
                                           : HW_NONE;
}

static inline hw_list hw_referrers_of(const hw_objects *objects, uint32_t object) {
    uint32_t rank = hw_shared_rank(objects, object);
    const uint32_t *parent = &objects->tree->parents[object];
    return rank == HW_NONE ? (hw_list){parent, !(*parent & HW_ROOTED)}
                           : hw_list_of(&objects->referrers, rank);
}

/* More is retained, or as much at a lower address. */
static inline bool hw_retains_more(const hw_objects *objects, uint32_t object, uint32_t other) {
    const uint64_t *retained = objects->retained;
    return retained[object] > retained[other] || (retained[object] == retained[other] && object < other);
}

/* Outdates the reader's edge cursor if the object's type is irregular. */
uint64_t hw_object_bytes(const hw_objects *objects, hw_reader *reader, uint32_t object);

typedef struct hw_edge {
    uint64_t pointer; /* as it lies in the object */
    uint64_t slot;    /* counts the object's pointers, and then its links */
    uint32_t to;      /* HW_NONE if it leads to no object that counts, such as a static one */
    bool is_link;     /* no field holds it; see hw_link */
} hw_edge;

/* Valid until its reader decodes another object. */
typedef struct hw_edge_cursor {
    const hw_objects *objects;
    hw_pointer_cursor pointers;
    const hw_link *link;
    uint64_t slot, count; /* with the links */
    uint64_t bytes;       /* of the object */
} hw_edge_cursor;

/* Takes a place, which a pass gets from hw_tree_chunk far sooner than from hw_tree_place. If memory runs
 * out there are no edges, and the reader says so. */
hw_edge_cursor hw_edges_at(const hw_objects *objects, hw_reader *reader, uint64_t place);
bool hw_next_edge(hw_edge_cursor *cursor, hw_edge *edge);

/* The folded shortest path, but for its `matches`. It needs HW_WITH_PATHS. */
hw_error *hw_object_path(hw_objects *objects, uint32_t object, hw_arena *arena, hw_path *path);

#endif
