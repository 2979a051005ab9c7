/* The checksum tells of damage, not of intent: whatever passes it is still checked. */
#include "image/snapshot.h"

#include "base/cursor.h"
#include "base/figures.h"
#include "image/extents.h"
#include "image/module.h"

#include <inttypes.h>
#include <libelf.h>
#include <sys/mman.h>

typedef struct reader {
    const hw_input *input;
    const hw_dump *dump;
    hw_image *image;
} reader;

/* An absent note is an empty one. */
static hw_cursor note_of(const hw_dump *dump, hw_snapshot_note type) {
    HW_EACH(note, &dump->notes) {
        if (note->type == type && hw_note_is(note, HW_SNAPSHOT_OWNER))
            return hw_cursor_over(note->bytes, note->size, HW_LITTLE_ENDIAN);
    }
    return hw_cursor_over(NULL, 0, HW_LITTLE_ENDIAN);
}

/* Damage to the headers may hide every note, and the file must not then pass for a core, which has no sum. */
bool hw_is_snapshot(const hw_input *input, const hw_dump *dump) {
    const uint8_t *trailer = hw_input_at(input, input->size - sizeof(hw_trailer), sizeof(hw_trailer));
    return (dump->notes.count && dump->notes.at->type == HW_NOTE_SNAPSHOT) ||
           note_of(dump, HW_NOTE_SNAPSHOT).bytes ||
           (trailer &&
            !memcmp(trailer + offsetof(hw_trailer, owner), HW_SNAPSHOT_OWNER, sizeof HW_SNAPSHOT_OWNER));
}

static hw_error *damaged(const reader *self, const char *what) {
    return hw_fail(HW_ERROR_TARGET, "%s is a damaged snapshot: %s", self->input->name, what);
}

static hw_error *verify(const reader *self, hw_work *work) {
    const hw_input *input = self->input;
    if (input->size < self->dump->full_size)
        return hw_fail(HW_ERROR_TARGET, "%s is a truncated snapshot: %s of %s are missing", input->name,
                       hw_size_text(self->dump->full_size - input->size).text,
                       hw_size_text(self->dump->full_size).text);
    hw_cursor note = note_of(self->dump, HW_NOTE_CHECKSUM);
    if (note.size != sizeof(uint64_t) || note.bytes + note.size != input->bytes + input->size)
        return damaged(self, "it does not end with its checksum");
    hw_extent all = {0, input->size - note.size, input->bytes};
    uint64_t checksum;
    HW_TRY(hw_begin_step(work, "checking the snapshot"));
    HW_TRY(hw_extents_checksum(&(hw_extents){&all, 1, 1}, work->jobs, &checksum));
    return checksum == hw_cursor_u64(&note) ? NULL : damaged(self, "its checksum does not match");
}

/* NULL for an empty one. */
static const char *take_string(hw_cursor *cursor) {
    const char *text = hw_cursor_string(cursor);
    return text && *text ? text : NULL;
}

static const char *take_text(const reader *self, hw_cursor *cursor) {
    const char *text = take_string(cursor);
    return text ? hw_arena_escaped(&self->image->arena, text, strlen(text)) : NULL;
}

static hw_range take_range(hw_cursor *cursor) {
    uint64_t start = hw_cursor_u64(cursor);
    return (hw_range){start, hw_cursor_u64(cursor)};
}

static hw_error *read_summary(const reader *self) {
    hw_image *image = self->image;
    hw_cursor note = note_of(self->dump, HW_NOTE_SNAPSHOT);
    uint64_t version = hw_cursor_u64(&note), flags = hw_cursor_u64(&note);
    if (version > HW_SNAPSHOT_VERSION)
        return hw_fail(HW_ERROR_TARGET,
                       "%s is a snapshot of format %" PRIu64
                       ", and this heapwright reads up to format %d; use a newer one",
                       self->input->name, version, HW_SNAPSHOT_VERSION);
    image->redacted = flags & HW_SNAPSHOT_REDACTED;
    image->has_residency = flags & HW_SNAPSHOT_RESIDENCY;
    image->time = hw_cursor_u64(&note);
    image->resident = hw_cursor_u64(&note);
    take_string(&note); /* the writer's release */
    const char *program = take_text(self, &note);
    image->program = program ? program : image->program;
    image->caveat = take_text(self, &note);
    return note.overrun || !version ? damaged(self, "its first note makes no sense") : NULL;
}

static bool follows(hw_range range, uint64_t *covered) {
    bool sound = range.start >= *covered && hw_is_range_of_pages(range.start, range.end);
    *covered = range.end;
    return sound;
}

static hw_error *read_mappings(const reader *self) {
    uint64_t covered = 0;
    for (hw_cursor note = note_of(self->dump, HW_NOTE_MAPPINGS); hw_cursor_left(&note);) {
        hw_range range = take_range(&note);
        hw_mapping mapping = {.start = range.start, .end = range.end, .file_offset = hw_cursor_u64(&note)};
        uint64_t flags = hw_cursor_u64(&note);
        hw_mapping_permit(&mapping, (uint32_t)flags);
        mapping.shared = flags & HW_MAPPING_SHARED;
        uint64_t *figures[] = {&mapping.resident, &mapping.anonymous, &mapping.lazy, &mapping.swapped};
        for (size_t i = 0; i < HW_COUNT(figures); i++)
            *figures[i] = hw_min(hw_cursor_u64(&note), range.end - range.start);
        mapping.path = take_string(&note);
        mapping.label = take_text(self, &note);
        if (range.start >= HW_USER_END && !note.overrun)
            continue;
        if (note.overrun || !follows(range, &covered) || (mapping.path && *mapping.path != '/'))
            return damaged(self, "its mappings make no sense");
        HW_TRY(HW_APPEND(&self->image->mappings, mapping));
    }
    HW_EACH(segment, &self->image->segments) {
        const hw_mapping *mapping = hw_mapping_at(self->image, segment->start);
        if (!mapping || segment->end > mapping->end)
            return damaged(self, "it holds memory that was not mapped");
    }
    return NULL;
}

/* libelf writes to what it is given, so it gets a view of its own. */
static hw_error *take_file(const reader *self, hw_cursor *note, uint64_t *room, hw_blob *file, Elf **elf) {
    uint64_t offset = hw_cursor_u64(note), size = hw_cursor_u64(note);
    *file = (hw_blob){hw_input_at(self->input, offset, size), size};
    if (!size)
        return NULL;
    if (!file->bytes || offset % HW_PAGE || size > *room)
        return damaged(self, "a module's file lies outside it");
    *room -= size;
    char *view =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, self->input->fd, (off_t)offset);
    if (view == MAP_FAILED)
        return hw_fail(HW_ERROR_RESOURCES, "cannot map %s: %m", self->input->name);
    HW_TRY(hw_image_keep(self->image, &(hw_region){.bytes = view, .size = size}));
    errno = 0;
    *elf = elf_version(EV_CURRENT) == EV_NONE ? NULL : elf_memory(view, size);
    return !*elf && errno == ENOMEM ? HW_NO_MEMORY : NULL;
}

static bool is_part_of(hw_range part, hw_range whole) {
    return (!part.start && !part.end) ||
           (whole.start <= part.start && part.start <= part.end && part.end <= whole.end);
}

static hw_error *read_modules(const reader *self) {
    hw_image *image = self->image;
    uint64_t covered = 0, room = self->input->size; /* no two share a file */
    for (hw_cursor note = note_of(self->dump, HW_NOTE_MODULES); hw_cursor_left(&note);) {
        HW_TRY(hw_add_module(image, (hw_module){.range = take_range(&note), .fd = -1}));
        hw_module *module = &image->modules.at[image->modules.count - 1];
        module->bias = hw_cursor_u64(&note);
        module->data = take_range(&note);
        module->zeroed = take_range(&note);
        module->is_executable = hw_cursor_u64(&note) & HW_MODULE_EXECUTABLE;
        HW_TRY(take_file(self, &note, &room, &module->saved_file, &module->elf));
        HW_TRY(take_file(self, &note, &room, &module->saved_debug_file, &module->debug_elf));
        module->path = take_string(&note);
        take_string(&note); /* the build id, which its headers have too */
        if (note.overrun || !module->path || *module->path != '/' || !follows(module->range, &covered) ||
            !is_part_of(module->data, module->range) || !is_part_of(module->zeroed, module->range))
            return damaged(self, "its modules make no sense");
    }
    return NULL;
}

static hw_error *read_ranges(const reader *self, hw_snapshot_note type, hw_ranges *ranges) {
    uint64_t covered = 0;
    for (hw_cursor note = note_of(self->dump, type); hw_cursor_left(&note);) {
        hw_range range = take_range(&note);
        if (!follows(range, &covered))
            return damaged(self, "its lists of pages make no sense");
        HW_TRY(HW_APPEND(ranges, range));
    }
    return NULL;
}

/* The segments have more: the modules, and zeros in small gaps. */
static hw_error *read_captured(const reader *self) {
    HW_SCOPED_ARRAY hw_ranges listed = {0}, held = self->image->captured;
    self->image->captured = (hw_ranges){0};
    HW_TRY(read_ranges(self, HW_NOTE_CAPTURED, &listed));
    return hw_ranges_intersect(&listed, &held, &self->image->captured);
}

hw_error *hw_snapshot_read(const hw_input *input, const hw_dump *dump, hw_work *work, hw_image *image) {
    const reader self = {input, dump, image};
    image->from_snapshot = true;
    HW_TRY(read_summary(&self));
    HW_TRY(verify(&self, work));
    HW_TRY(read_mappings(&self));
    HW_TRY(read_modules(&self));
    HW_TRY(read_captured(&self));
    HW_TRY(read_ranges(&self, HW_NOTE_RESIDENT, &image->resident_pages));
    hw_cursor note = note_of(dump, HW_NOTE_THREADS);
    HW_EACH(thread, &image->threads) {
        thread->registers.known &= hw_renumber_set(image->cpu, hw_cursor_u64(&note));
        thread->left_asleep = hw_cursor_u64(&note) & HW_THREAD_LEFT_ASLEEP;
    }
    note = note_of(dump, HW_NOTE_COMMAND_LINE);
    image->command_line = (hw_blob){note.bytes, note.size};
    note = note_of(dump, HW_NOTE_RECORD);
    image->record = (hw_blob){note.bytes, note.size};
    note = note_of(dump, HW_NOTE_SYMBOLS);
    image->symbol_map = (const char *)note.bytes;
    image->symbol_map_size = note.size;
    return image->arena.failed ? HW_NO_MEMORY : NULL;
}
