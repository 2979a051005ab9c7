#include "report/stackmap_records.h"

#include "base/digits.h"

/* No more than one piece is written between two calls of make_room. */
enum { BUFFER_BYTES = 32768, PIECE_BYTES = 512 };
enum { GC_TRANSITION = 1, DEOPT_LIVE_IN = 2 };

/* What LLVM records for a root whose value is undefined. */
#define UNDEFINED_ROOT 0xfefefefeU

typedef struct writer {
    FILE *stream;
    const hw_stackmap *map;
    hw_stackmap_record record;
    char buffer[BUFFER_BYTES];
} writer;

static char *flush(writer *self, const char *at) {
    fwrite(self->buffer, 1, (size_t)(at - self->buffer), self->stream);
    return self->buffer;
}

HW_INLINE char *make_room(writer *self, char *at) {
    return at - self->buffer > BUFFER_BYTES - PIECE_BYTES ? flush(self, at) : at;
}

static char *put_location(const writer *self, char *at, const hw_location *location) {
    at = hw_write_location(at, self->map, location);
    if (location->kind == HW_LOCATION_CONSTANT_INDEX)
        at = hw_write_text(hw_write_unsigned(hw_write_text(at, " (constant "), (uint32_t)location->offset),
                           ")");
    if (location->size != sizeof(uint64_t)) {
        at = hw_write_unsigned(hw_write_text(at, " ("), location->size);
        at = location->size == 1 ? hw_write_text(at, " byte)") : hw_write_text(at, " bytes)");
    }
    return at;
}

static char *put_lines(writer *self, char *at, const char *label, size_t from, size_t to,
                       hw_location (*location_at)(const hw_stackmap_record *, size_t)) {
    for (size_t i = from; i < to; i++) {
        hw_location location = location_at(&self->record, i);
        at = put_location(self, hw_write_text(make_room(self, at), label), &location);
        *at++ = '\n';
    }
    return at;
}

static char *put_pair(writer *self, char *at, size_t index) {
    hw_location base = hw_stackmap_location(&self->record, index);
    hw_location derived = hw_stackmap_location(&self->record, index + 1);
    if (base.kind != derived.kind || base.size != derived.size || base.offset != derived.offset ||
        base.dwarf_register != derived.dwarf_register) {
        at = put_location(self, hw_write_text(at, "    derived   "), &derived);
        return hw_write_text(put_location(self, hw_write_text(at, " from "), &base), "\n");
    }
    at = put_location(self, hw_write_text(at, "    root      "), &base);
    if (base.kind >= HW_LOCATION_CONSTANT)
        at = hw_write_text(at, !base.constant                              ? ": null"
                               : (uint32_t)base.constant == UNDEFINED_ROOT ? ": undefined"
                                                                           : ": constant");
    return hw_write_text(at, "\n");
}

static char *put_statepoint(writer *self, char *at) {
    const hw_statepoint *parts = &self->record.statepoint;
    at = hw_write_unsigned(hw_write_text(at, "  statepoint, convention "), parts->calling_convention);
    if (parts->flags & GC_TRANSITION)
        at = hw_write_text(at, ", GC transition");
    if (parts->flags & DEOPT_LIVE_IN)
        at = hw_write_text(at, ", deopt live-in");
    if (parts->first_pair == self->record.location_count)
        at = hw_write_text(at, ", no roots");
    *at++ = '\n';
    at = put_lines(self, at, "    deopt     ", parts->first_deopt, parts->first_pair, hw_stackmap_location);
    for (size_t i = parts->first_pair; i < parts->first_object; i += 2)
        at = put_pair(self, make_room(self, at), i);
    return put_lines(self, at, "    object    ", parts->first_object, self->record.location_count,
                     hw_stackmap_location);
}

static char *put_record(writer *self, char *at) {
    const hw_stackmap_record *record = &self->record;
    at = hw_write_hex(hw_write_text(at, "  +"), record->offset);
    at = hw_write_unsigned(hw_write_text(at, "  id "), record->id);
    if (record->is_statepoint)
        return put_statepoint(self, at);
    *at++ = '\n';
    at = put_lines(self, at, "    value     ", 0, record->location_count, hw_stackmap_location);
    return put_lines(self, at, "    live-out  ", 0, record->live_out_count, hw_stackmap_live_out);
}

static char *json_register(const writer *self, char *at, const hw_location *location) {
    at = hw_write_register(hw_write_text(at, "\"register\":\""), self->map, location->dwarf_register);
    return hw_write_unsigned(hw_write_text(at, "\",\"dwarf\":"), location->dwarf_register);
}

HW_INLINE char *json_size(char *at, const hw_location *location) {
    return hw_write_text(hw_write_unsigned(hw_write_text(at, ",\"size\":"), location->size), "},");
}

static char *json_location(const writer *self, char *at, const hw_location *location) {
    if (location->kind == HW_LOCATION_CONSTANT) {
        at = hw_write_signed(hw_write_text(at, "{\"kind\":\"constant\",\"value\":"), location->offset);
    } else if (location->kind == HW_LOCATION_CONSTANT_INDEX) {
        at = hw_write_signed(hw_write_text(at, "{\"kind\":\"constant-index\",\"index\":"), location->offset);
        at = hw_write_text(hw_write_hex(hw_write_text(at, ",\"constant\":\""), location->constant), "\"");
    } else {
        at = location->kind == HW_LOCATION_INDIRECT ? hw_write_text(at, "{\"kind\":\"indirect\",")
             : location->kind == HW_LOCATION_DIRECT ? hw_write_text(at, "{\"kind\":\"direct\",")
                                                    : hw_write_text(at, "{\"kind\":\"register\",");
        at = hw_write_signed(hw_write_text(json_register(self, at, location), ",\"offset\":"),
                             location->offset);
    }
    return json_size(at, location);
}

/* Each element is written with a comma after it. Room is made before an element, so the last is at hand. */
HW_INLINE char *close_array(char *at) { return hw_write_text(at - (at[-1] == ','), "]"); }

static char *json_indexes(writer *self, char *at, size_t from, size_t to) {
    for (size_t i = from; i < to; i++)
        at = hw_write_text(hw_write_unsigned(make_room(self, at), i), ",");
    return close_array(at);
}

static char *json_statepoint(writer *self, char *at) {
    const hw_statepoint *parts = &self->record.statepoint;
    at = hw_write_unsigned(hw_write_text(at, ",\"statepoint\":{\"convention\":"), parts->calling_convention);
    at = hw_write_unsigned(hw_write_text(at, ",\"flags\":"), parts->flags);
    at = json_indexes(self, hw_write_text(at, ",\"deopt\":["), parts->first_deopt, parts->first_pair);
    at = hw_write_text(at, ",\"pairs\":[");
    for (size_t i = parts->first_pair; i < parts->first_object; i += 2) {
        at = hw_write_unsigned(hw_write_text(make_room(self, at), "{\"base\":"), i);
        at = hw_write_text(hw_write_unsigned(hw_write_text(at, ",\"derived\":"), i + 1), "},");
    }
    at = hw_write_text(close_array(at), ",\"objects\":[");
    return hw_write_text(json_indexes(self, at, parts->first_object, self->record.location_count), "}");
}

static char *json_record(writer *self, char *at) {
    const hw_stackmap_record *record = &self->record;
    at = hw_write_unsigned(hw_write_text(at, "{\"id\":"), record->id);
    at = hw_write_unsigned(hw_write_text(at, ",\"offset\":"), record->offset);
    at = hw_write_text(at, ",\"locations\":[");
    for (size_t i = 0; i < record->location_count; i++) {
        hw_location location = hw_stackmap_location(record, i);
        at = json_location(self, make_room(self, at), &location);
    }
    at = hw_write_text(close_array(at), ",\"live_outs\":[");
    for (size_t i = 0; i < record->live_out_count; i++) {
        hw_location live_out = hw_stackmap_live_out(record, i);
        at = json_size(json_register(self, hw_write_text(make_room(self, at), "{"), &live_out), &live_out);
    }
    at = close_array(at);
    return hw_write_text(record->is_statepoint ? json_statepoint(self, at) : at, "}");
}

static void write_records(FILE *stream, const hw_stackmap *map, const hw_stackmap_function *function,
                          bool as_json) {
    writer self; /* whose buffer is not worth clearing */
    self.stream = stream;
    self.map = map;
    self.record = (hw_stackmap_record){0};
    char *at = self.buffer;
    for (size_t i = 0; hw_stackmap_next_record(map, function, &self.record); i++) {
        at = make_room(&self, at);
        if (as_json && i)
            *at++ = ',';
        at = as_json ? json_record(&self, at) : put_record(&self, at);
    }
    flush(&self, at);
}

void hw_put_records(FILE *stream, const hw_stackmap *map, const hw_stackmap_function *function) {
    write_records(stream, map, function, false);
}

void hw_json_records(FILE *stream, const hw_stackmap *map, const hw_stackmap_function *function) {
    write_records(stream, map, function, true);
}
