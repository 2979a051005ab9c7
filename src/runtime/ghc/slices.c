/* A slice is a pointer and a few raw words, of which the last is its length:
 *
 *   Text                          the array      offset, length
 *   ByteString from 0.11          its owner      address, length
 *   ByteString before             its owner      address, offset, length
 *
 * A strict field is unpacked, and a constructor keeps its pointers apart from its other words, each in the
 * order of the source. Nothing says which words are whose. So every reading that fits is tried, and the
 * longest counts: a leak may be missed, but a buffer that is well used is not blamed. */
#include "runtime/ghc/slices.h"

#include "runtime/ghc/ghc.h"

#include <ctype.h>

enum { MOST_WORDS = 64, GLANCE = 64, LARGEST_ELEMENT = 16 };

typedef struct words {
    uint64_t at[MOST_WORDS];
    unsigned count;
} words;

/* How one field's slice would lie among the words. */
typedef struct reading {
    uint64_t ends; /* a bit for each word that may be its length */
    unsigned width, unit;
} reading;

static hw_range contents_of(const ghc_runtime *ghc, uint64_t array) {
    uint64_t start = array + ghc->extra_header + GHC_PAYLOAD + GHC_WORD;
    return (hw_range){start, start + ghc_field(ghc, array, GHC_PAYLOAD)};
}

hw_range hw_ghc_payload(const hw_runtime *runtime, uint64_t address) {
    hw_range contents = contents_of(ghc_of_const(runtime), address);
    /* A capture that needs no values copies only the first block of a larger array. */
    bool is_copied = runtime->needs.values || contents.end - contents.start + 2 * GHC_WORD <= GHC_BLOCK;
    return (hw_range){contents.start, is_copied ? contents.end : contents.start};
}

static bool is_control(unsigned unit) { return unit < ' ' && !isspace((int)unit); }

/* 1 if an array begins as UTF-8 text does, 2 for UTF-16, and else 0. */
static unsigned text_unit(const uint8_t *bytes) {
    unsigned narrow_controls = 0, wide_controls = 0, wide_ascii = 0;
    for (unsigned i = 0; i < GLANCE; i += 2) {
        narrow_controls += is_control(bytes[i]) || is_control(bytes[i + 1]);
        wide_controls += is_control(hw_load16(bytes + i));
        wide_ascii += hw_load16(bytes + i) < 0x80;
    }
    return !narrow_controls ? 1 : !wide_controls && wide_ascii > 1 ? 2 : 0;
}

static bool splits_a_word(const uint8_t *bytes, uint64_t size, uint64_t at, unsigned unit) {
    return at && at < size && isalnum(bytes[at - unit]) && isalnum(bytes[at]);
}

static bool fits(uint64_t offset, uint64_t length, uint64_t room) {
    return length && length <= room && offset <= room - length;
}

/* An unboxed vector looks the same, but for what it holds. Text is mostly cut between words. */
static reading read_text(const ghc_runtime *ghc, const words *raw, hw_range contents) {
    uint64_t size = contents.end - contents.start;
    const uint8_t *bytes = size >= GLANCE ? ghc_at(ghc, contents.start, size) : NULL;
    reading found = {.width = 2, .unit = bytes ? text_unit(bytes) : 0};
    uint64_t likely = 0;
    for (unsigned end = 1; found.unit && end < raw->count; end++) {
        uint64_t offset = raw->at[end - 1], length = raw->at[end];
        if (!fits(offset, length, size / found.unit))
            continue;
        found.ends |= (uint64_t)1 << end;
        likely |= (uint64_t)(!splits_a_word(bytes, size, offset * found.unit, found.unit) &&
                             !splits_a_word(bytes, size, (offset + length) * found.unit, found.unit))
                  << end;
    }
    found.ends = likely ? likely : found.ends;
    return found;
}

/* The library's version is taken to be the one that came with the compiler, unless the address has moved, as
 * only the newer one's does. */
static reading read_bytes(const ghc_runtime *ghc, const words *raw, hw_range contents) {
    bool has_offset = !ghc_is_since(ghc->release, 9, 2);
    reading with = {.width = 3, .unit = 1}, without = {.width = 2, .unit = 1};
    for (unsigned i = 0; i + 1 < raw->count; i++) {
        if (!hw_range_has(contents, raw->at[i]))
            continue;
        uint64_t room = contents.end - raw->at[i];
        has_offset &= raw->at[i] == contents.start;
        without.ends |= (uint64_t)fits(0, raw->at[i + 1], room) << (i + 1);
        if (i + 2 < raw->count)
            with.ends |= (uint64_t)fits(raw->at[i + 1], raw->at[i + 2], room) << (i + 2);
    }
    return has_offset && with.ends ? with : without;
}

/* As a vector's length does, or the two sides of an image. */
static bool measures_whole(const words *raw, uint64_t size) {
    for (unsigned i = 0; i < raw->count; i++) {
        uint64_t one = raw->at[i], next = i + 1 < raw->count ? raw->at[i + 1] : 0;
        uint64_t counts[] = {one, one <= size && next <= size ? one * next : 0};
        for (size_t j = 0; j < HW_COUNT(counts); j++)
            if (counts[j] && counts[j] >= size / LARGEST_ELEMENT && !(size % counts[j]))
                return true;
    }
    return false;
}

/* Drops the readings that leave no room for the slices before, and then for those after. */
static void keep_in_order(reading *readings, size_t count) {
    unsigned first_free = 0, limit = MOST_WORDS;
    for (reading *each = readings; each < readings + count; each++) {
        unsigned least = first_free + each->width - 1;
        each->ends &= least < MOST_WORDS ? UINT64_MAX << least : 0;
        first_free = each->ends ? (unsigned)__builtin_ctzll(each->ends) + 1 : first_free;
    }
    for (reading *each = readings + count; each-- > readings;) {
        each->ends &= limit ? UINT64_MAX >> (MOST_WORDS - limit) : 0;
        limit = each->ends ? MOST_WORDS - (unsigned)__builtin_clzll(each->ends) - each->width : limit;
    }
}

static void read_unpacked(const ghc_runtime *ghc, const words *raw, hw_slice *fields, size_t count) {
    reading readings[HW_MOST_SLICES];
    for (size_t i = 0; i < count; i++) {
        hw_range contents = contents_of(ghc, fields[i].buffer);
        /* An owner with finalizers is a program's own ForeignPtr. */
        readings[i] = !fields[i].owner                            ? read_text(ghc, raw, contents)
                      : fields[i].owner->shape.pointer_count == 1 ? read_bytes(ghc, raw, contents)
                                                                  : (reading){.width = 1};
    }
    keep_in_order(readings, count);
    for (size_t i = 0; i < count; i++) {
        const reading *its = &readings[i];
        hw_range contents = contents_of(ghc, fields[i].buffer);
        if (!its->ends || measures_whole(raw, contents.end - contents.start))
            continue;
        fields[i].name = fields[i].owner ? "ByteString" : "Text";
        for (uint64_t ends = its->ends; ends; ends &= ends - 1)
            fields[i].length = hw_max(fields[i].length, raw->at[__builtin_ctzll(ends)] * its->unit);
    }
}

void hw_ghc_read_slices(const hw_runtime *runtime, uint64_t address, const hw_type *type,
                        const hw_type_names *names, hw_slice *fields, size_t count) {
    const ghc_runtime *ghc = ghc_of_const(runtime);
    const uint8_t *object = ghc_at(ghc, address, type->shape.size);
    uint64_t start = type->shape.pointers_at + type->shape.pointer_count * GHC_WORD;
    if (!object || start >= type->shape.size || type->shape.size - start > MOST_WORDS * GHC_WORD)
        return;
    words raw;
    raw.count = (unsigned)((type->shape.size - start) / GHC_WORD);
    memcpy(raw.at, object + start, raw.count * GHC_WORD);
    if (!names) {
        read_unpacked(ghc, &raw, fields, count);
        return;
    }
    bool is_utf16 = names->package && ghc_is_utf16_text(names->package);
    fields->name = fields->owner ? "ByteString" : "Text";
    fields->length = raw.at[raw.count - 1] << is_utf16;
    if (!fields->owner)
        fields->start = contents_of(ghc, fields->buffer).start + (raw.at[0] << is_utf16);
}
