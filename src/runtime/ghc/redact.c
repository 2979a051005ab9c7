/* What of a GHC heap is structure: headers, pointers, lengths, the runtime's own objects, and the info
 * tables and constructor names that these lead to. */
#include "runtime/ghc/record.h"

#include "image/sketch.h"
#include "runtime/ghc/frames.h"
#include "runtime/ghc/names/namer.h"
#include "runtime/ghc/stacks.h"
#include "runtime/ghc/threads.h"

#include <xxhash.h>

typedef struct redactor {
    ghc_runtime *ghc;
    hw_sketch sketch;
    hw_map tables;    /* that have been kept, to whether they have been named */
    hw_map stand_ins; /* by a hash of the constructor's name */
    ghc_record_contents contents;
    hw_arena arena;
} redactor;

static void release_redactor(redactor *self) {
    hw_sketch_release(&self->sketch);
    hw_map_clear(&self->tables);
    hw_map_clear(&self->stand_ins);
    hw_ghc_release_contents(&self->contents);
    hw_arena_release(&self->arena);
}

static void check(redactor *self, const hw_error *out_of_memory) {
    self->arena.failed |= out_of_memory != NULL;
}

static void keep(redactor *self, uint64_t address, uint64_t size) {
    const uint8_t *bytes = ghc_at(self->ghc, address, size);
    if (bytes)
        hw_sketch_put(&self->sketch, address, bytes, size);
}

static void keep_bitmap(redactor *self, uint64_t address) {
    ghc_bitmap bitmap;
    if (hw_ghc_large_bitmap(self->ghc, address, &bitmap))
        keep(self, address, GHC_WORD + (bitmap.count + 63) / 64 * GHC_WORD);
}

static void keep_table_bytes(redactor *self, const ghc_info *info) {
    const ghc_runtime *ghc = self->ghc;
    uint64_t extras = info->address - ghc->extra_header;
    keep(self, info->address - GHC_INFO_LAYOUT, GHC_INFO_LAYOUT);
    if (ghc->srt_word && info->srt)
        keep(self, hw_ghc_srt_field(ghc, info->address, info->type), GHC_WORD);
    if (info->type == GHC_RET_BIG)
        keep_bitmap(self, ghc_relative(info, (uint32_t)info->layout));
    const char *name = ghc_is_constructor(info->type) ? hw_ghc_constructor_name(ghc, info) : NULL;
    if (name) {
        keep(self, extras - GHC_INFO_CONSTRUCTOR_NAME, sizeof(uint32_t));
        keep(self, ghc_relative(info, (uint32_t)ghc_word(ghc, extras - GHC_INFO_CONSTRUCTOR_NAME)),
             strlen(name) + 1);
    }
    if (!ghc_is_function(info->type) && info->type != GHC_CONTINUATION)
        return;
    keep(self, extras - GHC_INFO_ARGUMENT_PATTERN, GHC_WORD);
    uint32_t pattern = (uint32_t)ghc_word(ghc, extras - GHC_INFO_ARGUMENT_PATTERN);
    uint64_t bitmap = extras - GHC_INFO_ARGUMENT_BITMAP - ghc->srt_word;
    if (pattern == GHC_ARG_GEN || pattern == GHC_ARG_GEN_BIG)
        keep(self, bitmap, GHC_WORD);
    if (pattern == GHC_ARG_GEN_BIG)
        keep_bitmap(self, ghc_relative(info, (uint32_t)ghc_word(ghc, bitmap)));
}

static void record_name(redactor *self, const ghc_info *info) {
    ghc_recorded_name entry = {.address = info->address};
    if (ghc_is_constructor(info->type))
        hw_ghc_find_provenance(self->ghc, info->address, &self->arena, &entry.name);
    else if (ghc_is_function(info->type) || ghc_is_thunk(info->type) || ghc_is_frame(info->type))
        hw_ghc_name_code(self->ghc, info->address, &self->arena, &entry.name);
    else if (!hw_ghc_namer(self->ghc) ||
             !hw_ghc_name_builtin(self->ghc->namer, info, &self->arena, &entry.name))
        return;
    check(self, HW_APPEND(&self->contents.names, entry));
}

static void keep_table(redactor *self, uint64_t address, bool with_name) {
    uint64_t is_named = false;
    bool is_kept = hw_map_get(&self->tables, address, &is_named);
    ghc_info info;
    if ((is_kept && (is_named || !with_name)) || !ghc_info_at(self->ghc, NULL, address, &info))
        return;
    check(self, hw_map_put(&self->tables, address, with_name));
    keep_table_bytes(self, &info);
    if (with_name)
        record_name(self, &info);
}

static void keep_header(redactor *self, uint64_t address, bool with_name) {
    const uint8_t *header = ghc_at(self->ghc, address, GHC_WORD);
    if (!header)
        return;
    hw_sketch_put(&self->sketch, address, header, GHC_WORD);
    keep_table(self, hw_load64(header), with_name);
}

/* Which static character or number is pointed to is a value, so one of each constructor stands for all.
 * That is the first of its run, which says nothing of the one that led to it. */
static uint64_t stand_in(redactor *self, uint64_t closure) {
    const ghc_runtime *ghc = self->ghc;
    ghc_info info;
    if (!ghc_info_of(ghc, NULL, closure, &info) || !ghc_is_constructor(info.type) || ghc_pointer_words(&info))
        return closure;
    const char *name = hw_ghc_constructor_name(ghc, &info);
    uint64_t key = name ? XXH3_64bits(name, strlen(name)) : info.address;
    if (hw_map_get(&self->stand_ins, key, &closure))
        return closure;
    uint64_t size = ghc->extra_header + GHC_PAYLOAD + ghc_other_words(&info) * GHC_WORD;
    while (ghc_word(ghc, closure - size) == info.address)
        closure -= size;
    check(self, hw_map_put(&self->stand_ins, key, closure));
    keep_header(self, closure, false);
    return closure;
}

static uint64_t blind(redactor *self, uint64_t pointer) {
    uint64_t closure = ghc_follow(self->ghc, pointer);
    return (hw_range_has(self->ghc->heap, closure) ? closure : stand_in(self, closure)) |
           (pointer & GHC_TAG_MASK);
}

static void keep_fields(redactor *self, uint64_t closure, uint64_t from, uint64_t to) {
    keep(self, closure + self->ghc->extra_header + from, to - from);
}

static void keep_frames(redactor *self, uint64_t from, uint64_t to) {
    const uint8_t *start = ghc_at(self->ghc, from, to - from);
    ghc_frame frame;
    for (uint64_t at = from;
         start && hw_ghc_frame(self->ghc, NULL, start + (at - from), start + (to - from), &frame);
         at += frame.words * GHC_WORD) {
        keep_header(self, at, true);
        if (frame.info.type == GHC_RET_FUN)
            keep(self, at + GHC_WORD, GHC_WORD);
        /* The tracer leaves out the top frame of a running thread, but its size follows from this. */
        if (frame.function) {
            hw_sketch_put_word(&self->sketch, from + (uint64_t)(frame.function - start),
                               blind(self, hw_load64(frame.function)));
            keep_header(self, ghc_follow(self->ghc, hw_load64(frame.function)), true);
        }
    }
}

/* The runtime's own labels tell its threads from the program's. */
static void mask_label(redactor *self, uint64_t thread) {
    const ghc_runtime *ghc = self->ghc;
    uint64_t array =
        ghc->release->thread.label ? ghc_follow(ghc, ghc_field(ghc, thread, ghc->release->thread.label)) : 0;
    if (ghc_type_of(ghc, array) != GHC_ARR_WORDS)
        return;
    const char *label = hw_ghc_thread_label(ghc, thread, &self->arena);
    uint64_t text = array + ghc->extra_header + GHC_PAYLOAD + GHC_WORD;
    bool is_the_runtime_s = label && hw_ghc_is_manager(ghc, 0, label);
    for (uint64_t i = 0; i < hw_min(ghc_field(ghc, array, GHC_PAYLOAD), GHC_MAX_LABEL); i++)
        hw_sketch_put(&self->sketch, text + i,
                      is_the_runtime_s && i < strlen("IOManager on cap 00") ? label + i : "*", 1);
}

static void keep_pointers(redactor *self, uint64_t closure, uint64_t from, uint64_t to) {
    for (; from < to; from += GHC_WORD)
        hw_sketch_put_word(&self->sketch, closure + self->ghc->extra_header + from,
                           blind(self, ghc_field(self->ghc, closure, from)));
}

/* Field by field, since the padding between them holds whatever was there before. */
static void keep_thread(redactor *self, uint64_t thread) {
    const ghc_release *release = self->ghc->release;
    const uint64_t id = release->thread.block_info + GHC_WORD,
                   stack_words = release->thread.exceptions + 3 * GHC_WORD;
    keep_pointers(self, thread, GHC_TSO_LINK, GHC_TSO_WHAT_NEXT);
    keep_fields(self, thread, GHC_TSO_WHAT_NEXT, GHC_TSO_WHAT_NEXT + sizeof(uint16_t));
    keep_fields(self, thread, GHC_TSO_FLAGS, GHC_TSO_FLAGS + sizeof(uint32_t));
    keep_fields(self, thread, release->thread.why_blocked,
                (uint64_t)release->thread.why_blocked + release->thread.why_blocked_width);
    keep_pointers(self, thread, release->thread.block_info, id);
    keep_fields(self, thread, id, id + release->thread.id_width);
    keep_pointers(self, thread, release->thread.bound, release->thread.exceptions + 2 * GHC_WORD);
    keep_fields(self, thread, stack_words, stack_words + sizeof(uint32_t));
    mask_label(self, thread);
}

static void keep_layout(redactor *self, uint64_t closure, const hw_type *type, uint64_t size) {
    const uint64_t second = GHC_PAYLOAD + GHC_WORD, third = second + GHC_WORD, fourth = third + GHC_WORD;
    const uint64_t extra = self->ghc->extra_header;
    ghc_closure_type kind = ghc_type_of(self->ghc, closure);
    ghc_chunk chunk;
    if (type->role == HW_ROLE_BYTES || type->role == HW_ROLE_ARRAY || kind == GHC_PAP) {
        bool has_cards = type->role == HW_ROLE_ARRAY && kind < GHC_SMALL_MUT_ARR_PTRS_CLEAN;
        keep_fields(self, closure, GHC_PAYLOAD, has_cards ? third : second);
    } else if (kind == GHC_AP || kind == GHC_AP_STACK || kind == GHC_TREC_CHUNK) {
        keep_fields(self, closure, second, third);
    } else if (kind == GHC_CONTINUATION) {
        keep_fields(self, closure, GHC_PAYLOAD, fourth);
    } else if (kind == GHC_BCO) {
        keep_fields(self, closure, fourth, size - extra);
    } else if (kind == GHC_STACK && hw_ghc_chunk(self->ghc, closure, &chunk)) {
        /* The two bytes after its flags are whatever was there before. */
        keep_fields(self, closure, GHC_STACK_WORDS, GHC_STACK_WORDS + sizeof(uint32_t));
        keep_fields(self, closure, GHC_STACK_SP, GHC_STACK_SLOTS);
        keep_frames(self, chunk.top, chunk.slots.end);
    } else if (kind == GHC_WEAK || kind == GHC_BLOCKING_QUEUE) {
        keep_pointers(self, closure, GHC_PAYLOAD, size - extra);
    } else if (kind == GHC_TSO) {
        keep_thread(self, closure);
    }
    if (kind == GHC_AP_STACK || kind == GHC_CONTINUATION)
        keep_frames(self, closure + extra + fourth, closure + size);
}

/* A static closure's link says whether its fields are traced. */
static void keep_static_layout(redactor *self, uint64_t closure) {
    const ghc_runtime *ghc = self->ghc;
    ghc_info info = {0};
    ghc_info_of(ghc, NULL, closure, &info);
    uint64_t link = GHC_PAYLOAD + ((uint64_t)ghc_pointer_words(&info) + ghc_other_words(&info)) * GHC_WORD;
    if (info.type == GHC_IND_STATIC) {
        keep_fields(self, closure, GHC_CAF_SAVED_INFO, GHC_CAF_SAVED_INFO + GHC_WORD);
        keep_table(self, ghc_field(ghc, closure, GHC_CAF_SAVED_INFO), true);
    } else if (ghc_pointer_words(&info) && info.type != GHC_CONSTR_NOCAF && info.type != GHC_THUNK_STATIC) {
        hw_sketch_put_word(&self->sketch, closure + ghc->extra_header + link,
                           ghc_field(ghc, closure, link) & GHC_STATIC_UNTRACED);
    }
}

static void keep_object(redactor *self, uint64_t closure, const hw_type *type, const hw_scan *scan) {
    if (!type && stand_in(self, closure) != closure)
        return;
    keep_header(self, closure, type);
    const uint8_t *bytes = ghc_at(self->ghc, closure, GHC_WORD);
    HW_EACH(span, &scan->spans) {
        for (const uint8_t *at = span->at; at < span->at + span->count * GHC_WORD; at += GHC_WORD)
            hw_sketch_put_word(&self->sketch, closure + (uint64_t)(at - bytes), blind(self, hw_load64(at)));
    }
    if (type)
        keep_layout(self, closure, type, scan->size);
    else
        keep_static_layout(self, closure);
}

static hw_error *record_roots(redactor *self, const hw_reached *reached) {
    const ghc_runtime *ghc = self->ghc;
    HW_EACH(root, &ghc->base.roots) {
        if (!reached->has(reached, root->address))
            continue;
        hw_root kept = *root;
        kept.address = blind(self, root->address);
        kept.holder = ghc_follow(ghc, root->holder);
        HW_TRY(HW_APPEND(&self->contents.roots, kept));
    }
    HW_EACH(running, &ghc->running) { HW_TRY(HW_APPEND(&self->contents.running, *running)); }
    return NULL;
}

static hw_error *copy_structure(hw_runtime *runtime, hw_reached *reached, hw_work *work, hw_image *copy) {
    ghc_runtime *ghc = ghc_of(runtime);
    HW_SCOPED(release_redactor)
    redactor self = {.ghc = ghc,
                     .contents = {.version = runtime->version,
                                  .way = ghc->way,
                                  .heap = ghc->heap,
                                  .main_thread = ghc->main_thread}};
    HW_TRY(hw_sketch_open(&self.sketch, work, ghc->heap, reached->bytes));
    const hw_type *type;
    const hw_scan *scan;
    for (uint64_t closure; reached->next(reached, &closure, &type, &scan);)
        keep_object(&self, closure, type, scan);
    HW_TRY(record_roots(&self, reached));
    if (self.arena.failed)
        return HW_NO_MEMORY;
    copy->cpu = runtime->image->cpu;
    HW_TRY(hw_ghc_write_record(&self.contents, copy));
    return hw_sketch_finish(&self.sketch, work, copy);
}

const hw_redact_ops hw_ghc_redact = {copy_structure};
