/* The tables that -finfo-table-map adds. They are found by their shape in a file's data, since the runtime
 * takes its list of them apart at the first look-up. */
#include "runtime/ghc/names/namer.h"

#include <zstd.h>

enum { MAX_ENTRIES = 1 << 24, MAX_UNPACKED = 1 << 30, ABSENT = 0xff };

/* RECORD: one for each table, with pointers to strings. INLINE: a buffer for each module, which ends in its
 * entries. INDIRECT: a buffer that points to its tables, entries and strings, and may be compressed. */
typedef enum form { RECORD, INLINE, INDIRECT } form;

typedef struct layout {
    form form;
    uint8_t entry_size;
    uint8_t table_name, type, label, module, file, span; /* offsets in an entry */
} layout;

/* clang-format off */
static const layout LAYOUTS[] = {
    /*                   form      size name type label module  file    span */
    [GHC_IPE_RECORDS] = {RECORD,   56,  8,   24,  32,   40,     ABSENT, 48},
    [GHC_IPE_INLINE]  = {INLINE,   32,  8,   16,  20,   24,     ABSENT, 28},
    [GHC_IPE_SPANS]   = {INLINE,   40,  8,   16,  20,   24,     28,     32},
    [GHC_IPE_PACKED]  = {INDIRECT, 32,  0,   8,   12,   16,     20,     24},
    [GHC_IPE_UNITS]   = {INDIRECT, 24,  0,   8,   12,   ABSENT, 16,     20},
};
/* clang-format on */

/* In words. */
enum inline_field { INLINE_STRINGS = 1, INLINE_COUNT, INLINE_ENTRIES };
enum indirect_field {
    COMPRESSED = 1,
    COUNT,
    TABLES,
    ENTRIES,
    ENTRIES_SIZE,
    STRINGS,
    STRINGS_SIZE,
    UNIT_AND_MODULE
};
enum { LONGEST_HEAD = (UNIT_AND_MODULE + 1) * 8, RECORD_STRINGS = 6 };

typedef struct blob {
    const uint8_t *bytes;
    uint64_t size;
} blob;

typedef struct buffer {
    blob entries, strings;
} buffer;

typedef struct reader {
    ghc_namer *namer;
    const hw_image *image;
    ghc_code_file *file;
    const layout *layout;
} reader;

static uint64_t word(const uint8_t *at, unsigned index) { return hw_load64(at + index * GHC_WORD); }

/* To the end of its segment. */
static blob blob_from(const hw_image *image, uint64_t address) {
    const hw_segment *segment = hw_segment_at(image, address);
    return segment ? (blob){segment->bytes + (address - segment->start), segment->end - address} : (blob){0};
}

static const char *string_in(blob strings, uint64_t offset) {
    const uint8_t *text = offset < strings.size ? strings.bytes + offset : NULL;
    return text && memchr(text, '\0', strings.size - offset) ? (const char *)text : NULL;
}

static const char *entry_string(const reader *self, const buffer *from, uint64_t index, uint8_t field) {
    uint64_t at = index * self->layout->entry_size;
    if (field == ABSENT || !from->entries.bytes || at + self->layout->entry_size > from->entries.size)
        return NULL;
    const uint8_t *value = from->entries.bytes + at + field;
    return self->layout->form == RECORD ? string_in(blob_from(self->image, hw_load64(value)), 0)
                                        : string_in(from->strings, hw_load32(value));
}

static bool names_a_table(const reader *self, const buffer *from, uint64_t index) {
    const char *name = entry_string(self, from, index, self->layout->table_name);
    const char *suffix = name ? strrchr(name, '_') : NULL;
    return suffix && !strcmp(suffix, "_info");
}

static blob decompress(const reader *self, blob packed, uint64_t size) {
    size_t frame = packed.bytes ? ZSTD_findFrameCompressedSize(packed.bytes, packed.size) : 0;
    if (!frame || ZSTD_isError(frame))
        return (blob){0};
    uint8_t *bytes = hw_arena_allocate(&self->namer->arena, size, 1);
    return bytes && ZSTD_decompress(bytes, size, packed.bytes, frame) == size ? (blob){bytes, size}
                                                                              : (blob){0};
}

/* The last frame that unpacks to `size` bytes and starts before `*end`, which is moved to it. */
static blob frame_before(const reader *self, const uint8_t **end, uint64_t size, uint64_t slack) {
    const hw_segment *data = &self->file->data;
    uint64_t available = (uint64_t)(*end - data->bytes);
    const uint8_t *lowest = *end - hw_min(available, ZSTD_compressBound(size) + slack);
    for (const uint8_t *at = *end; at-- > lowest;) {
        blob frame = {at, (uint64_t)(*end - at)};
        if (hw_load32(at) == ZSTD_MAGICNUMBER && ZSTD_getFrameContentSize(at, frame.size) == size) {
            *end = at;
            return frame;
        }
    }
    return (blob){0};
}

/* At its first look-up the runtime unpacks a buffer into malloc's memory, of which we have no copy. The
 * compressed frames are then still where the compiler put them, just before the buffer. */
static buffer unpack(const reader *self, const uint8_t *at) {
    buffer packed = {blob_from(self->image, word(at, ENTRIES)), blob_from(self->image, word(at, STRINGS))};
    uint64_t size = word(at, ENTRIES_SIZE) + hw_min(word(at, STRINGS_SIZE), MAX_UNPACKED);
    if (size >= MAX_UNPACKED - self->namer->unpacked_bytes)
        return (buffer){0};
    self->namer->unpacked_bytes += size;
    if (!word(at, COMPRESSED)) {
        const uint8_t *end = at;
        uint64_t slack = word(at, COUNT) * GHC_WORD + HW_PAGE;
        packed.entries = frame_before(self, &end, word(at, ENTRIES_SIZE), slack);
        packed.strings = frame_before(self, &end, word(at, STRINGS_SIZE), slack);
    }
    return (buffer){decompress(self, packed.entries, word(at, ENTRIES_SIZE)),
                    decompress(self, packed.strings, word(at, STRINGS_SIZE))};
}

static buffer open_buffer(const reader *self, uint64_t offset) {
    const hw_segment *data = &self->file->data;
    const uint8_t *at = data->bytes + offset;
    uint64_t address = data->start + offset, known;
    if (self->layout->form == RECORD)
        return (buffer){.entries = blob_from(self->image, address)};
    if (self->layout->form == INLINE)
        return (buffer){blob_from(self->image, address + INLINE_ENTRIES * GHC_WORD),
                        blob_from(self->image, word(at, INLINE_STRINGS))};
    if (!word(at, COMPRESSED) && hw_range_has(self->file->module->range, word(at, ENTRIES)))
        return (buffer){blob_from(self->image, word(at, ENTRIES)), blob_from(self->image, word(at, STRINGS))};
    if (hw_map_get(&self->namer->unpacked, address, &known))
        return *(const buffer *)known;
    buffer unpacked = unpack(self, at),
           *kept = hw_arena_copy(&self->namer->arena, &unpacked, 1, sizeof unpacked);
    if (kept)
        hw_error_free(hw_map_put(&self->namer->unpacked, address, (uintptr_t)kept));
    return unpacked;
}

static bool is_record(const hw_module *module, const uint8_t *at) {
    hw_range constants = {module->range.start, module->data.start};
    for (unsigned field = RECORD_STRINGS; field; field--)
        if (!hw_range_has(constants, word(at, field)))
            return false;
    return word(at, 0) && !(word(at, 0) % GHC_WORD);
}

/* Where the info pointers of a buffer at this offset are. False if there is no buffer. */
HW_INLINE bool find_tables(const reader *self, uint64_t offset, const uint8_t **first, uint64_t *count,
                           uint64_t *stride) {
    const hw_segment *data = &self->file->data;
    const uint8_t *at = data->bytes + offset;
    *stride = self->layout->entry_size;
    if (self->layout->form == RECORD) {
        *first = at;
        *count = 1;
        return is_record(self->file->module, at);
    }
    *count = word(at, COUNT);
    if (*count - 1 >= MAX_ENTRIES)
        return false;
    if (self->layout->form == INDIRECT) {
        if (word(at, COMPRESSED) > 1 || word(at, ENTRIES_SIZE) != *count * *stride)
            return false;
        *stride = GHC_WORD;
        return (*first = hw_image_at(self->image, word(at, TABLES), *count * GHC_WORD));
    }
    *first = at + INLINE_ENTRIES * GHC_WORD;
    /* The first two strings of the first entry come first in the table of strings. */
    if (hw_load32(*first + GHC_WORD) > GHC_MAX_NAME ||
        !hw_range_has(self->file->module->range, word(at, INLINE_STRINGS)) ||
        *count * *stride > data->end - data->start - offset - INLINE_ENTRIES * GHC_WORD)
        return false;
    buffer found = open_buffer(self, offset);
    return names_a_table(self, &found, 0) && names_a_table(self, &found, *count - 1);
}

static hw_error *index_tables(const reader *self) {
    hw_pairs *index = &self->file->provenance;
    uint64_t size = hw_min(self->file->data.end - self->file->data.start, UINT32_MAX), count, stride;
    const uint8_t *first;
    for (uint64_t offset = 0; offset + LONGEST_HEAD <= size; offset += GHC_WORD) {
        if (!find_tables(self, offset, &first, &count, &stride))
            continue;
        /* Each table takes a word of the data at least. */
        if (index->count + count > size / GHC_WORD)
            break;
        if (!HW_RESERVE(index, count))
            return HW_NO_MEMORY;
        for (uint64_t entry = 0; entry < count; entry++)
            index->at[index->count++] = (hw_pair){hw_load64(first + entry * stride), offset << 32 | entry};
    }
    return hw_sort_pairs(index);
}

void hw_ghc_set_source(const char *source, hw_arena *arena, ghc_code_name *name) {
    for (const char *colon = source; (colon = strchr(colon, ':')); colon++) {
        unsigned long line = strtoul(colon + 1 + (colon[1] == '('), NULL, 10);
        if (!line || line > UINT32_MAX || colon == source)
            continue;
        name->source = source;
        name->file = hw_arena_format(arena, "%.*s", (int)(colon - source), source);
        name->line = (unsigned)line;
        return;
    }
}

static bool read_entry(const reader *self, uint64_t offset, uint64_t index, hw_arena *arena,
                       ghc_code_name *name) {
    const layout *fields = self->layout;
    buffer from = open_buffer(self, offset);
    if (!names_a_table(self, &from, index))
        return false;
    if (fields->module == ABSENT) {
        uint64_t both = word(self->file->data.bytes + offset, UNIT_AND_MODULE);
        name->package = ghc_text(arena, string_in(from.strings, (uint32_t)both));
        name->module = ghc_text(arena, string_in(from.strings, both >> 32));
    } else {
        name->module = ghc_text(arena, entry_string(self, &from, index, fields->module));
    }
    name->type = ghc_text(arena, entry_string(self, &from, index, fields->type));
    const char *label = ghc_text(arena, entry_string(self, &from, index, fields->label));
    const char *file = ghc_text(arena, entry_string(self, &from, index, fields->file));
    const char *span = ghc_text(arena, entry_string(self, &from, index, fields->span));
    if (label && name->module)
        name->binding = hw_arena_format(arena, "%s.%s", name->module, label);
    if (span)
        hw_ghc_set_source(file ? hw_arena_format(arena, "%s:%s", file, span) : span, arena, name);
    return true;
}

void hw_ghc_name_by_provenance(ghc_namer *namer, ghc_code_file *file, uint64_t info, hw_arena *arena,
                               ghc_code_name *name) {
    ghc_provenance format = namer->ghc->release->provenance;
    reader self = {namer, namer->ghc->base.image, file, &LAYOUTS[format]};
    if (!format)
        return;
    if (!file->has_read_provenance && index_tables(&self)) {
        file->provenance.count = 0;
        arena->failed = true;
    }
    file->has_read_provenance = true;
    const hw_pairs *index = &file->provenance;
    for (size_t i = HW_COUNT_BELOW(index, info); i < index->count && index->at[i].key == info; i++)
        if (read_entry(&self, index->at[i].value >> 32, (uint32_t)index->at[i].value, arena, name))
            return;
}
