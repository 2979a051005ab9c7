/* The live roots of one frame: each place that its record's pairs name, once, and its stack objects. */
#include "runtime/statepoint/statepoint.h"

#include <inttypes.h>

enum { POINTER_BYTES = 8 };

/* Of one frame. A record has fewer than 2^15 pairs, but each may claim to be of long vectors. */
enum { MOST_POINTERS = 1 << 20 };

typedef struct lister {
    hw_map seen;
    const hw_image *image;
    const mapped_frame *frame;
    hw_arena *arena;
    hw_slots *slots;
    uint64_t pointers;
} lister;

/* A vector of pointers is one location. */
static hw_location element_of(hw_location location, unsigned index) {
    if (location.kind == HW_LOCATION_INDIRECT && location.size > POINTER_BYTES) {
        location.offset = (int32_t)((uint32_t)location.offset + POINTER_BYTES * index);
        location.size = POINTER_BYTES;
    }
    return location;
}

static bool evaluate(const lister *self, const hw_location *location, uint64_t *value) {
    const hw_registers *registers = self->frame->registers;
    *value = location->constant;
    if (location->kind >= HW_LOCATION_CONSTANT)
        return true;
    if (!hw_register_known(registers, location->dwarf_register))
        return false;
    uint64_t base = registers->value[location->dwarf_register], size = hw_min(location->size, POINTER_BYTES);
    uint64_t address = base + (uint64_t)(int64_t)location->offset;
    if (location->kind == HW_LOCATION_INDIRECT)
        return hw_image_read(self->image, address, value, size);
    if (location->kind == HW_LOCATION_REGISTER)
        memcpy(value, &base, size);
    else
        *value = address;
    return true;
}

static const char *text_of(const lister *self, const hw_location *location) {
    char text[HW_LOCATION_TEXT + 1];
    *hw_write_location(text, self->frame->map, location) = '\0';
    return hw_arena_string(self->arena, text);
}

static uint64_t key_of(const hw_location *location) {
    return (uint64_t)location->kind << 48 | (uint64_t)location->dwarf_register << 32 |
           (uint32_t)location->offset;
}

static const char *describe_derived(const lister *self, const hw_slot *slot, const hw_location *base) {
    uint64_t start;
    if (slot->is_unknown || !evaluate(self, base, &start))
        return hw_arena_format(self->arena, "derived from %s", text_of(self, base));
    return hw_arena_format(self->arena, "derived from %s, offset %" PRId64, text_of(self, base),
                           (int64_t)(slot->word - start));
}

static hw_error *add(lister *self, const hw_location *location, const hw_location *base) {
    if (location->kind >= HW_LOCATION_CONSTANT || hw_map_get(&self->seen, key_of(location), NULL))
        return NULL;
    HW_TRY(hw_map_put(&self->seen, key_of(location), 0));
    hw_slot slot = {.location = text_of(self, location), .is_raw = true};
    slot.is_unknown = !evaluate(self, location, &slot.word);
    if (key_of(base) != key_of(location))
        slot.note = describe_derived(self, &slot, base);
    else if (location->kind == HW_LOCATION_DIRECT)
        slot.note = "an object on the stack";
    return HW_APPEND(self->slots, slot);
}

static hw_error *add_pair(lister *self, hw_location bases, hw_location derived_pointers) {
    self->pointers += derived_pointers.size / POINTER_BYTES;
    if (self->pointers > MOST_POINTERS)
        return hw_fail(HW_ERROR_TARGET, "the stack maps of %s are damaged: a record lists over %d pointers",
                       self->frame->map->file, MOST_POINTERS);
    for (unsigned i = 0; !i || i < derived_pointers.size / POINTER_BYTES; i++) {
        hw_location base = element_of(bases, i), derived = element_of(derived_pointers, i);
        HW_TRY(add(self, &base, &base));
        HW_TRY(add(self, &derived, &base));
    }
    return NULL;
}

hw_error *hw_statepoint_roots(hw_runtime *runtime, const hw_frame *frame, hw_arena *arena, hw_slots *slots) {
    HW_SCOPED_MAP lister self = {
        .image = runtime->image, .frame = frame->cursor, .arena = arena, .slots = slots};
    const hw_stackmap_record *record = &self.frame->record;
    for (size_t i = record->statepoint.first_pair; i < record->statepoint.first_object; i += 2)
        HW_TRY(add_pair(&self, hw_stackmap_location(record, i), hw_stackmap_location(record, i + 1)));
    for (size_t i = record->statepoint.first_object; i < record->location_count; i++) {
        hw_location object = hw_stackmap_location(record, i);
        HW_TRY(add(&self, &object, &object));
    }
    return NULL;
}
