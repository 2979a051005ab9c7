/* A runtime's objects as the graph sees them.
 *
 * Every granule of every space has a number, its place: the heap's come first, then the static ones.
 *
 * Functions that take `direct` are compiled twice. The direct form serves one space of word-aligned
 * objects with tagged pointers and their type's key as their first word, and makes no calls for them. */
#ifndef HW_GRAPH_HEAP_H
#define HW_GRAPH_HEAP_H

#include "base/map.h"
#include "runtime/runtime.h"

#define HW_NOWHERE UINT64_MAX
enum { HW_MAX_TYPES = 1 << 23 };

typedef struct hw_space {
    uint64_t first_place;
    uint64_t start, size;
    const uint8_t *bytes;
} hw_space;

typedef struct hw_known_type {
    hw_type type;
    uint32_t id;
    uint32_t family; /* the id of one of the family's types */
} hw_known_type;

typedef struct hw_heap {
    hw_runtime *runtime;
    hw_work *work;
    HW_ARRAY(hw_space) spaces;
    uint64_t heap_places, places;
    uint64_t heap_bytes;
    bool direct;
    hw_region hints; /* one for each place, if the runtime has hints */

    pthread_mutex_t types_lock;
    HW_ARRAY(hw_known_type *) types; /* by id */
    hw_map type_ids, families;
    hw_arena arena;
} hw_heap;

/* Release it whether or not this fails. */
hw_error *hw_heap_open(hw_runtime *runtime, hw_work *work, hw_heap *heap);
void hw_heap_release(hw_heap *heap);

/* Takes tags off, and follows forwarding. */
uint64_t hw_heap_canonical(const hw_heap *heap, uint64_t pointer);

/* The place that a pointer leads to, heap or static; HW_NOWHERE if it leads to neither. */
uint64_t hw_heap_place(const hw_heap *heap, uint64_t pointer);

/* The same, but HW_NOWHERE for a static object too. */
uint64_t hw_heap_place_within(const hw_heap *heap, uint64_t pointer);

/* HW_NOWHERE unless a granule of that space starts at the address. */
static inline uint64_t hw_place_in(const hw_heap *heap, const hw_space *space, uint64_t address) {
    unsigned shift = heap->runtime->granule_shift;
    uint64_t offset = address - space->start, granule = offset >> shift;
    return granule << shift == offset && granule < space->size >> shift ? space->first_place + granule
                                                                        : HW_NOWHERE;
}

const hw_space *hw_heap_space(const hw_heap *heap, uint64_t place);
uint64_t hw_heap_address(const hw_heap *heap, uint64_t place);

/* What the first pointer to reach the place said of its type; 0 if the runtime has no hints. */
static inline uint32_t hw_heap_hint(const hw_heap *heap, uint64_t place) {
    return heap->hints.bytes ? ((const uint32_t *)heap->hints.bytes)[place] : 0;
}

/* For a hot loop that makes no calls. As a function of its own, it has all the registers. */
#define HW_OUTLINE static __attribute__((noinline))

/* What a hot loop keeps in registers. */
typedef struct hw_lens {
    const hw_heap *heap;
    const uint8_t *bytes;
    uint64_t start, places;
} hw_lens;

static inline hw_lens hw_lens_of(const hw_heap *heap) {
    return (hw_lens){heap, heap->spaces.at[0].bytes, heap->spaces.at[0].start, heap->heap_places};
}

/* At least `lens->places` if the pointer does not lead into the heap. */
HW_INLINE uint64_t hw_lens_place(const hw_lens *lens, bool direct, uint64_t pointer) {
    return direct ? (pointer - lens->start) / 8 : hw_heap_place_within(lens->heap, pointer);
}

/* A quick object is a regular one of at most this many words, or has a tail of at most as many pointers. */
enum { HW_QUICK_WORDS = 64 };

/* One thread's copy of a type, with its own tally. It fills a cache line. */
typedef struct hw_cached_type {
    _Alignas(64) uint64_t quick_key; /* the key of a regular quick type; else one that is sought elsewhere */
    uint64_t key;                    /* 0 in an empty entry */
    hw_shape shape;
    uint32_t id;
    const hw_type *type;
    uint64_t objects, irregular_bytes;
} hw_cached_type;

/* Decodes objects for one thread. All zeros, but for `heap`, is a new one. */
typedef struct hw_reader {
    _Alignas(64) hw_heap *heap;
    hw_cached_type *cache;
    size_t mask, cached;
    hw_scan scan;
    hw_u64s static_references; /* of the types that were met since this was last emptied */
    bool out_of_memory;
} hw_reader;

hw_error *hw_reader_reset(hw_reader *reader);
void hw_reader_release(hw_reader *reader);

typedef struct hw_readers {
    hw_reader at[HW_MAX_JOBS];
} hw_readers;

hw_error *hw_readers_open(hw_readers *readers, hw_heap *heap);
void hw_readers_release(hw_readers *readers);

/* Decodes any object into the reader's scan. NULL if there is none, or if memory ran out. */
hw_cached_type *hw_read_object(hw_reader *reader, uint64_t place);

/* The pointers of the object that a reader has decoded. Valid until it decodes another. */
typedef struct hw_pointer_cursor {
    const hw_span *span;
    size_t spans_left;
    uint64_t within;
} hw_pointer_cursor;

HW_INLINE hw_pointer_cursor hw_pointers_of(const hw_reader *reader) {
    return (hw_pointer_cursor){reader->scan.spans.at, reader->scan.spans.count, 0};
}

HW_INLINE bool hw_next_pointer(hw_pointer_cursor *cursor, uint64_t *pointer) {
    for (; cursor->spans_left && cursor->within == cursor->span->count; cursor->spans_left--) {
        cursor->span++;
        cursor->within = 0;
    }
    if (cursor->spans_left)
        *pointer = hw_load64(cursor->span->at + cursor->within++ * sizeof *pointer);
    return cursor->spans_left;
}

/* Keys are mostly addresses of tables, whose low bits already differ. */
HW_INLINE size_t hw_cache_index(uint64_t key, size_t mask) { return key / 8 & mask; }

/* The part of a reader that a hot loop keeps in registers. hw_read_object outdates it. */
typedef struct hw_quick_reader {
    hw_cached_type *cache;
    size_t mask;
    const uint8_t *bytes;
    uint64_t places; /* below this, a quick object cannot overrun the heap; 0 unless that is direct */
} hw_quick_reader;

HW_INLINE hw_quick_reader hw_quick_reader_of(const hw_reader *reader) {
    const hw_heap *heap = reader->heap;
    return (hw_quick_reader){reader->cache, reader->mask, heap->spaces.at->bytes,
                             heap->direct ? heap->heap_places - HW_QUICK_WORDS : 0};
}

typedef struct hw_quick_object {
    hw_cached_type *type; /* NULL if the object needs hw_read_object */
    uint64_t pointer_count;
    uint64_t tailed_size; /* 0 for a regular object */
} hw_quick_object;

/* Decodes a quick object whose type has been met before, and makes no call. */
HW_INLINE hw_quick_object hw_read_quick_object(const hw_quick_reader *reader, uint64_t place) {
    if (HW_UNLIKELY(place >= reader->places))
        return (hw_quick_object){0};
    uint64_t key = hw_load64(reader->bytes + place * 8);
    hw_cached_type *type = &reader->cache[hw_cache_index(key, reader->mask)];
    while (HW_UNLIKELY(type->quick_key != key)) {
        if (type->key == key && type->shape.tail) {
            hw_body body = hw_tailed_body(&type->shape, reader->bytes + place * 8);
            bool is_quick = body.pointer_count <= HW_QUICK_WORDS && body.size / 8 <= reader->places - place;
            return is_quick ? (hw_quick_object){type, body.pointer_count, body.size} : (hw_quick_object){0};
        }
        if (type->key == key || !type->key)
            return (hw_quick_object){0};
        type = type == &reader->cache[reader->mask] ? reader->cache : type + 1;
    }
    return (hw_quick_object){type, type->shape.pointer_count, 0};
}

/* Any object's type and size, by the quickest way; NULL and 0 if there is none. The scan is left undefined.
 */
HW_INLINE const hw_cached_type *hw_read_type(hw_reader *reader, uint64_t place, uint64_t *size) {
    hw_quick_reader quick = hw_quick_reader_of(reader);
    hw_quick_object object = hw_read_quick_object(&quick, place);
    if (HW_LIKELY(object.type)) {
        *size = object.type->shape.size + object.tailed_size;
        return object.type;
    }
    reader->scan.wants_size_only = true;
    const hw_cached_type *type = hw_read_object(reader, place);
    reader->scan.wants_size_only = false;
    *size = type ? reader->scan.size : 0;
    return type;
}

#endif
