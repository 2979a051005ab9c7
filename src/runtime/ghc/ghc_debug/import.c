/* Makes an image of ghc-debug's answers. They hold no code, so each info table is put back where it lay,
 * with the name or the bitmap that it would have led to. Then the usual decoding works. */
#include "runtime/import.h"

#include "image/sketch.h"
#include "runtime/ghc/ghc_debug/answers.h"
#include "runtime/ghc/names/namer.h"
#include "runtime/ghc/record.h"
#include "runtime/ghc/threads.h"

#include <inttypes.h>

/* A table reaches 2 GiB either way, and no program has anything this far from its code. */
#define ANNEX_DISTANCE ((uint64_t)1 << 30)
/* Bytes of code and static data that a file may touch, beyond its own size. */
#define MAX_SCATTERED (256 * HW_MIB)
/* Analyses pay for the whole span of the heap, which the blocks must fill to some degree. */
#define MAX_GAPS (8192 * HW_MIB)
#define SPARSEST 256

typedef struct importer {
    const hw_input *input;
    ghc_answers answers;
    hw_sketch sketch;
    ghc_record_contents contents;
    uint64_t extra_header;
    uint64_t annexed;   /* bytes */
    hw_map known_slots; /* by a function's table */
    hw_arena arena;
} importer;

static void release_importer(importer *self) {
    hw_ghc_release_answers(&self->answers);
    hw_sketch_release(&self->sketch);
    hw_ghc_release_contents(&self->contents);
    hw_map_clear(&self->known_slots);
    hw_arena_release(&self->arena);
}

static hw_error *damaged(const importer *self, const char *how) {
    return hw_fail(HW_ERROR_TARGET, "%s is a damaged ghc-debug snapshot: %s", self->input->name, how);
}

/* A few bytes of the file can each claim a page. */
static hw_error *check_room(const importer *self) {
    return self->sketch.pages.count * HW_PAGE > MAX_SCATTERED + self->input->size
               ? damaged(self, "its info tables and static closures lie too far apart")
               : NULL;
}

static hw_error *open_heap(importer *self, hw_work *work) {
    hw_range heap = {UINT64_MAX, 0};
    uint64_t bytes = 0;
    HW_EACH(block, &self->answers.blocks) {
        if (!block->bytes.size) /* the stub's answer for a block inside a group */
            continue;
        if (!hw_range_has(GHC_DEBUG_HEAP, block->key) || (block->key | block->bytes.size) % GHC_BLOCK)
            return damaged(self, "a block is not one of the heap's");
        heap.start = hw_min(heap.start, hw_round_down(block->key, GHC_MEGABLOCK));
        heap.end = hw_max(heap.end, hw_round_up(block->key + block->bytes.size, GHC_MEGABLOCK));
        bytes += block->bytes.size;
    }
    if (!bytes || !self->answers.series || !self->answers.roots.count)
        return hw_fail(HW_ERROR_TARGET, "%s is a ghc-debug snapshot without blocks, roots or a version",
                       self->input->name);
    if (heap.end - heap.start > MAX_GAPS + SPARSEST * bytes)
        return damaged(self, "its blocks lie too far apart");
    self->contents.heap = heap;
    return hw_sketch_open(&self->sketch, work, heap, bytes);
}

static uint64_t word_at(const importer *self, uint64_t address) {
    return hw_sketch_word(&self->sketch, address);
}

static ghc_closure_type type_of_table(const importer *self, uint64_t info) {
    return (uint32_t)word_at(self, info - GHC_INFO_TYPE);
}

/* Finds room for something that the table at `info` points to, and makes the field point there. */
static uint64_t annex(importer *self, uint64_t info, uint64_t field, uint64_t size) {
    uint64_t address = hw_round_up(info + ANNEX_DISTANCE / 2, ANNEX_DISTANCE) + self->annexed;
    self->annexed += hw_round_up(size, GHC_WORD);
    hw_sketch_put(&self->sketch, field, &(uint32_t){(uint32_t)(address - info)}, sizeof(uint32_t));
    return address;
}

static void put_constructor(importer *self, ghc_answer answer) {
    char name[GHC_MAX_NAME];
    size_t length = 0;
    for (const char *separator = ":."; *separator; separator++) {
        size_t part = hw_ghc_take_characters(&answer.bytes, name + length, sizeof name / 4);
        length += part;
        if (part)
            name[length++] = *separator;
    }
    length += hw_ghc_take_characters(&answer.bytes, name + length, sizeof name / 4);
    name[length++] = '\0';
    hw_sketch_put(
        &self->sketch,
        annex(self, answer.key, answer.key - self->extra_header - GHC_INFO_CONSTRUCTOR_NAME, length), name,
        length);
}

static void put_bitmap(importer *self, uint64_t info, uint64_t field, hw_cursor slots) {
    uint64_t address = annex(self, info, field, 2 * GHC_WORD + slots.size / 8);
    hw_sketch_put_word(&self->sketch, address, slots.size);
    for (uint64_t first = 0; first <= slots.size; first += 64) {
        uint64_t bits = 0;
        for (uint64_t slot = first; slot < hw_min(slots.size, first + 64); slot++)
            bits |= (uint64_t)!slots.bytes[slot] << (slot - first);
        hw_sketch_put_word(&self->sketch, address + GHC_WORD + first / 8, bits);
    }
}

/* Each answer covers only the arguments that one application has, so the longest is kept. */
static hw_error *put_arguments(importer *self, uint64_t function, hw_cursor slots) {
    uint64_t info = word_at(self, function & ~GHC_TAG_MASK), known = 0;
    if (!ghc_is_function(type_of_table(self, info)) ||
        (hw_map_get(&self->known_slots, info, &known) && known >= slots.size))
        return NULL;
    hw_sketch_put_word(&self->sketch, info - self->extra_header - GHC_INFO_ARGUMENT_PATTERN, GHC_ARG_GEN_BIG);
    put_bitmap(self, info, info - self->extra_header - GHC_INFO_ARGUMENT_BITMAP, slots);
    return hw_map_put(&self->known_slots, info, slots.size);
}

static hw_error *put_frame(importer *self, const ghc_answer *frame) {
    uint64_t info = word_at(self, frame->key);
    if (type_of_table(self, info) == GHC_RET_FUN)
        return put_arguments(self, word_at(self, frame->key + 2 * GHC_WORD), frame->bytes);
    if (type_of_table(self, info) != GHC_RET_BIG || hw_map_get(&self->known_slots, info, NULL))
        return NULL;
    put_bitmap(self, info, info - GHC_INFO_LAYOUT, frame->bytes);
    return hw_map_put(&self->known_slots, info, frame->bytes.size);
}

static hw_error *put_memory(importer *self) {
    const ghc_answers *answers = &self->answers;
    HW_EACH(block, &answers->blocks) {
        hw_sketch_put(&self->sketch, block->key, block->bytes.bytes, block->bytes.size);
    }
    HW_EACH(object, &answers->objects) {
        if (!hw_range_has(GHC_DEBUG_HEAP, object->key))
            hw_sketch_put(&self->sketch, object->key, object->bytes.bytes, object->bytes.size);
        HW_TRY(check_room(self));
    }
    HW_EACH(table, &answers->tables) {
        /* A profiled one starts with offsets to descriptions that are not there. */
        if (table->bytes.size >= GHC_INFO_LAYOUT)
            hw_sketch_put(&self->sketch, table->key - GHC_INFO_LAYOUT,
                          table->bytes.bytes + table->bytes.size - GHC_INFO_LAYOUT, GHC_INFO_LAYOUT);
        HW_TRY(check_room(self));
    }
    HW_EACH(constructor, &answers->constructors) {
        put_constructor(self, *constructor);
        HW_TRY(check_room(self));
    }
    HW_EACH(function, &answers->arguments) {
        HW_TRY(put_arguments(self, function->key, function->bytes));
        HW_TRY(check_room(self));
    }
    HW_EACH(frame, &answers->frames) {
        HW_TRY(put_frame(self, frame));
        HW_TRY(check_room(self));
    }
    return NULL;
}

static const char *take_text(importer *self, hw_cursor *in) {
    hw_cursor text = ghc_take_blob(in);
    return text.size
               ? hw_arena_escaped(&self->arena, (const char *)text.bytes, hw_min(text.size, GHC_MAX_NAME))
               : NULL;
}

/* The fields are the table's name, the closure type, the type, a label, the module, and "file:span". */
static hw_error *add_source(importer *self, ghc_answer answer) {
    hw_arena *arena = &self->arena;
    ghc_code_name name = {.label = hw_arena_format(arena, "@%" PRIx64, answer.key)};
    ghc_take_blob(&answer.bytes);
    ghc_take_blob(&answer.bytes);
    name.type = take_text(self, &answer.bytes);
    const char *label = take_text(self, &answer.bytes);
    name.module = take_text(self, &answer.bytes);
    const char *source = take_text(self, &answer.bytes);
    if (source)
        hw_ghc_set_source(source, arena, &name);
    if (label && name.module)
        name.binding = hw_arena_format(arena, "%s.%s", name.module, label);
    name.name = name.binding || !name.module ? name.binding
                                             : hw_arena_format(arena, "%s %s", name.module, name.label);
    return HW_APPEND(&self->contents.names, (ghc_recorded_name){answer.key, name});
}

/* Their closure type alone names these. */
static hw_error *name_special_frames(importer *self, ghc_runtime *ghc) {
    HW_EACH(table, &self->answers.tables) {
        ghc_info info;
        ghc_recorded_name entry = {.address = table->key};
        if (ghc_info_at(ghc, NULL, table->key, &info) && ghc_is_frame(info.type) &&
            info.type != GHC_RET_SMALL &&
            hw_ghc_name_builtin(&(ghc_namer){.ghc = ghc}, &info, &self->arena, &entry.name))
            HW_TRY(HW_APPEND(&self->contents.names, entry));
    }
    return NULL;
}

/* The runtime's list of them is no root of ghc-debug's, but each leads on to the older ones. */
static hw_error *add_weak_pointers(ghc_runtime *ghc, uint64_t weak, hw_map *seen) {
    for (;;) {
        HW_TRY(hw_ghc_add_weak_pointer(ghc, weak));
        weak = ghc_field(ghc, weak, GHC_WEAK_LINK);
        if (ghc_type_of(ghc, weak) != GHC_WEAK || hw_map_get(seen, weak, NULL))
            return NULL;
        HW_TRY(hw_map_put(seen, weak, 0));
    }
}

/* ghc-debug does not say what each root is, but threads and weak pointers can be told. */
static hw_error *add_roots(const importer *self, ghc_runtime *ghc) {
    HW_SCOPED_MAP hw_map seen = {0};
    HW_EACH(root, &self->answers.roots) {
        if (hw_map_get(&seen, *root, NULL))
            continue;
        HW_TRY(hw_map_put(&seen, *root, 0));
        ghc_closure_type type = ghc_type_of(ghc, *root);
        if (type == GHC_TSO && !hw_ghc_is_finished(ghc, *root))
            HW_TRY(hw_ghc_add_thread(ghc, *root));
        else if (type == GHC_WEAK)
            HW_TRY(add_weak_pointers(ghc, *root, &seen));
        else if (type != GHC_TSO)
            HW_TRY(HW_APPEND(&ghc->base.roots, (hw_root){.address = *root, .kind = HW_ROOT_GIVEN}));
    }
    return NULL;
}

static hw_error *fill_record(importer *self, hw_image *image) {
    ghc_runtime ghc = {.base.image = image, .heap = self->contents.heap};
    ghc.heap_bytes = hw_image_at(image, ghc.heap.start, ghc.heap.end - ghc.heap.start);
    HW_TRY(hw_ghc_take_build(&ghc, self->contents.version, self->contents.way));
    HW_EACH(source, &self->answers.sources) { HW_TRY(add_source(self, *source)); }
    HW_TRY(name_special_frames(self, &ghc));
    hw_error *error = add_roots(self, &ghc);
    self->contents.roots = ghc.base.roots;
    self->contents.main_thread = ghc.main_thread;
    return error;
}

hw_error *hw_import_ghc_debug(const hw_input *input, hw_work *work, hw_image *image) {
    HW_SCOPED(release_importer) importer self = {.input = input};
    HW_TRY(hw_begin_step(work, "reading the snapshot"));
    HW_TRY(hw_ghc_read_answers(input, &self.answers));
    HW_TRY(open_heap(&self, work));
    image->program = hw_arena_escaped(&image->arena, basename(input->name), strlen(basename(input->name)));
    ghc_runtime build = {.base.image = image};
    HW_TRY(hw_ghc_take_answered_build(&build, &self.answers, &self.arena));
    self.extra_header = build.extra_header;
    self.contents.version = build.base.version;
    self.contents.way = build.way;
    HW_TRY(put_memory(&self));
    HW_TRY(hw_sketch_finish(&self.sketch, work, image));
    HW_EACH(segment, &image->segments) {
        bool is_heap = segment->start == self.contents.heap.start;
        HW_TRY(HW_APPEND(&image->mappings, (hw_mapping){.start = segment->start,
                                                        .end = segment->end,
                                                        .readable = true,
                                                        .writable = is_heap,
                                                        .executable = !is_heap}));
    }
    HW_TRY(fill_record(&self, image));
    image->cpu = &hw_x86_64; /* the tables above are laid out for it */
    return self.arena.failed ? HW_NO_MEMORY : hw_ghc_write_record(&self.contents, image);
}
