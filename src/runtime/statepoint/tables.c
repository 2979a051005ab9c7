/* The format, as in LLVM's "Stack maps and patch points". A table has no length, and a record does not name
 * its function: records are dealt out in order, by the functions' counts. */
#include "runtime/statepoint/maps.h"

#include <inttypes.h>

enum { LOCATION_BYTES = 12, LIVE_OUT_BYTES = 4, LEAST_RECORD_BYTES = 24, ALIGNMENT = 8 };

/* A statepoint's leading constants, and the most that LLVM puts in the first two. */
enum { CONVENTION, FLAGS, DEOPT_COUNT, LEADING_CONSTANTS };
enum { MAX_CONVENTION = 1023, MAX_FLAGS = 3 };

static hw_byte_order order_of(bool big_endian) { return big_endian ? HW_BIG_ENDIAN : HW_LITTLE_ENDIAN; }

HW_INLINE hw_location decode_location(const hw_stackmap_record *record, size_t index) {
    hw_cursor cursor = hw_cursor_over(record->encoded_locations + index * LOCATION_BYTES, LOCATION_BYTES,
                                      order_of(record->big_endian));
    hw_location location = {.kind = hw_cursor_u8(&cursor)};
    hw_cursor_take(&cursor, 1);
    location.size = hw_cursor_u16(&cursor);
    location.dwarf_register = hw_cursor_u16(&cursor);
    hw_cursor_take(&cursor, 2);
    location.offset = (int32_t)hw_cursor_u32(&cursor);
    return location;
}

hw_location hw_stackmap_location(const hw_stackmap_record *record, size_t index) {
    hw_location location = decode_location(record, index);
    if (location.kind == HW_LOCATION_CONSTANT)
        location.constant = (uint64_t)(int64_t)location.offset;
    else if (location.kind == HW_LOCATION_CONSTANT_INDEX)
        location.constant = record->constants[(uint32_t)location.offset];
    return location;
}

hw_location hw_stackmap_live_out(const hw_stackmap_record *record, size_t index) {
    hw_cursor cursor = hw_cursor_over(record->encoded_live_outs + index * LIVE_OUT_BYTES, LIVE_OUT_BYTES,
                                      order_of(record->big_endian));
    hw_location location = {.kind = HW_LOCATION_REGISTER, .dwarf_register = hw_cursor_u16(&cursor)};
    hw_cursor_take(&cursor, 1);
    location.size = hw_cursor_u8(&cursor);
    return location;
}

/* The cursor's start is aligned. */
HW_INLINE void decode_record(hw_cursor *cursor, hw_stackmap_record *record) {
    record->big_endian = cursor->order == HW_BIG_ENDIAN;
    record->id = hw_cursor_u64(cursor);
    record->offset = hw_cursor_u32(cursor);
    hw_cursor_take(cursor, 2);
    record->location_count = hw_cursor_u16(cursor);
    record->encoded_locations = hw_cursor_take(cursor, record->location_count * LOCATION_BYTES);
    hw_cursor_align(cursor, ALIGNMENT);
    hw_cursor_take(cursor, 2);
    record->live_out_count = hw_cursor_u16(cursor);
    record->encoded_live_outs = hw_cursor_take(cursor, record->live_out_count * LIVE_OUT_BYTES);
    hw_cursor_align(cursor, ALIGNMENT);
    record->encoded_next = cursor->bytes + cursor->offset;
}

static bool read_statepoint(const hw_stackmap_record *record, hw_statepoint *statepoint) {
    if (record->location_count < LEADING_CONSTANTS || record->live_out_count)
        return false;
    uint32_t leading[LEADING_CONSTANTS];
    for (size_t i = 0; i < LEADING_CONSTANTS; i++) {
        hw_location location = decode_location(record, i);
        if (location.kind != HW_LOCATION_CONSTANT)
            return false;
        leading[i] = (uint32_t)location.offset;
    }
    size_t first_pair = (size_t)LEADING_CONSTANTS + leading[DEOPT_COUNT], end = record->location_count;
    if (leading[CONVENTION] > MAX_CONVENTION || leading[FLAGS] > MAX_FLAGS || first_pair > end)
        return false;
    while (end > first_pair && decode_location(record, end - 1).kind == HW_LOCATION_DIRECT)
        end--;
    *statepoint = (hw_statepoint){leading[CONVENTION], leading[FLAGS], LEADING_CONSTANTS, first_pair, end};
    return (end - first_pair) % 2 == 0;
}

bool hw_stackmap_next_record(const hw_stackmap *map, const hw_stackmap_function *function,
                             hw_stackmap_record *record) {
    const uint8_t *at = record->encoded_next ? record->encoded_next : function->encoded_records;
    uint64_t left = function->bytes - STACKMAP_FUNCTION_BYTES - (uint64_t)(at - function->encoded_records);
    if (!left)
        return false;
    hw_cursor cursor = hw_cursor_over(at, left, order_of(map->big_endian));
    decode_record(&cursor, record);
    record->constants = map->tables[function->table].constants;
    record->is_statepoint = !cursor.overrun && read_statepoint(record, &record->statepoint);
    return !cursor.overrun;
}

static hw_error *damaged(const stackmaps *maps, uint64_t offset, const char *reason) {
    return hw_fail(HW_ERROR_TARGET, "the stack maps of %s are damaged at byte %" PRIu64 " of the section: %s",
                   maps->view.file, offset, reason);
}

static hw_error *check_record(const stackmaps *maps, const hw_stackmap_table *table, hw_cursor *cursor) {
    uint64_t offset = cursor->offset;
    hw_stackmap_record record;
    decode_record(cursor, &record);
    if (cursor->overrun)
        return damaged(maps, offset,
                       "a record runs past the end; the section is truncated, or a count is wrong");
    for (size_t i = 0; i < record.location_count; i++) {
        hw_location location = decode_location(&record, i);
        if (location.kind < HW_LOCATION_REGISTER || location.kind > HW_LOCATION_CONSTANT_INDEX)
            return damaged(maps, offset, "a record has a location of no known kind");
        if (location.kind == HW_LOCATION_CONSTANT_INDEX && (uint32_t)location.offset >= table->constant_count)
            return damaged(maps, offset, "a record refers to a constant that its table lacks");
    }
    return NULL;
}

static hw_error *parse_functions(stackmaps *maps, const hw_stackmap_table *table, hw_cursor entries,
                                 hw_cursor *cursor) {
    static const char MISMATCH[] = "the functions' record counts do not add up to the header's";
    uint64_t records_left = table->record_count;
    while (hw_cursor_left(&entries)) {
        hw_stackmap_function function = {.table = maps->tables.count,
                                         .encoded_records = cursor->bytes + cursor->offset};
        function.address = hw_cursor_u64(&entries);
        function.stack_size = hw_cursor_u64(&entries);
        function.record_count = hw_cursor_u64(&entries);
        if (__builtin_sub_overflow(records_left, function.record_count, &records_left))
            return damaged(maps, table->offset, MISMATCH);
        uint64_t start = cursor->offset;
        for (size_t i = 0; i < function.record_count; i++)
            HW_TRY(check_record(maps, table, cursor));
        function.bytes = STACKMAP_FUNCTION_BYTES + cursor->offset - start;
        HW_TRY(HW_APPEND(&maps->functions, function));
    }
    return records_left ? damaged(maps, table->offset, MISMATCH) : NULL;
}

static hw_error *parse_table(stackmaps *maps, hw_cursor *cursor) {
    hw_stackmap_table table = {.offset = cursor->offset};
    table.version = hw_cursor_u8(cursor);
    if (table.version != STACKMAP_VERSION)
        return hw_fail(HW_ERROR_UNSUPPORTED,
                       "the stack map at byte %" PRIu64
                       " of the section in %s has version %u; only version 3 "
                       "is supported",
                       table.offset, maps->view.file, table.version);
    hw_cursor_take(cursor, 3);
    table.function_count = hw_cursor_u32(cursor);
    table.constant_count = hw_cursor_u32(cursor);
    table.record_count = hw_cursor_u32(cursor);
    if (cursor->overrun)
        return damaged(maps, table.offset, "a header runs past the end; the section is truncated");
    hw_cursor entries = hw_cursor_part(cursor, table.function_count, STACKMAP_FUNCTION_BYTES);
    hw_cursor encoded_constants = hw_cursor_part(cursor, table.constant_count, sizeof(uint64_t));
    if (cursor->overrun || !hw_cursor_holds(cursor, table.record_count, LEAST_RECORD_BYTES))
        return damaged(maps, table.offset,
                       "a header counts more than there is; the section is truncated, or a count is wrong");

    uint64_t *constants = HW_NEW(&maps->arena, uint64_t, table.constant_count);
    if (maps->arena.failed)
        return HW_NO_MEMORY;
    for (size_t i = 0; i < table.constant_count; i++)
        constants[i] = hw_cursor_u64(&encoded_constants);
    table.constants = constants;
    HW_TRY(parse_functions(maps, &table, entries, cursor));
    table.bytes = cursor->offset - table.offset;
    maps->view.record_count += table.record_count;
    maps->view.bytes += table.bytes;
    return HW_APPEND(&maps->tables, table);
}

/* Linkers pad between tables, and a section cut from a PE image is padded to a whole sector. */
static void skip_padding(hw_cursor *cursor) {
    static const uint8_t ZEROS[ALIGNMENT];
    for (uint64_t size; (size = hw_min(hw_cursor_left(cursor), ALIGNMENT));) {
        if (memcmp(cursor->bytes + cursor->offset, ZEROS, size) != 0)
            return;
        hw_cursor_take(cursor, size);
    }
}

hw_error *hw_stackmaps_parse(stackmaps *maps, const uint8_t *section, uint64_t size) {
    hw_cursor cursor = hw_cursor_over(section, size, order_of(maps->view.big_endian));
    for (skip_padding(&cursor); hw_cursor_left(&cursor); skip_padding(&cursor))
        HW_TRY(parse_table(maps, &cursor));
    maps->view.cpu = maps->cpu ? maps->cpu->name : NULL;
    maps->view.tables = maps->tables.at;
    maps->view.table_count = maps->tables.count;
    maps->view.functions = maps->functions.at;
    maps->view.function_count = maps->functions.count;
    return NULL;
}

void hw_stackmaps_release(stackmaps *maps) {
    free(maps->tables.at);
    free(maps->functions.at);
    hw_arena_release(&maps->arena);
    *maps = (stackmaps){0};
}
