#include "runtime/ghc/record.h"

#include "base/cursor.h"
#include "base/memory_stream.h"
#include "image/dump.h"
#include "runtime/ghc/ledger.h"
#include "runtime/ghc/names/namer.h"

#include <inttypes.h>

#define RECORD_OWNER "ghc"
#define MAX_HEAP ((uint64_t)1 << 40)

enum { NAME_GUESSED = 1, NAME_IN_RUNTIME = 2 };
enum { ROOT_WORDS = 5, RUNNING_WORDS = 3, NAME_WORDS = 3 };

static const size_t NAME_STRINGS[] = {
    offsetof(ghc_code_name, name),    offsetof(ghc_code_name, binding), offsetof(ghc_code_name, module),
    offsetof(ghc_code_name, package), offsetof(ghc_code_name, type),    offsetof(ghc_code_name, file),
    offsetof(ghc_code_name, source),  offsetof(ghc_code_name, label),
};

/* The record numbers kinds of root for good, whatever becomes of the enumeration. */
static const uint8_t ROOT_KINDS[] = {HW_ROOT_THREAD, HW_ROOT_STATIC, HW_ROOT_HANDLE, HW_ROOT_MESSAGE,
                                     HW_ROOT_WEAK,   HW_ROOT_SPARK,  HW_ROOT_GIVEN};

typedef struct ghc_record {
    hw_runtime_ops ops;
    ghc_recorded_name *names; /* sorted */
    size_t name_count;
} ghc_record;

static const char **string_of(const ghc_code_name *name, size_t index) {
    return (const char **)((const char *)name + NAME_STRINGS[index]);
}

void hw_ghc_release_contents(ghc_record_contents *contents) {
    free(contents->roots.at);
    free(contents->running.at);
    free(contents->names.at);
}

static void put_contents(FILE *out, const ghc_record_contents *contents) {
    hw_put_string(out, RECORD_OWNER);
    hw_put_string(out, contents->version);
    hw_put_string(out, contents->way);
    HW_PUT_WORDS(out, contents->heap.start, contents->heap.end, contents->main_thread, contents->roots.count);
    HW_EACH(root, &contents->roots) {
        const uint8_t *kind = memchr(ROOT_KINDS, root->kind, sizeof ROOT_KINDS);
        HW_PUT_WORDS(out, root->address, root->detail, root->holder,
                     kind ? (uint64_t)(kind - ROOT_KINDS) : sizeof ROOT_KINDS - 1, root->strength);
    }
    HW_PUT_WORDS(out, contents->running.count);
    HW_EACH(running, &contents->running) {
        HW_PUT_WORDS(out, running->stack, running->top, running->trusted);
    }
    HW_PUT_WORDS(out, contents->names.count);
    HW_EACH(entry, &contents->names) {
        const ghc_code_name *name = &entry->name;
        HW_PUT_WORDS(out, entry->address, name->line,
                     (name->guessed ? NAME_GUESSED : 0U) | (name->in_runtime ? NAME_IN_RUNTIME : 0U));
        for (size_t i = 0; i < HW_COUNT(NAME_STRINGS); i++)
            hw_put_string(out, *string_of(name, i));
    }
}

hw_error *hw_ghc_write_record(const ghc_record_contents *contents, hw_image *image) {
    HW_SCOPED_MEMORY char *bytes = NULL;
    size_t size = 0;
    FILE *out = hw_open_memory_stream(&bytes, &size);
    if (!out)
        return HW_NO_MEMORY;
    put_contents(out, contents);
    if (fclose(out))
        return HW_NO_MEMORY;
    image->record = (hw_blob){hw_arena_copy(&image->arena, bytes, size, 1), size};
    return image->record.bytes ? NULL : HW_NO_MEMORY;
}

static hw_error *nonsense(const ghc_runtime *ghc) {
    return hw_fail(HW_ERROR_TARGET, "the snapshot of %s is damaged: its record of the runtime makes no sense",
                   ghc->base.image->program);
}

static hw_error *read_build(ghc_runtime *ghc, hw_cursor *in) {
    const char *owner = hw_cursor_string(in);
    ghc->base.version = ghc_text(&ghc->base.arena, hw_cursor_string(in));
    ghc->way = ghc_text(&ghc->base.arena, hw_cursor_string(in));
    if (!ghc->way || !ghc->base.version || strcmp(owner, RECORD_OWNER) != 0)
        return nonsense(ghc);
    return hw_ghc_take_build(ghc, ghc->base.version, ghc->way);
}

static hw_error *read_roots(ghc_runtime *ghc, hw_cursor *in) {
    for (hw_cursor list = hw_cursor_part(in, hw_cursor_u64(in), ROOT_WORDS * GHC_WORD);
         hw_cursor_left(&list);) {
        uint64_t words[ROOT_WORDS];
        memcpy(words, hw_cursor_take(&list, sizeof words), sizeof words);
        if (words[3] >= sizeof ROOT_KINDS || words[4] > HW_GUESS)
            return nonsense(ghc);
        hw_root root = {words[0], words[1], words[2], .kind = ROOT_KINDS[words[3]],
                        .strength = (uint8_t)words[4]};
        ghc->base.thread_count += root.kind == HW_ROOT_THREAD && !root.holder;
        HW_TRY(HW_APPEND(&ghc->base.roots, root));
    }
    for (hw_cursor list = hw_cursor_part(in, hw_cursor_u64(in), RUNNING_WORDS * GHC_WORD);
         hw_cursor_left(&list);) {
        uint64_t words[RUNNING_WORDS];
        memcpy(words, hw_cursor_take(&list, sizeof words), sizeof words);
        if (words[1] > words[2] || words[2] % GHC_WORD || ghc->running.count == GHC_MAX_CAPABILITIES)
            return nonsense(ghc);
        HW_TRY(HW_APPEND(&ghc->running, (ghc_running){words[0], words[1], words[2]}));
    }
    return NULL;
}

static hw_error *read_names(ghc_runtime *ghc, hw_cursor *in) {
    ghc_record *record = ghc->record;
    uint64_t count = hw_cursor_u64(in);
    if (!hw_cursor_holds(in, count, NAME_WORDS * GHC_WORD))
        return nonsense(ghc);
    record->names = HW_NEW(&ghc->base.arena, ghc_recorded_name, count + 1);
    if (!record->names)
        return HW_NO_MEMORY;
    for (; record->name_count < count; record->name_count++) {
        ghc_recorded_name *entry = &record->names[record->name_count];
        entry->address = hw_cursor_u64(in);
        entry->name.line = (unsigned)hw_cursor_u64(in);
        uint64_t flags = hw_cursor_u64(in);
        entry->name.guessed = flags & NAME_GUESSED;
        entry->name.in_runtime = flags & NAME_IN_RUNTIME;
        for (size_t i = 0; i < HW_COUNT(NAME_STRINGS); i++)
            *string_of(&entry->name, i) = ghc_text(&ghc->base.arena, hw_cursor_string(in));
    }
    qsort(record->names, count, sizeof *record->names, hw_compare_keys);
    return in->overrun ? nonsense(ghc) : NULL;
}

bool hw_ghc_recorded_name(const ghc_runtime *ghc, uint64_t address, hw_arena *arena, ghc_code_name *name) {
    const ghc_record *record = ghc->record;
    size_t index = hw_count_below(record->names, record->name_count, sizeof *record->names, address);
    bool is_known = index < record->name_count && record->names[index].address == address;
    *name = is_known ? record->names[index].name : (ghc_code_name){0};
    is_known = name->name;
    if (!is_known)
        name->name = name->label = hw_arena_format(arena, "@%" PRIx64, address);
    return is_known;
}

static hw_error *plan(hw_runtime *runtime, hw_plan *out) {
    return HW_APPEND(&out->windows, ghc_of(runtime)->heap);
}

static hw_error *open_image(hw_runtime *runtime) {
    ghc_runtime *ghc = ghc_of(runtime);
    HW_TRY(hw_ghc_open_heap(ghc));
    HW_EACH(segment, &runtime->image->segments) {
        if (segment->end <= ghc->heap.start || segment->start >= ghc->heap.end)
            HW_TRY(HW_APPEND(&runtime->statics, *segment));
    }
    runtime->state = ghc->running.count ? "running" : "idle";
    return HW_APPEND(&runtime->notes,
                     runtime->image->redacted
                         ? "Redacted: numbers, characters and bytes are blank."
                         : "From ghc-debug, which records neither code nor the runtime's own state.");
}

static hw_error *facts(hw_runtime *runtime, hw_arena *arena, hw_facts *out) {
    return HW_APPEND(&out->settings, (hw_setting){"way", hw_arena_string(arena, ghc_of(runtime)->way)});
}

hw_error *hw_ghc_recognise_record(ghc_runtime *ghc) {
    ghc_record *record = ghc->record = HW_NEW(&ghc->base.arena, ghc_record, 1);
    if (!record)
        return HW_NO_MEMORY;
    record->ops = hw_ghc_ops;
    record->ops.plan = plan;
    record->ops.open = open_image;
    record->ops.facts = facts;
    record->ops.account = NULL;
    record->ops.canonical = NULL;
    record->ops.list_objects = NULL;
    record->ops.labels = NULL;
    record->ops.ledger = &hw_ghc_blockless_ledger;
    ghc->base.ops = &record->ops;

    hw_cursor in =
        hw_cursor_over(ghc->base.image->record.bytes, ghc->base.image->record.size, HW_LITTLE_ENDIAN);
    HW_TRY(read_build(ghc, &in));
    ghc->heap.start = hw_cursor_u64(&in);
    ghc->heap.end = hw_cursor_u64(&in);
    ghc->main_thread = hw_cursor_u64(&in);
    if (!hw_is_range_of_pages(ghc->heap.start, ghc->heap.end) || ghc->heap.end - ghc->heap.start > MAX_HEAP)
        return nonsense(ghc);
    HW_TRY(read_roots(ghc, &in));
    return read_names(ghc, &in);
}
