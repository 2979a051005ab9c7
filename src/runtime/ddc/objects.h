/* One object, whichever layout it has. */
#ifndef HW_RUNTIME_DDC_OBJECTS_H
#define HW_RUNTIME_DDC_OBJECTS_H

#include "runtime/ddc/ddc.h"

typedef enum ddc_kind {
    DDC_NO_OBJECT,
    DDC_THUNK,
    DDC_BOXED,
    DDC_RAW,
    DDC_MIXED,
    DDC_SMALL,
    DDC_KINDS
} ddc_kind;
extern const char *const hw_ddc_kind_names[DDC_KINDS];

/* The first byte. With neither of the low bits, the first word is a forwarding address. */
enum { DDC_FORMAT_MASK = 3, DDC_FORMAT_SMALL = 3, DDC_FORMAT_OTHER = 1, DDC_IN_REGION = 4, DDC_ANCHORED = 8 };

/* Within a thunk, and within a vector or a text literal. */
enum { DDC_THUNK_CODE = 8, DDC_RAW_COUNT = 8, DDC_RAW_ELEMENTS = 12 };

/* The info indices that every program has. Arrays and references borrow those of TextLit and Unit. */
enum ddc_fixed_info {
    DDC_UNIT = 1,
    DDC_TEXT_LITERAL,
    DDC_BOOL,
    DDC_NAT,
    DDC_INT,
    DDC_SIZE,
    DDC_WORD8,
    DDC_WORD16,
    DDC_WORD32,
    DDC_WORD64,
    DDC_FLOAT32,
    DDC_FLOAT64,
    DDC_ADDR,
    DDC_PTR,
};

typedef struct ddc_object {
    uint64_t address, size;
    const uint8_t *bytes;
    ddc_kind kind;
    uint32_t tag;
    uint32_t info; /* 0 if it has none */
    uint64_t pointers_at, pointer_count;
    uint64_t payload_at, payload_size; /* what is no pointer */
    uint8_t params, boxes, runs;       /* of a thunk */
} ddc_object;

/* Decodes what lies at an address within `space`. False unless that is a whole object. */
bool hw_ddc_decode(ddc_layout layout, const hw_segment *space, uint64_t address, ddc_object *object);

/* spaces.c: the object that a pointer leads to. */
bool hw_ddc_object_at(const ddc_runtime *ddc, uint64_t pointer, ddc_object *object);

static inline uint64_t ddc_pointer(const ddc_object *object, uint64_t index) {
    return hw_load64(object->bytes + object->pointers_at + index * DDC_WORD);
}

/* What objects of one type have in common; it packs into a type's key. */
typedef struct ddc_type {
    ddc_kind kind;
    bool has_info;
    uint64_t id;    /* an info index, else a thunk's code or a tag */
    uint32_t count; /* a Boxed's pointers or a Small's words, if that belongs to the type; else DDC_VARIES */
} ddc_type;

enum { DDC_VARIES = 0xff };

ddc_type hw_ddc_type_of(const ddc_runtime *ddc, const ddc_object *object);

static inline uint64_t ddc_pack_type(ddc_type type) {
    return type.id << 12 | type.count << 4 | (type.has_info ? 8U : 0) | type.kind;
}

static inline ddc_type ddc_unpack_type(uint64_t key) {
    return (ddc_type){key & 7, key >> 3 & 1, key >> 12, key >> 4 & DDC_VARIES};
}

static inline bool ddc_is_array(ddc_type type) {
    return type.kind == DDC_BOXED && type.has_info && type.id == DDC_TEXT_LITERAL;
}

static inline bool ddc_is_reference(ddc_type type) {
    return type.kind == DDC_BOXED && type.has_info && type.id == DDC_UNIT && type.count == 1;
}

uint64_t hw_ddc_type_key(const hw_runtime *runtime, uint64_t address, uint32_t hint);
bool hw_ddc_describe(const hw_runtime *runtime, hw_type *type);
bool hw_ddc_scan(const hw_runtime *runtime, uint64_t address, const hw_type *type, hw_scan *scan);

#endif
