#include "runtime/ddc/objects.h"

#include "runtime/ddc/names.h"

/* Before 2019 an array looks like a constructor, and each length should not be a type of its own. */
enum { MOST_FIELDS = 32, CODE_BITS = 52 };

const char *const hw_ddc_kind_names[DDC_KINDS] = {"", "Thunk", "Boxed", "Raw", "Mixed", "Small"};

static ddc_kind kind_of(ddc_layout layout, uint8_t format) {
    static const ddc_kind EARLY[16] = {[1] = DDC_THUNK, DDC_BOXED, DDC_RAW, DDC_MIXED},
                          LATE[16] = {[1] = DDC_THUNK, DDC_BOXED, DDC_RAW, [5] = DDC_MIXED};
    if ((format & DDC_FORMAT_MASK) == DDC_FORMAT_OTHER)
        return (layout == DDC_2019 ? LATE : EARLY)[format >> 4];
    return (format & DDC_FORMAT_MASK) == DDC_FORMAT_SMALL ? DDC_SMALL : DDC_NO_OBJECT;
}

static uint64_t small_word(ddc_layout layout) { return layout == DDC_2019 ? DDC_WORD : sizeof(uint32_t); }

static void place_pointers(ddc_object *object, uint64_t at, uint64_t count) {
    object->pointers_at = at;
    object->pointer_count = count;
    object->size = at + count * DDC_WORD;
}

/* The payload runs from `at` to the end. */
static bool place_payload(ddc_object *object, uint64_t at, uint64_t size) {
    object->payload_at = at;
    object->payload_size = size - at;
    object->size = size;
    return size >= at;
}

static bool decode_body(bool is_late, uint64_t room, ddc_object *object) {
    const uint8_t *rest = object->bytes + sizeof(uint32_t);
    switch (object->kind) {
    case DDC_THUNK:
        object->params = rest[is_late ? 3 : 0];
        object->boxes = rest[1];
        object->runs = rest[is_late ? 0 : 3];
        place_pointers(object, 2 * DDC_WORD, rest[2]);
        return true;
    case DDC_BOXED:
        object->tag = is_late ? rest[0] : object->tag;
        place_pointers(object, DDC_WORD, hw_load32(rest) >> (is_late ? 8 : 0));
        return true;
    case DDC_RAW:
        return place_payload(object, DDC_WORD, hw_load32(rest));
    case DDC_MIXED:
        if (is_late) {
            place_payload(object, DDC_WORD, DDC_WORD + hw_load16(rest + 2) * DDC_WORD);
            place_pointers(object, object->size, hw_load16(rest));
            return true;
        }
        place_pointers(object, 2 * DDC_WORD, hw_load32(rest));
        return room >= 2 * DDC_WORD &&
               place_payload(object, object->size, hw_load64(object->bytes + DDC_WORD));
    default:
        return false;
    }
}

bool hw_ddc_decode(ddc_layout layout, const hw_segment *space, uint64_t address, ddc_object *object) {
    uint64_t room = space->end - address;
    if (address < space->start || address >= space->end || room < sizeof(uint32_t))
        return false;
    const uint8_t *bytes = space->bytes + (address - space->start);
    *object = (ddc_object){.address = address, .bytes = bytes, .kind = kind_of(layout, *bytes)};
    *(layout == DDC_2019 ? &object->info : &object->tag) = hw_load32(bytes) >> 8;
    if (object->kind == DDC_SMALL)
        place_payload(object, small_word(layout), (1 + (*bytes >> 4)) * small_word(layout));
    else if (room < DDC_WORD || !decode_body(layout == DDC_2019, room, object))
        return false;
    return object->size <= room && (layout == DDC_043 || !(object->size % small_word(layout)));
}

ddc_type hw_ddc_type_of(const ddc_runtime *ddc, const ddc_object *object) {
    ddc_type type = {object->kind, object->info, object->info ? object->info : object->tag, DDC_VARIES};
    if (object->kind == DDC_THUNK && !type.has_info)
        type.id = hw_load64(object->bytes + DDC_THUNK_CODE) & (((uint64_t)1 << CODE_BITS) - 1);
    if (object->kind == DDC_SMALL)
        type.count = (uint32_t)(object->payload_size / small_word(ddc->layout));
    if (object->kind == DDC_BOXED && object->pointer_count <= MOST_FIELDS && !ddc_is_array(type))
        type.count = (uint32_t)object->pointer_count;
    return type;
}

uint64_t hw_ddc_type_key(const hw_runtime *runtime, uint64_t address, uint32_t hint) {
    (void)hint;
    const ddc_runtime *ddc = ddc_of_const(runtime);
    ddc_object object;
    return hw_ddc_object_at(ddc, address, &object) ? ddc_pack_type(hw_ddc_type_of(ddc, &object)) : 0;
}

bool hw_ddc_describe(const hw_runtime *runtime, hw_type *described) {
    const ddc_runtime *ddc = ddc_of_const(runtime);
    ddc_type type = ddc_unpack_type(described->key);
    if (type.kind == DDC_SMALL)
        described->shape.size = (uint32_t)((1 + type.count) * small_word(ddc->layout));
    else if (type.count != DDC_VARIES)
        described->shape =
            (hw_shape){(uint32_t)((1 + type.count) * DDC_WORD), DDC_WORD, type.count, HW_NO_TAIL};

    /* Evaluation is strict: a Thunk is a function that waits for arguments or to be run. */
    described->role = type.kind == DDC_THUNK   ? HW_ROLE_FUNCTION
                      : type.kind == DDC_RAW   ? HW_ROLE_BYTES
                      : ddc_is_array(type)     ? HW_ROLE_ARRAY
                      : ddc_is_reference(type) ? HW_ROLE_CELL
                                               : HW_ROLE_DATA;
    if (ddc_is_array(type) || ddc_is_reference(type))
        described->element_slots = HW_ALL_SLOTS;
    if (hw_ddc_is_named(ddc, type, "Data.List", "Cons")) {
        described->container = "list";
        described->element_slots = 1;
        described->is_entry = true;
    }
    return true;
}

bool hw_ddc_scan(const hw_runtime *runtime, uint64_t address, const hw_type *type, hw_scan *scan) {
    (void)type;
    ddc_object object;
    if (!hw_ddc_object_at(ddc_of_const(runtime), address, &object))
        return false;
    scan->size = object.size;
    hw_scan_pointers(scan, object.bytes + object.pointers_at, object.pointer_count, 0);
    return true;
}
