/* Cost centres are static. Their stacks, index tables and sets of retainers are in arenas, which take their
 * blocks from the heap, so every copy of the heap has them. */
#include "runtime/ghc/names/profiling.h"

#include "runtime/ghc/flags.h"
#include "runtime/ghc/names/namer.h"

#include <inttypes.h>

enum { CENTRE_LABEL = 8, CENTRE_MODULE = 16, CENTRE_SOURCE = 24 };
enum { STACK_CENTRE = 8, STACK_PREVIOUS = 16, STACK_INDEX_TABLE = 24 };
enum { INDEX_CENTRE = 0, INDEX_NEXT = 16, INDEX_IS_BACK_EDGE = 24 };
enum { SET_COUNT = 0, SET_ELEMENTS = 32 };
enum { MAX_LISTED = 64 };

/* The runtime's doHeapProfile. */
enum heap_profile { BY_RETAINER = 6, BY_BIOGRAPHY = 7, BY_ERA = 10 };
enum { BIOGRAPHY_BITS = 30, BIOGRAPHY_MASK = (1 << BIOGRAPHY_BITS) - 1 };

const char *hw_ghc_profiled_text(const ghc_runtime *ghc, const ghc_info *info, ghc_profiled_field field) {
    const uint8_t *offset = ghc->profiled ? hw_image_at(ghc->base.image, info->address - field, 4) : NULL;
    return offset && hw_load32(offset)
               ? hw_image_string(ghc->base.image, ghc_relative(info, hw_load32(offset)), GHC_MAX_NAME)
               : NULL;
}

static const char *text_at(const ghc_runtime *ghc, uint64_t field, hw_arena *arena) {
    return ghc_text(arena, hw_image_string(ghc->base.image, ghc_word(ghc, field), GHC_MAX_NAME));
}

static const char *name_centre(const ghc_runtime *ghc, uint64_t centre, hw_arena *arena) {
    const char *label = text_at(ghc, centre + CENTRE_LABEL, arena),
               *module = text_at(ghc, centre + CENTRE_MODULE, arena);
    if (!label || !module)
        return NULL;
    return strcmp(label, module) ? hw_arena_format(arena, "%s.%s", module, label) : label;
}

static const char *name_top(const ghc_runtime *ghc, uint64_t stack, hw_arena *arena) {
    return name_centre(ghc, ghc_word(ghc, stack + STACK_CENTRE), arena);
}

const char *hw_ghc_cost_centres(const ghc_runtime *ghc, uint64_t stack, hw_arena *arena) {
    HW_SCOPED_ARENA hw_arena scratch = {0};
    const char *names = name_top(ghc, stack, &scratch);
    for (unsigned depth = 1; names && depth <= MAX_LISTED; depth++) {
        stack = ghc_word(ghc, stack + STACK_PREVIOUS);
        /* Every stack starts at MAIN. */
        const char *outer = ghc_word(ghc, stack + STACK_PREVIOUS) ? name_top(ghc, stack, &scratch) : NULL;
        if (!outer)
            break;
        names = hw_arena_format(&scratch, "%s > %s", depth < MAX_LISTED ? outer : "…", names);
    }
    arena->failed |= scratch.failed;
    return hw_arena_string(arena, names);
}

static const char *append(const char *list, const char *item, hw_arena *arena) {
    return list ? hw_arena_format(arena, "%s, %s", list, item) : item;
}

const char *hw_ghc_index_table(const ghc_runtime *ghc, uint64_t stack, hw_arena *arena) {
    const char *list = NULL, *name;
    uint64_t entry = ghc_word(ghc, stack + STACK_INDEX_TABLE);
    for (unsigned count = 0; (name = name_centre(ghc, ghc_word(ghc, entry + INDEX_CENTRE), arena)); count++) {
        if (count == MAX_LISTED)
            return append(list, "…", arena);
        bool is_back_edge = (uint8_t)ghc_word(ghc, entry + INDEX_IS_BACK_EDGE);
        list = append(list, is_back_edge ? hw_arena_format(arena, "%s (recursive)", name) : name, arena);
        entry = ghc_word(ghc, entry + INDEX_NEXT);
    }
    return list;
}

static enum heap_profile heap_profile(ghc_runtime *ghc) {
    ghc_namer *namer = hw_ghc_namer(ghc);
    if (namer && !namer->has_read_flags && ghc->profiled) {
        uint64_t flags = hw_ghc_find_flags(ghc);
        namer->heap_profile = flags ? (uint32_t)ghc_word(ghc, flags + ghc->release->flags_heap_profile) : 0;
        namer->has_read_flags = true;
    }
    return namer ? namer->heap_profile : 0;
}

/* The lowest bit tells one census from the next. */
static const char *name_retainers(const ghc_runtime *ghc, uint64_t word, hw_arena *arena) {
    uint64_t set = word & ~(uint64_t)1, count = (uint32_t)ghc_word(ghc, set + SET_COUNT);
    if (!set)
        return "no retainers yet";
    if (!hw_range_has(ghc->heap, set))
        return "many retainers";
    const char *list = NULL, *name;
    for (uint64_t i = 0; i < hw_min(count, MAX_LISTED); i++)
        if ((name = hw_ghc_cost_centres(ghc, ghc_word(ghc, set + SET_ELEMENTS + i * GHC_WORD), arena)))
            list = append(list, name, arena);
    return list ? hw_arena_format(arena, "retained by %s", list) : NULL;
}

const char *hw_ghc_profile_word(ghc_runtime *ghc, uint64_t word, hw_arena *arena) {
    uint64_t created = word >> BIOGRAPHY_BITS & BIOGRAPHY_MASK;
    switch (heap_profile(ghc)) {
    case BY_RETAINER:
        return name_retainers(ghc, word, arena);
    case BY_BIOGRAPHY:
        return word >> 2 * BIOGRAPHY_BITS
                   ? hw_arena_format(arena, "made in era %" PRIu64 ", last used in era %" PRIu64, created,
                                     word & BIOGRAPHY_MASK)
                   : hw_arena_format(arena, "made in era %" PRIu64 ", not yet used", created);
    case BY_ERA:
        return hw_arena_format(arena, "made in era %" PRIu64, word);
    default:
        return NULL;
    }
}

static hw_error *prepare(hw_runtime *runtime, hw_label_kind kind) {
    ghc_runtime *ghc = ghc_of(runtime);
    if (!ghc->profiled)
        return hw_fail(HW_ERROR_UNSUPPORTED, "%s records no %s; build it with -prof%s",
                       runtime->image->program, kind == HW_ERA ? "eras" : "cost centres",
                       kind == HW_ERA ? " and run it with +RTS -hb or -he"
                                      : " -fprof-auto, or try --by source");
    if (kind == HW_ERA && heap_profile(ghc) != BY_BIOGRAPHY && heap_profile(ghc) != BY_ERA)
        return hw_fail(HW_ERROR_UNSUPPORTED,
                       "%s records no eras; run it with +RTS -hb, or from GHC 9.10 with -he",
                       runtime->image->program);
    return NULL;
}

static uint64_t of_object(const hw_runtime *runtime, hw_label_kind kind, uint64_t address) {
    const ghc_runtime *ghc = ghc_of_const(runtime);
    const uint8_t *header = ghc_at(ghc, address, GHC_WORD + GHC_PROFILING_HEADER);
    if (!header)
        return 0;
    if (kind == HW_COST_CENTRE)
        return hw_load64(header + GHC_HEADER_COST_CENTRES);
    uint64_t word = hw_load64(header + GHC_HEADER_PROFILE);
    return ghc->namer->heap_profile == BY_ERA ? word : word >> BIOGRAPHY_BITS & BIOGRAPHY_MASK;
}

static void name_label(hw_runtime *runtime, hw_label_kind kind, uint64_t label, hw_arena *arena,
                       hw_type_names *names) {
    const ghc_runtime *ghc = ghc_of(runtime);
    if (kind == HW_ERA) {
        names->name = hw_arena_format(arena, "era %" PRIu64, label);
        return;
    }
    names->name = hw_ghc_cost_centres(ghc, label, arena);
    const char *source = text_at(ghc, ghc_word(ghc, label + STACK_CENTRE) + CENTRE_SOURCE, arena);
    /* As "<built-in>" and "<entire-module>" are not. */
    names->source = source && *source != '<' ? source : NULL;
}

const hw_label_ops hw_ghc_labels = {.prepare = prepare, .of_object = of_object, .name = name_label};
