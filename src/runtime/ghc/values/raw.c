/* Every field of a closure, under the names that the runtime's headers give them. */
#include "runtime/ghc/closures.h"
#include "runtime/ghc/frames.h"
#include "runtime/ghc/names.h"
#include "runtime/ghc/names/profiling.h"
#include "runtime/ghc/threads.h"
#include "runtime/ghc/values/values.h"

/* A link of one of the collector's or the scheduler's lists is a word here: it holds nothing alive, and may
 * be stale. */
typedef struct field {
    ghc_closure_type first, last;
    const char *name;
    uint16_t offset, width;
    hw_datum_kind kind;
} field;

#define POINTER(name, offset) name, offset, 8, HW_DATUM_POINTER
#define WORD(name, offset) name, offset, 8, HW_DATUM_WORD
#define NUMBER(name, offset, width) name, offset, width, HW_DATUM_NUMBER
#define ONLY(type) GHC_##type, GHC_##type

/* clang-format off */
static const field FIELDS[] = {
    {ONLY(THUNK_SELECTOR), POINTER("selectee", 16)},
    {ONLY(BCO), POINTER("instrs", 8)}, {ONLY(BCO), POINTER("literals", 16)}, {ONLY(BCO), POINTER("ptrs", 24)},
    {ONLY(BCO), NUMBER("arity", 32, 4)}, {ONLY(BCO), NUMBER("size", GHC_BCO_WORDS, 4)},
    {ONLY(AP), NUMBER("arity", 16, 4)}, {ONLY(AP), NUMBER("n_args", 20, 4)}, {ONLY(AP), POINTER("fun", 24)},
    {ONLY(PAP), NUMBER("arity", 8, 4)}, {ONLY(PAP), NUMBER("n_args", 12, 4)}, {ONLY(PAP), POINTER("fun", 16)},
    {ONLY(AP_STACK), NUMBER("size", 16, 8)}, {ONLY(AP_STACK), POINTER("fun", 24)},
    {GHC_IND, GHC_IND_STATIC, POINTER("indirectee", 8)}, {ONLY(BLACKHOLE), POINTER("indirectee", 8)},
    {ONLY(IND_STATIC), WORD("static_link", GHC_CAF_LINK)}, {ONLY(IND_STATIC), WORD("saved_info", 24)},
    {ONLY(BLOCKING_QUEUE), POINTER("link", 8)}, {ONLY(BLOCKING_QUEUE), POINTER("bh", 16)},
    {ONLY(BLOCKING_QUEUE), POINTER("owner", 24)}, {ONLY(BLOCKING_QUEUE), POINTER("queue", 32)},
    {GHC_MVAR_CLEAN, GHC_MVAR_DIRTY, POINTER("head", 8)}, {GHC_MVAR_CLEAN, GHC_MVAR_DIRTY, POINTER("tail", 16)},
    {GHC_MVAR_CLEAN, GHC_MVAR_DIRTY, POINTER("value", 24)},
    {ONLY(TVAR), POINTER("current_value", 8)}, {ONLY(TVAR), POINTER("first_watch_queue_entry", 16)},
    {ONLY(TVAR), NUMBER("num_updates", 24, 8)},
    {ONLY(ARR_WORDS), NUMBER("bytes", 8, 8)},
    {GHC_MUT_ARR_PTRS_CLEAN, GHC_MUT_ARR_PTRS_FROZEN_CLEAN, NUMBER("ptrs", 8, 8)},
    {GHC_MUT_ARR_PTRS_CLEAN, GHC_MUT_ARR_PTRS_FROZEN_CLEAN, NUMBER("size", 16, 8)},
    {GHC_SMALL_MUT_ARR_PTRS_CLEAN, GHC_SMALL_MUT_ARR_PTRS_FROZEN_CLEAN, NUMBER("ptrs", 8, 8)},
    {GHC_MUT_VAR_CLEAN, GHC_MUT_VAR_DIRTY, POINTER("var", 8)},
    {ONLY(WEAK), POINTER("cfinalizers", 8)}, {ONLY(WEAK), POINTER("key", GHC_WEAK_KEY)},
    {ONLY(WEAK), POINTER("value", GHC_WEAK_VALUE)}, {ONLY(WEAK), POINTER("finalizer", GHC_WEAK_FINALIZER)},
    {ONLY(WEAK), WORD("link", GHC_WEAK_LINK)},
    {ONLY(TSO), WORD("link", GHC_TSO_LINK)}, {ONLY(TSO), WORD("global_link", GHC_TSO_GLOBAL_LINK)},
    {ONLY(TSO), POINTER("stackobj", GHC_TSO_STACK)}, {ONLY(TSO), NUMBER("what_next", GHC_TSO_WHAT_NEXT, 2)},
    {ONLY(TSO), "flags", 36, 4, HW_DATUM_WORD},
    {ONLY(STACK), NUMBER("stack_size", GHC_STACK_WORDS, 4)}, {ONLY(STACK), NUMBER("dirty", 12, 1)},
    {ONLY(STACK), NUMBER("marking", 13, 1)}, {ONLY(STACK), WORD("sp", GHC_STACK_SP)},
    {ONLY(TREC_CHUNK), POINTER("prev_chunk", GHC_TREC_PREVIOUS)},
    {ONLY(TREC_CHUNK), NUMBER("next_entry_idx", GHC_TREC_USED, 8)},
    {ONLY(CONTINUATION), WORD("apply_mask_frame", 8)}, {ONLY(CONTINUATION), NUMBER("mask_frame_offset", 16, 8)},
    {ONLY(CONTINUATION), NUMBER("stack_size", 24, 8)},
};

static const char *const WHY_BLOCKED[] = {
    "NotBlocked", "BlockedOnMVar", "BlockedOnBlackHole", "BlockedOnRead", "BlockedOnWrite", "BlockedOnDelay",
    "BlockedOnSTM", [10] = "BlockedOnCCall", "BlockedOnCCall_Interruptible", "BlockedOnMsgThrowTo",
    "ThreadMigrating", "BlockedOnMVarRead", "BlockedOnIOCompletion",
};
/* clang-format on */

enum { SAVED_FRAMES = 4 * GHC_WORD, CAF_SIZE = 4 * GHC_WORD, ARITY_AFTER_PATTERN = 4 };

typedef struct dissection {
    const ghc_closure *closure;
    const uint8_t *bytes, *end; /* the first is moved up by the profiling header, as offsets are */
    hw_anatomy *anatomy;
} dissection;

static void add(const dissection *self, const char *name, uint64_t offset, uint64_t width,
                hw_datum_kind kind) {
    uint64_t word = 0;
    if (offset + width > (uint64_t)(self->end - self->bytes))
        return;
    memcpy(&word, self->bytes + offset, width);
    hw_anatomy_add(self->anatomy, kind, name, word, NULL);
}

static void add_text(const dissection *self, const char *name, const char *text, const char *end) {
    hw_anatomy_add(self->anatomy, HW_DATUM_TEXT, name, 0,
                   hw_arena_escaped(self->anatomy->arena, text, (size_t)(end - text)));
}

static const char *code_name(const dissection *self, uint64_t address) {
    ghc_code_name code;
    hw_ghc_name_code(self->closure->ghc, address, self->anatomy->arena, &code);
    return code.name;
}

static void add_if_known(const dissection *self, const char *name, const char *safe_text) {
    if (safe_text)
        hw_anatomy_add(self->anatomy, HW_DATUM_TEXT, name, 0, safe_text);
}

static void add_names(const dissection *self) {
    const ghc_closure *closure = self->closure;
    ghc_code_name code = {0};
    if (ghc_is_function(closure->info.type) || ghc_is_thunk(closure->info.type))
        hw_ghc_name_code(closure->ghc, closure->info.address, self->anatomy->arena, &code);
    else
        hw_ghc_find_provenance(closure->ghc, closure->info.address, self->anatomy->arena, &code);
    add_if_known(self, "binding", code.binding);
    add_if_known(self, "source", code.source);
    const char *description = hw_ghc_profiled_text(closure->ghc, &closure->info, GHC_PROFILED_DESCRIPTION);
    const char *type = hw_ghc_profiled_text(closure->ghc, &closure->info, GHC_PROFILED_TYPE);
    if (description)
        add_text(self, "description", description, strchr(description, '\0'));
    if (type)
        add_text(self, "value_type", type, strchr(type, '\0'));
    else
        add_if_known(self, "value_type", code.type);
}

static void add_info_table(const dissection *self) {
    const ghc_closure *closure = self->closure;
    const ghc_info *info = &closure->info;
    hw_anatomy *anatomy = self->anatomy;
    hw_anatomy_add(anatomy, HW_DATUM_RECORD, "info", 0, NULL);
    hw_anatomy_add(anatomy, HW_DATUM_WORD, "address", info->address, NULL);
    hw_anatomy_add(anatomy, HW_DATUM_NUMBER, "type", info->type, hw_ghc_closure_types[info->type].name);
    if (info->type == GHC_THUNK_SELECTOR) {
        hw_anatomy_add(anatomy, HW_DATUM_NUMBER, "selector_offset", info->layout, NULL);
    } else {
        hw_anatomy_add(anatomy, HW_DATUM_NUMBER, "ptrs", ghc_pointer_words(info), NULL);
        hw_anatomy_add(anatomy, HW_DATUM_NUMBER, "nptrs", ghc_other_words(info), NULL);
    }
    if (ghc_is_constructor(info->type)) {
        const char *module = closure->qualified_name, *name = closure->name;
        hw_anatomy_add(anatomy, HW_DATUM_NUMBER, "tag", (uint32_t)info->srt, NULL);
        add_text(self, "package", closure->full_name, module - (module > closure->full_name));
        add_text(self, "module", module, name - (name > module));
        add_text(self, "name", name, name + strlen(name));
    } else {
        hw_anatomy_add(anatomy, HW_DATUM_WORD, "srt", ghc_srt(info), NULL);
    }
    const uint8_t *pattern =
        hw_image_at(closure->ghc->base.image,
                    info->address - closure->ghc->extra_header - GHC_INFO_ARGUMENT_PATTERN, GHC_WORD);
    if (pattern && ghc_is_function(info->type)) {
        hw_anatomy_add(anatomy, HW_DATUM_NUMBER, "fun_type", hw_load32(pattern), NULL);
        hw_anatomy_add(anatomy, HW_DATUM_NUMBER, "arity", hw_load32(pattern + ARITY_AFTER_PATTERN), NULL);
    }
    add_names(self);
    hw_anatomy_close(anatomy);
}

static void add_profiling_header(const dissection *self) {
    ghc_runtime *ghc = self->closure->ghc;
    hw_arena *arena = self->anatomy->arena;
    uint64_t stack = hw_load64(self->bytes - ghc->extra_header + GHC_HEADER_COST_CENTRES);
    uint64_t word = hw_load64(self->bytes - ghc->extra_header + GHC_HEADER_PROFILE);
    hw_anatomy_add(self->anatomy, HW_DATUM_WORD, "ccs", stack, NULL);
    add_if_known(self, "cost_centres", hw_ghc_cost_centres(ghc, stack, arena));
    add_if_known(self, "index_table", hw_ghc_index_table(ghc, stack, arena));
    hw_anatomy_add(self->anatomy, HW_DATUM_WORD, "hp", word, NULL);
    add_if_known(self, "profile", hw_ghc_profile_word(ghc, word, arena));
}

static void add_slots(const dissection *self, const char *name, const uint8_t *slots,
                      const ghc_bitmap *bitmap) {
    for (uint64_t i = 0, wanted = hw_anatomy_open_list(self->anatomy, name, bitmap->count); i < wanted; i++)
        hw_anatomy_add(self->anatomy, ghc_is_pointer(bitmap, i) ? HW_DATUM_POINTER : HW_DATUM_WORD, NULL,
                       hw_load64(slots + i * GHC_WORD), NULL);
    hw_anatomy_close(self->anatomy);
}

/* Below `trusted`, running code may have overwritten the slots, so none is taken for a pointer. */
static void add_frames(const dissection *self, const uint8_t *top, const uint8_t *trusted) {
    const ghc_runtime *ghc = self->closure->ghc;
    hw_anatomy *anatomy = self->anatomy;
    ghc_frame frame;
    uint64_t count = 0;
    for (const uint8_t *at = top; hw_ghc_frame(ghc, NULL, at, self->end, &frame);
         at += frame.words * GHC_WORD)
        count++;
    for (count = hw_anatomy_open_list(anatomy, "frames", count); count--; top += frame.words * GHC_WORD) {
        hw_ghc_frame(ghc, NULL, top, self->end, &frame);
        hw_anatomy_add(anatomy, HW_DATUM_RECORD, NULL, 0, NULL);
        hw_anatomy_add(anatomy, HW_DATUM_WORD, "info", frame.info.address,
                       code_name(self, frame.info.address));
        hw_anatomy_add(anatomy, HW_DATUM_NUMBER, "type", frame.info.type,
                       hw_ghc_closure_types[frame.info.type].name);
        if (ghc_srt(&frame.info))
            hw_anatomy_add(anatomy, HW_DATUM_WORD, "srt", ghc_srt(&frame.info), NULL);
        if (frame.function)
            hw_anatomy_add(anatomy, HW_DATUM_POINTER, "fun", hw_load64(frame.function), NULL);
        if (top < trusted)
            hw_anatomy_add_words(anatomy, HW_DATUM_WORD, "slots", frame.slots, frame.bitmap.count);
        else
            add_slots(self, "slots", frame.slots, &frame.bitmap);
        hw_anatomy_close(anatomy);
    }
    hw_anatomy_close(anatomy);
}

static void add_thread(const dissection *self, const hw_scan *scan) {
    const ghc_release *release = self->closure->ghc->release;
    uint64_t id = release->thread.block_info + GHC_WORD, after_id = id + release->thread.id_width;
    hw_datum_kind block_info = HW_DATUM_WORD;
    HW_EACH(span, &scan->spans) {
        if (span->at == self->bytes + release->thread.block_info)
            block_info = HW_DATUM_POINTER;
    }
    uint32_t why = hw_ghc_why_blocked(self->closure->ghc, self->closure->address);
    hw_anatomy_add(self->anatomy, HW_DATUM_NUMBER, "why_blocked", why,
                   why < HW_COUNT(WHY_BLOCKED) ? WHY_BLOCKED[why] : NULL);
    add(self, "block_info", release->thread.block_info, GHC_WORD, block_info);
    add(self, NUMBER("id", id, release->thread.id_width));
    add(self, NUMBER("saved_errno", after_id, 4));
    add(self, NUMBER("dirty", after_id + 4, 4));
    add(self, WORD("bound", release->thread.bound));
    add(self, WORD("cap", ghc_tso_capability(release)));
    add(self, POINTER("trec", ghc_tso_transaction(release)));
    if (release->thread.label)
        add(self, POINTER("label", release->thread.label));
    add(self, POINTER("blocked_exceptions", release->thread.exceptions));
    add(self, POINTER("bq", release->thread.exceptions + GHC_WORD));
    add(self, WORD("alloc_limit", release->thread.exceptions + 2 * GHC_WORD));
    add(self, NUMBER("tot_stack_size", release->thread.exceptions + 3 * GHC_WORD, 4));
}

static void add_transaction_log(const dissection *self) {
    const ghc_runtime *ghc = self->closure->ghc;
    uint64_t wanted = hw_anatomy_open_list(self->anatomy, "entries", hw_load64(self->bytes + GHC_TREC_USED));
    for (uint64_t at = GHC_TREC_ENTRIES; wanted--; at += ghc_entry_words(ghc) * GHC_WORD) {
        hw_anatomy_add(self->anatomy, HW_DATUM_RECORD, NULL, 0, NULL);
        add(self, POINTER("tvar", at));
        add(self, POINTER("expected_value", at + GHC_WORD));
        add(self, POINTER("new_value", at + 2 * GHC_WORD));
        if (ghc->threaded)
            add(self, NUMBER("num_updates", at + 3 * GHC_WORD, 8));
        hw_anatomy_close(self->anatomy);
    }
    hw_anatomy_close(self->anatomy);
}

static void add_array(const dissection *self, hw_role role) {
    ghc_array array;
    if (!hw_ghc_array(self->closure->ghc, self->closure->address, role, &array))
        return;
    if (role == HW_ROLE_BYTES) {
        hw_anatomy_add_bytes(self->anatomy, "payload", array.at, array.count);
        return;
    }
    const uint8_t *cards = array.at + array.count * GHC_WORD;
    hw_anatomy_add_words(self->anatomy, HW_DATUM_POINTER, "payload", array.at, array.count);
    if (cards < self->end)
        hw_anatomy_add_bytes(self->anatomy, "cards", cards, (uint64_t)(self->end - cards));
}

/* What follows the fixed fields. `scan` has vouched for the lengths. */
static void add_rest(const dissection *self, const hw_scan *scan) {
    const ghc_closure *closure = self->closure;
    hw_role role = hw_ghc_closure_types[closure->info.type].role;
    ghc_application application;
    ghc_chunk chunk;
    switch (closure->info.type) {
    case GHC_PAP:
    case GHC_AP:
        if (hw_ghc_application(closure, &application))
            add_slots(self, "payload", application.arguments, &application.bitmap);
        break;
    case GHC_AP_STACK:
    case GHC_CONTINUATION:
        add_frames(self, self->bytes + SAVED_FRAMES, self->bytes);
        break;
    case GHC_STACK:
        if (hw_ghc_chunk(closure->ghc, closure->address, &chunk))
            add_frames(self, self->end - (chunk.slots.end - chunk.top),
                       self->end - (chunk.slots.end - chunk.trusted));
        break;
    case GHC_BCO:
        hw_anatomy_add_words(self->anatomy, HW_DATUM_WORD, "bitmap", self->bytes + GHC_BCO_BITMAP,
                             (uint64_t)(self->end - self->bytes - GHC_BCO_BITMAP) / GHC_WORD);
        break;
    case GHC_TSO:
        add_thread(self, scan);
        break;
    case GHC_TREC_CHUNK:
        add_transaction_log(self);
        break;
    default:
        if (role == HW_ROLE_BYTES || role == HW_ROLE_ARRAY)
            add_array(self, role);
    }
}

/* For closures that have only what their table's counts describe. */
static void add_payload(const dissection *self, const hw_shape *shape) {
    const uint8_t *pointers = self->bytes - self->closure->ghc->extra_header + shape->pointers_at;
    const uint8_t *words = pointers + shape->pointer_count * GHC_WORD;
    hw_anatomy_add_words(self->anatomy, HW_DATUM_POINTER, "pointers", pointers, shape->pointer_count);
    hw_anatomy_add_words(self->anatomy, HW_DATUM_WORD, "words", words,
                         (uint64_t)(self->end - words) / GHC_WORD);
}

/* Sets the type's shape if it has one, and gives the closure's size; 0 if it makes no sense. */
static uint64_t measure(const ghc_closure *closure, hw_type *type, hw_scan *scan) {
    const ghc_runtime *ghc = closure->ghc;
    uint32_t header = (uint32_t)ghc->extra_header + GHC_PAYLOAD;
    if (closure->info.type == GHC_THUNK_STATIC || closure->info.type == GHC_IND_STATIC)
        return ghc->extra_header + CAF_SIZE;
    /* Describing a constructor would match its name against every container's. */
    if (closure->info.type == GHC_FUN_STATIC || ghc_is_constructor(closure->info.type)) {
        uint32_t words =
            closure->info.type == GHC_FUN_STATIC || hw_ghc_is_nullary(closure) ? 0 : closure->words;
        uint64_t size = header + ((uint64_t)closure->pointers + words) * GHC_WORD;
        type->shape =
            (hw_shape){size <= UINT32_MAX ? (uint32_t)size : 0, header, closure->pointers, HW_NO_TAIL};
        return type->shape.size;
    }
    if (!hw_ghc_describe(&ghc->base, type))
        return 0;
    return type->shape.size                                        ? type->shape.size
           : hw_ghc_scan(&ghc->base, closure->address, type, scan) ? scan->size
                                                                   : 0;
}

bool hw_ghc_dissect(hw_runtime *runtime, hw_value value, hw_anatomy *anatomy) {
    ghc_runtime *ghc = ghc_of(runtime);
    ghc_closure closure;
    if (!hw_ghc_closure_at(ghc, ghc_follow(ghc, value.word), &closure))
        return false;
    ghc_closure_type kind = closure.info.type;
    hw_type type = {.key = closure.info.address};
    hw_type_names names = {0};
    HW_SCOPED(hw_scan_release) hw_scan scan = {0};
    anatomy->address = closure.address;
    anatomy->size = measure(&closure, &type, &scan);
    anatomy->kind = hw_ghc_closure_types[kind].name;
    const uint8_t *bytes = anatomy->size ? ghc_at(ghc, closure.address, anatomy->size) : NULL;
    if (!bytes)
        return false;
    hw_ghc_name_type(runtime, &type, anatomy->arena, &names);
    anatomy->name = names.name;
    if (!anatomy->width)
        return true;

    dissection self = {&closure, bytes + ghc->extra_header, bytes + anatomy->size, anatomy};
    add_info_table(&self);
    if (ghc->profiled)
        add_profiling_header(&self);
    bool has_named_fields = false;
    for (const field *each = FIELDS; each < FIELDS + HW_COUNT(FIELDS); each++) {
        if (kind < each->first || kind > each->last)
            continue;
        add(&self, each->name, each->offset, each->width, each->kind);
        has_named_fields = true;
    }
    if (!type.shape.size)
        add_rest(&self, &scan);
    else if (!has_named_fields)
        add_payload(&self, &type.shape);
    return true;
}
