/* The stub gives static closures and info tables only by address, and dereferences whatever it is sent. So
 * this follows exactly the pointers that the collector would. What needs an answer is set aside, and when
 * nothing else is left, all the questions go out together. What makes no sense is passed over: the tracer
 * will meet it again, and say so. */
#include "runtime/ghc/ghc_debug/transcript.h"

#include "base/bits.h"
#include "image/dump.h"
#include "runtime/ghc/closures.h"

enum { LOWEST_ADDRESS = 1 << 16, STEPS_BETWEEN_CLOCKS = 1 << 12 };

typedef struct table {
    ghc_info info; /* GHC_INVALID_OBJECT if it is none */
    hw_type type;
    bool is_for_heap;
    hw_segment bytes;
} table;

/* A closure, or the frames from `address` to `frames_end`. */
typedef struct task {
    uint64_t address, frames_end;
} task;

typedef struct walker {
    stub_transcript *transcript;
    HW_ARRAY(task) ready, waiting;
    task current;
    hw_map tables, statics;
    stub_group *recent;
    hw_scan scan;

    /* The usual decoders are shown one table and one group at a time. */
    ghc_runtime ghc;
    hw_image image;
    hw_mapping code;
} walker;

static const table NO_TABLE;

static bool may_be_static(uint64_t address) {
    return address >= LOWEST_ADDRESS && address < HW_USER_END && !(address % GHC_WORD) &&
           !hw_range_has(GHC_DEBUG_HEAP, address);
}

/* Without a reply yet, the current task is set aside, and its caller is to stop. */
static hw_error *need(walker *self, stub_request request, uint64_t key, hw_cursor *reply) {
    HW_TRY(hw_stub_ask(self->transcript, request, key, reply));
    return reply->bytes ? NULL : HW_APPEND(&self->waiting, self->current);
}

static hw_error *find_group(walker *self, uint64_t address) {
    return self->recent && hw_range_has(self->recent->range, address)
               ? NULL
               : hw_stub_group(self->transcript, address, &self->recent);
}

static hw_error *reach(walker *self, uint64_t pointer) {
    uint64_t address = pointer & ~GHC_TAG_MASK;
    if (hw_range_has(GHC_DEBUG_HEAP, address)) {
        HW_TRY(find_group(self, address));
        const stub_group *group = self->recent;
        if (!group || hw_bit(group->visited, (address - group->range.start) / GHC_WORD))
            return NULL;
        hw_bit_set(group->visited, (address - group->range.start) / GHC_WORD);
    } else if (may_be_static(address) && !hw_map_get(&self->statics, address, NULL)) {
        if (self->statics.count == STUB_MAX_ASKED)
            return hw_stub_too_much(self->transcript);
        HW_TRY(hw_map_put(&self->statics, address, 0));
    } else {
        return NULL;
    }
    return HW_APPEND(&self->ready, (task){address, 0});
}

static uint64_t word_at(hw_cursor bytes, uint64_t offset) {
    return bytes.bytes && offset + GHC_WORD <= bytes.size ? hw_load64(bytes.bytes + offset) : 0;
}

static hw_error *reach_each(walker *self, hw_cursor pointers) {
    for (uint64_t at = 0; at + GHC_WORD <= pointers.size; at += GHC_WORD) {
        if (at && !(at % HW_MIB))
            HW_TRY(hw_stub_check_time(self->transcript->link));
        HW_TRY(reach(self, word_at(pointers, at)));
    }
    return NULL;
}

static hw_cursor words_at(hw_cursor bytes, uint64_t offset, uint64_t count) {
    hw_cursor_seek(&bytes, offset);
    return hw_cursor_part(&bytes, count, GHC_WORD);
}

/* From an address to the end of its group, or of its static closure. Only a closure may be static: the stub
 * sizes what it is asked for. No bytes means stop. */
static hw_error *find_bytes(walker *self, uint64_t address, hw_cursor *bytes) {
    *bytes = (hw_cursor){0};
    if (may_be_static(address))
        return need(self, (stub_request){.id = GHC_ASK_OBJECT, .address = address}, address, bytes);
    if (!hw_range_has(GHC_DEBUG_HEAP, address))
        return NULL;
    HW_TRY(find_group(self, address));
    const stub_group *group = self->recent;
    if (group)
        *bytes = hw_cursor_over(group->bytes + (address - group->range.start), group->range.end - address,
                                HW_LITTLE_ENDIAN);
    return NULL;
}

static void show_table(walker *self, const table *shown) {
    self->code = (hw_mapping){.start = shown->bytes.start, .end = shown->bytes.end, .executable = true};
    self->image.segments.at = (hw_segment *)&shown->bytes;
    self->scan.recent = NULL;
}

static hw_error *learn_table(walker *self, uint64_t address, hw_cursor reply, table *learnt) {
    if (reply.size < GHC_INFO_LAYOUT)
        return hw_stub_nonsense(self->transcript->link);
    uint8_t *end = (uint8_t *)reply.bytes + reply.size;
    learnt->bytes = (hw_segment){address - GHC_INFO_LAYOUT, address, end - GHC_INFO_LAYOUT};
    learnt->type.key = address;
    show_table(self, learnt);
    const ghc_info *info = &learnt->info;
    if (!ghc_info_at(&self->ghc, NULL, address, &learnt->info)) {
        *learnt = NO_TABLE;
        return NULL;
    }
    learnt->is_for_heap = hw_ghc_describe(&self->ghc.base, &learnt->type);
    HW_TRY(hw_stub_ask(self->transcript, (stub_request){.id = GHC_ASK_SOURCE, .address = address}, address,
                       &reply));
    /* The runtime's stg_dummy_ret has a constructor's type, but no name, nor the padding of a real one. */
    if (ghc_is_constructor(info->type) && info->layout)
        HW_TRY(hw_stub_ask(self->transcript, (stub_request){.id = GHC_ASK_CONSTRUCTOR, .address = address},
                           address, &reply));
    bool has_code = ghc_is_function(info->type) || ghc_is_thunk(info->type) || ghc_is_frame(info->type);
    return has_code ? reach(self, ghc_srt(info)) : NULL;
}

/* Of the closure or frame at an address. A table with no type means stop. */
static hw_error *look_at(walker *self, uint64_t address, hw_cursor *bytes, const table **found) {
    *found = &NO_TABLE;
    HW_TRY(find_bytes(self, address, bytes));
    uint64_t header = word_at(*bytes, 0), known;
    if (hw_map_get(&self->tables, header, &known)) {
        *found = (const table *)known;
        return NULL;
    }
    hw_cursor reply = {0};
    if (may_be_static(header))
        HW_TRY(need(self, (stub_request){.id = GHC_ASK_TABLE, .address = header}, header, &reply));
    if (!reply.bytes)
        return NULL;
    table *learnt = HW_NEW(&self->transcript->arena, table, 1);
    if (!learnt)
        return HW_NO_MEMORY;
    HW_TRY(learn_table(self, header, reply, learnt));
    *found = learnt;
    return hw_map_put(&self->tables, header, (uintptr_t)learnt);
}

/* Which slots hold pointers: the stub's byte for each, or else a bitmap. */
typedef struct layout {
    bool is_known;
    ghc_bitmap bitmap;
    const uint8_t *flags;
} layout;

static hw_error *need_layout(walker *self, stub_request request, uint64_t key, layout *out) {
    hw_cursor reply;
    HW_TRY(need(self, request, key, &reply));
    *out = (layout){.is_known = reply.bytes, .bitmap.count = reply.size, .flags = reply.bytes};
    return NULL;
}

/* The stub takes any function for a compiled one, and crashes on the frame of an interpreted one. */
static hw_error *need_arguments(walker *self, uint64_t function, stub_request request, layout *out) {
    hw_cursor bytes;
    const table *its;
    *out = (layout){0};
    HW_TRY(reach(self, function));
    HW_TRY(look_at(self, function & ~GHC_TAG_MASK, &bytes, &its));
    if (ghc_is_function(its->info.type) && request.address)
        return need_layout(self, request, its->info.address | (uint64_t)request.words << 48, out);
    if (its->info.type == GHC_BCO) {
        uint64_t at = self->ghc.extra_header + GHC_BCO_BITMAP, count = (uint32_t)word_at(bytes, at);
        hw_cursor bits = words_at(bytes, at + GHC_WORD, (count + 63) / 64);
        *out = (layout){.is_known = !bits.overrun, .bitmap = {.count = count, .large = bits.bytes}};
    }
    return NULL;
}

static hw_error *reach_slots(walker *self, hw_cursor slots, const layout *shape) {
    for (uint64_t slot = 0; slot < hw_min(slots.size / GHC_WORD, shape->bitmap.count); slot++)
        if (shape->flags ? shape->flags[slot] : ghc_is_pointer(&shape->bitmap, slot))
            HW_TRY(reach(self, word_at(slots, slot * GHC_WORD)));
    return NULL;
}

/* One frame. The rest become a task of their own. */
static hw_error *visit_frame(walker *self, hw_cursor bytes, const ghc_info *info) {
    task frames = self->current;
    stub_request request = {.id = GHC_ASK_FRAME, .address = frames.address};
    layout shape = {.is_known = ghc_is_frame(info->type), .bitmap = ghc_small_bitmap(info->layout)};
    uint64_t ahead = GHC_WORD * (info->type == GHC_RET_FUN ? 3 : info->type == GHC_RET_BCO ? 2 : 1);
    if (info->type == GHC_RET_BIG)
        HW_TRY(need_layout(self, request, info->address, &shape));
    else if (info->type == GHC_RET_FUN)
        HW_TRY(need_arguments(self, word_at(bytes, ahead - GHC_WORD), request, &shape));
    else if (info->type == GHC_RET_BCO)
        HW_TRY(need_arguments(self, word_at(bytes, ahead - GHC_WORD), (stub_request){0}, &shape));
    frames.address += ahead + shape.bitmap.count * GHC_WORD;
    if (!shape.is_known || frames.address > frames.frames_end)
        return NULL;
    HW_TRY(reach_slots(self, words_at(bytes, ahead, shape.bitmap.count), &shape));
    return frames.address < frames.frames_end ? HW_APPEND(&self->ready, frames) : NULL;
}

/* At offsets from the current object, which has these bytes. */
static hw_error *add_frames(walker *self, hw_cursor bytes, uint64_t start, uint64_t end) {
    uint64_t object = self->current.address;
    return start < end && end <= bytes.size && !(start % GHC_WORD)
               ? HW_APPEND(&self->ready, (task){object + start, object + end})
               : NULL;
}

/* From `at`: arity and argument count, the function, the arguments. */
static hw_error *visit_application(walker *self, hw_cursor bytes, uint64_t at) {
    uint64_t count = word_at(bytes, at) >> 32, function = word_at(bytes, at + GHC_WORD) & ~GHC_TAG_MASK;
    if (!count || count > UINT16_MAX)
        return reach(self, function);
    layout shape;
    HW_TRY(
        need_arguments(self, function, (stub_request){GHC_ASK_ARGUMENTS, function, (uint16_t)count}, &shape));
    return shape.is_known ? reach_slots(self, words_at(bytes, at + 2 * GHC_WORD, count), &shape) : NULL;
}

static hw_error *visit_self_contained(walker *self, hw_cursor bytes, const table *its) {
    uint64_t address = self->current.address;
    self->ghc.heap = (hw_range){address, address + bytes.size};
    self->ghc.heap_bytes = bytes.bytes;
    self->scan.spans.count = 0;
    show_table(self, its);
    if (!hw_ghc_scan(&self->ghc.base, address, &its->type, &self->scan))
        return NULL;
    HW_EACH(span, &self->scan.spans) {
        HW_TRY(reach_each(self, hw_cursor_over(span->at, span->count * GHC_WORD, HW_LITTLE_ENDIAN)));
    }
    return self->scan.out_of_memory ? HW_NO_MEMORY : NULL;
}

static hw_error *visit_object(walker *self, hw_cursor bytes, const table *its) {
    const uint64_t header = self->ghc.extra_header, first = header + GHC_PAYLOAD, second = first + GHC_WORD,
                   third = second + GHC_WORD, fourth = third + GHC_WORD;
    const hw_shape *shape = &its->type.shape;
    switch (its->info.type) {
    case GHC_PAP:
        return visit_application(self, bytes, first);
    case GHC_AP:
        return visit_application(self, bytes, second);
    case GHC_AP_STACK:
        HW_TRY(reach(self, word_at(bytes, third)));
        return add_frames(self, bytes, fourth, fourth + (uint32_t)word_at(bytes, second) * GHC_WORD);
    case GHC_CONTINUATION:
        return add_frames(self, bytes, fourth, fourth + (uint32_t)word_at(bytes, third) * GHC_WORD);
    case GHC_STACK:
        return add_frames(self, bytes, word_at(bytes, header + GHC_STACK_SP) - self->current.address,
                          header + GHC_STACK_SLOTS +
                              (uint32_t)word_at(bytes, header + GHC_STACK_WORDS) * GHC_WORD);
    case GHC_WEAK:
        return reach_each(self, words_at(bytes, first, (GHC_WEAK_SIZE - GHC_PAYLOAD) / GHC_WORD));
    default:
        return shape->size ? reach_each(self, words_at(bytes, shape->pointers_at, shape->pointer_count))
                           : visit_self_contained(self, bytes, its);
    }
}

static hw_error *visit(walker *self) {
    hw_cursor bytes;
    const table *its;
    HW_TRY(look_at(self, self->current.address, &bytes, &its));
    ghc_closure_type type = its->info.type;
    if (self->current.frames_end)
        return visit_frame(self, bytes, &its->info);
    if (hw_range_has(GHC_DEBUG_HEAP, self->current.address))
        return its->is_for_heap ? visit_object(self, bytes, its) : NULL;
    if (!ghc_is_constructor(type) && type != GHC_FUN_STATIC && type != GHC_IND_STATIC)
        return NULL;
    return reach_each(self,
                      words_at(bytes, self->ghc.extra_header + GHC_PAYLOAD, ghc_pointer_words(&its->info)));
}

static void release_walker(walker *self) {
    free(self->ready.at);
    free(self->waiting.at);
    hw_map_clear(&self->tables);
    hw_map_clear(&self->statics);
    hw_scan_release(&self->scan);
}

hw_error *hw_stub_walk(stub_transcript *transcript, const ghc_runtime *build) {
    HW_SCOPED(release_walker) walker self = {.transcript = transcript, .ghc = *build};
    self.ghc.base.image = &self.image;
    self.image.mappings.at = &self.code;
    self.image.mappings.count = self.image.segments.count = 1;
    hw_cursor roots, saved;
    HW_TRY(hw_stub_call(transcript, GHC_ASK_ROOTS, &roots));
    HW_TRY(hw_stub_call(transcript, GHC_ASK_SAVED_OBJECTS, &saved));
    HW_TRY(hw_stub_check_blocks_fit(transcript, build, word_at(roots, 0)));
    HW_TRY(hw_stub_fetch_blocks(transcript));
    HW_TRY(reach_each(&self, roots));
    HW_TRY(reach_each(&self, saved));
    while (self.ready.count) {
        for (uint64_t step = 0; self.ready.count; step++) {
            if (!(step % STEPS_BETWEEN_CLOCKS))
                HW_TRY(hw_stub_check_time(transcript->link));
            self.current = self.ready.at[--self.ready.count];
            HW_TRY(visit(&self));
        }
        HW_TRY(hw_stub_exchange(transcript));
        HW_EACH(each, &self.waiting) { HW_TRY(HW_APPEND(&self.ready, *each)); }
        self.waiting.count = 0;
    }
    return NULL;
}
