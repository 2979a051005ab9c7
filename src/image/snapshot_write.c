/* The whole file is laid out before a byte is written, so that it can go to a pipe. */
#include "image/snapshot.h"

#include "base/memory_stream.h"
#include "image/debug.h"
#include "image/extents.h"
#include "image/module.h"

#include <libelf.h>

/* A reader maps each piece of the heap on its own, and a process has only so many mappings. */
enum { MAX_HEAP_PIECES = 4096 };

static const hw_trailer TRAILER = {
    {sizeof HW_SNAPSHOT_OWNER, sizeof(uint64_t), HW_NOTE_CHECKSUM}, HW_SNAPSHOT_OWNER, 0};

typedef struct layout {
    hw_image *image;
    hw_saved_module *modules;
    HW_ARRAY(Elf64_Phdr) loads;
    hw_extents body; /* offsets count from its start until the headers' size is known */
    hw_range environment;
    char *headers;
    size_t headers_size;

    hw_extents whole; /* all but the checksum */
    hw_sink *sink;
    uint64_t checksum;
} layout;

static void release_layout(layout *self) {
    free(self->modules);
    free(self->loads.at);
    free(self->body.at);
    free(self->headers);
    free(self->whole.at);
}

static hw_blob contents_of(Elf *elf, hw_blob saved) {
    size_t size = 0;
    const char *bytes = saved.size || !elf ? NULL : elf_rawfile(elf, &size);
    return bytes ? (hw_blob){(const uint8_t *)bytes, size} : saved;
}

static hw_error *add_file(layout *self, hw_blob file, uint64_t *offset) {
    *offset = hw_extents_size(&self->body);
    HW_TRY(hw_extents_add(&self->body, file.bytes, file.size));
    return hw_extents_add(&self->body, NULL, -file.size % HW_PAGE);
}

static hw_error *add_files(layout *self) {
    hw_saved_module *saved = self->modules = calloc(self->image->modules.count + 1, sizeof *saved);
    if (!saved)
        return HW_NO_MEMORY;
    HW_EACH(module, &self->image->modules) {
        saved->file = contents_of(hw_module_elf(module), module->saved_file);
        saved->debug_file = contents_of(hw_module_debug_elf(self->image, module), module->saved_debug_file);
        HW_TRY(add_file(self, saved->file, &saved->offset));
        HW_TRY(add_file(self, saved->debug_file, &saved->debug_offset));
        saved++;
    }
    return NULL;
}

/* Code and constants need no second copy. */
static bool find_in_file(const layout *self, const hw_mapping *mapping, hw_range range, const uint8_t *bytes,
                         uint64_t *offset) {
    const hw_module *module = hw_module_at(self->image, range.start);
    if (!module || !hw_module_owns(module, mapping))
        return false;
    const hw_saved_module *saved = &self->modules[module - self->image->modules.at];
    uint64_t from = mapping->file_offset + (range.start - mapping->start), size = range.end - range.start;
    *offset = saved->offset + from;
    return from < saved->file.size && size <= saved->file.size - from &&
           !memcmp(saved->file.bytes + from, bytes, size);
}

static hw_error *add_bytes(layout *self, hw_range range, const uint8_t *bytes) {
    uint64_t hidden_start = hw_min(hw_max(self->environment.start, range.start), range.end);
    uint64_t hidden_end = hw_min(hw_max(self->environment.end, range.start), range.end);
    HW_TRY(hw_extents_add(&self->body, bytes, hidden_start - range.start));
    HW_TRY(hw_extents_add(&self->body, NULL, hidden_end - hidden_start));
    return hw_extents_add(&self->body, bytes + (hidden_end - range.start), range.end - hidden_end);
}

/* `range` lies within one mapping and one segment. */
static hw_error *add_piece(layout *self, const hw_mapping *mapping, hw_range range, uint64_t max_gap) {
    uint64_t size = range.end - range.start, end = hw_extents_size(&self->body);
    const uint8_t *bytes = hw_image_at(self->image, range.start, size);
    Elf64_Phdr load = {.p_type = PT_LOAD,
                       .p_flags = hw_mapping_flags(mapping),
                       .p_vaddr = range.start,
                       .p_filesz = size,
                       .p_memsz = size,
                       .p_align = HW_PAGE};
    if (find_in_file(self, mapping, range, bytes, &load.p_offset))
        return HW_APPEND(&self->loads, load);
    Elf64_Phdr *last = self->loads.count ? &self->loads.at[self->loads.count - 1] : NULL;
    uint64_t gap = last ? range.start - (last->p_vaddr + last->p_memsz) : 0;
    if (last && last->p_vaddr >= mapping->start && last->p_offset + last->p_filesz == end && gap <= max_gap) {
        last->p_memsz = last->p_filesz += gap + size;
        HW_TRY(hw_extents_add(&self->body, NULL, gap));
    } else {
        load.p_offset = end;
        HW_TRY(HW_APPEND(&self->loads, load));
    }
    return add_bytes(self, range, bytes);
}

static hw_error *choose_max_gap(const hw_snapshot_contents *contents, uint64_t *max_gap) {
    HW_SCOPED_ARRAY hw_ranges pieces = {0};
    HW_TRY(hw_ranges_intersect(contents->ranges, contents->heap, &pieces));
    for (*max_gap = 0;; *max_gap = 2 * *max_gap + HW_PAGE) {
        size_t count = 0;
        for (size_t i = 1; i < pieces.count; i++)
            count += pieces.at[i].start - pieces.at[i - 1].end > *max_gap;
        if (count < MAX_HEAP_PIECES + contents->heap->count)
            return NULL;
    }
}

static hw_error *add_memory(layout *self, const hw_snapshot_contents *contents) {
    const hw_image *image = self->image;
    HW_SCOPED_ARRAY hw_ranges wanted = {0}, held = {0}, kept = {0};
    HW_EACH(range, contents->ranges) { HW_TRY(HW_APPEND(&wanted, *range)); }
    HW_EACH(mapping, &image->mappings) {
        const hw_module *module = hw_module_at(image, mapping->start);
        if (module && hw_module_owns(module, mapping))
            HW_TRY(HW_APPEND(&wanted, (hw_range){mapping->start, mapping->end}));
    }
    hw_ranges_merge(&wanted);
    HW_EACH(segment, &image->segments) { HW_TRY(HW_APPEND(&held, (hw_range){segment->start, segment->end})); }
    HW_TRY(hw_ranges_intersect(&wanted, &held, &kept));
    uint64_t max_gap;
    HW_TRY(choose_max_gap(contents, &max_gap));
    HW_EACH(range, &kept) {
        for (hw_range rest = *range; rest.start < rest.end;) {
            const hw_mapping *mapping = hw_mapping_at(image, rest.start);
            hw_range piece = {rest.start, mapping ? hw_min(rest.end, mapping->end) : rest.start + HW_PAGE};
            if (mapping)
                HW_TRY(add_piece(self, mapping, piece,
                                 hw_ranges_have(contents->heap, piece.start) ? max_gap : 0));
            rest.start = piece.end;
        }
    }
    return NULL;
}

/* The kernel puts the arguments and the environment at the top of the first stack, above its random bytes. */
static hw_range find_environment(const hw_image *image) {
    uint64_t start = hw_auxiliary_value(image, AT_RANDOM);
    const hw_mapping *stack = start ? hw_mapping_at(image, start) : NULL;
    return stack ? (hw_range){start, stack->end} : (hw_range){0};
}

static void put_headers(const layout *self, FILE *out, uint64_t notes_at, uint64_t notes_size,
                        uint64_t body_at) {
    uint64_t count = self->loads.count + 2;
    Elf64_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                         .e_type = ET_CORE,
                         .e_machine = hw_cpu_of(self->image)->machine,
                         .e_version = EV_CURRENT,
                         .e_phoff = sizeof header,
                         .e_ehsize = sizeof header,
                         .e_phentsize = sizeof(Elf64_Phdr),
                         .e_phnum = (uint16_t)hw_min(count, PN_XNUM)};
    if (count >= PN_XNUM) {
        header.e_shoff = notes_at - sizeof(Elf64_Shdr);
        header.e_shentsize = sizeof(Elf64_Shdr);
        header.e_shnum = 1;
    }
    Elf64_Phdr notes = {.p_type = PT_NOTE, .p_offset = notes_at, .p_filesz = notes_size, .p_align = 4};
    Elf64_Phdr trailer = {.p_type = PT_NOTE,
                          .p_offset = body_at + hw_extents_size(&self->body),
                          .p_filesz = sizeof TRAILER,
                          .p_align = 4};
    fwrite(&header, sizeof header, 1, out);
    fwrite(&notes, sizeof notes, 1, out);
    HW_EACH(load, &self->loads) {
        Elf64_Phdr moved = *load;
        moved.p_offset += body_at;
        fwrite(&moved, sizeof moved, 1, out);
    }
    fwrite(&trailer, sizeof trailer, 1, out);
    if (count >= PN_XNUM)
        fwrite(&(Elf64_Shdr){.sh_size = 1, .sh_info = (uint32_t)count}, sizeof(Elf64_Shdr), 1, out);
}

/* The notes say where files lie, and those follow the notes, so they are written twice. */
static hw_error *add_headers(layout *self, const hw_ranges *captured) {
    uint64_t count = self->loads.count + 2;
    uint64_t notes_at =
        sizeof(Elf64_Ehdr) + count * sizeof(Elf64_Phdr) + (count >= PN_XNUM) * sizeof(Elf64_Shdr);
    FILE *out = hw_open_memory_stream(&self->headers, &self->headers_size);
    if (!out)
        return HW_NO_MEMORY;
    hw_write_notes(out, self->image, self->modules, captured);
    uint64_t notes_size = (uint64_t)ftell(out), body_at = hw_round_up(notes_at + notes_size, HW_PAGE);
    for (size_t i = 0; i < self->image->modules.count; i++) {
        self->modules[i].offset += body_at;
        self->modules[i].debug_offset += body_at;
    }
    fseek(out, 0, SEEK_SET);
    put_headers(self, out, notes_at, notes_size, body_at);
    hw_write_notes(out, self->image, self->modules, captured);
    if (fclose(out) || self->headers_size != notes_at + notes_size || hw_image_ran_out(self->image))
        return HW_NO_MEMORY;
    HW_TRY(hw_extents_add(&self->whole, self->headers, self->headers_size));
    return hw_extents_add(&self->whole, NULL, body_at - self->headers_size);
}

static hw_error *write_or_sum(void *context, size_t task, unsigned worker) {
    (void)worker;
    layout *self = context;
    if (task)
        return hw_extents_checksum(&self->whole, 1, &self->checksum);
    HW_EACH(extent, &self->whole) { HW_TRY(hw_sink_write(self->sink, extent->bytes, extent->size)); }
    return NULL;
}

hw_error *hw_snapshot_write(hw_image *image, const hw_snapshot_contents *contents, hw_work *work,
                            hw_sink *sink) {
    HW_SCOPED(release_layout)
    layout self = {.image = image, .sink = sink, .environment = find_environment(image)};
    HW_TRY(hw_begin_step(work, "writing the snapshot"));
    HW_TRY(add_files(&self));
    HW_TRY(add_memory(&self, contents));
    HW_TRY(add_headers(&self, contents->ranges));
    HW_EACH(extent, &self.body) { HW_TRY(hw_extents_add(&self.whole, extent->bytes, extent->size)); }
    HW_TRY(hw_extents_add(&self.whole, &TRAILER, offsetof(hw_trailer, checksum)));
    HW_TRY(hw_parallel(work->jobs, 2, write_or_sum, &self));
    return hw_sink_write(sink, &self.checksum, sizeof self.checksum);
}
