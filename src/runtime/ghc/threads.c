#include "runtime/ghc/threads.h"

#include "base/glob.h"
#include "runtime/ghc/info.h"

#define NATIVE_STACK_DEPTH (256 * HW_KIB)
enum { MAX_SPARKS = 1 << 28 };

static uint64_t narrow(uint64_t word, unsigned bytes) {
    return bytes < 8 ? word % ((uint64_t)1 << 8 * bytes) : word;
}

uint64_t hw_ghc_thread_id(const ghc_runtime *ghc, uint64_t thread) {
    return narrow(ghc_peek(ghc, thread, ghc->release->thread.block_info + GHC_WORD),
                  ghc->release->thread.id_width);
}

uint32_t hw_ghc_why_blocked(const ghc_runtime *ghc, uint64_t thread) {
    return (uint32_t)narrow(ghc_peek(ghc, thread, ghc->release->thread.why_blocked),
                            ghc->release->thread.why_blocked_width);
}

bool hw_ghc_is_finished(const ghc_runtime *ghc, uint64_t thread) {
    uint16_t what_next = (uint16_t)ghc_peek(ghc, thread, GHC_TSO_WHAT_NEXT);
    return what_next == GHC_THREAD_KILLED || what_next == GHC_THREAD_COMPLETE;
}

const char *hw_ghc_thread_label(const ghc_runtime *ghc, uint64_t thread, hw_arena *arena) {
    const hw_image *image = ghc->base.image;
    uint16_t field = ghc->release->thread.label;
    uint64_t start, length = 0;
    char text[GHC_MAX_LABEL];
    if (field) {
        uint64_t array = ghc_pointer_at(ghc, thread, field);
        ghc_info info;
        if (!array || !ghc_info_at(ghc, NULL, ghc_word(ghc, array), &info) || info.type != GHC_ARR_WORDS)
            return NULL;
        start = array + ghc->extra_header + GHC_PAYLOAD + GHC_WORD;
        length = hw_min(ghc_peek(ghc, array, GHC_PAYLOAD), sizeof text);
        return hw_image_read(image, start, text, length) ? hw_arena_escaped(arena, text, length) : NULL;
    }
    if (!hw_map_get(&ghc->labels, hw_ghc_thread_id(ghc, thread), &start))
        return NULL;
    /* The page after a string may not be there. */
    for (uint64_t part; length < sizeof text && !memchr(text, 0, length); length += part) {
        part = hw_min(sizeof text - length, HW_PAGE - (start + length) % HW_PAGE);
        if (!hw_image_read(image, start + length, text + length, part))
            return NULL;
    }
    return hw_arena_escaped(arena, text, strnlen(text, length));
}

hw_error *hw_ghc_find_threads(hw_runtime *runtime, const char *id_or_label, hw_u64s *addresses) {
    char *end;
    uint64_t id = strtoull(id_or_label, &end, 10);
    bool is_id = end > id_or_label && !*end;
    HW_SCOPED_ARENA hw_arena labels = {0};
    HW_EACH(root, &runtime->roots) {
        if (root->kind != HW_ROOT_THREAD || root->holder)
            continue;
        const char *label = is_id ? NULL : hw_ghc_thread_label(ghc_of(runtime), root->address, &labels);
        label = label || root->address != ghc_of(runtime)->main_thread ? label : GHC_MAIN_LABEL;
        if (is_id ? root->detail == id
                  : label && (!strcmp(label, id_or_label) || hw_fits_glob(id_or_label, label)))
            HW_TRY(HW_APPEND(addresses, root->address));
    }
    return labels.failed ? HW_NO_MEMORY : NULL;
}

bool hw_ghc_is_in_haskell(const ghc_runtime *ghc, uint64_t capability) {
    return (uint8_t)ghc_word(ghc, capability + GHC_CAP_IN_HASKELL);
}

bool hw_ghc_has_registers_of(const ghc_runtime *ghc, const hw_registers *registers, uint64_t capability) {
    return hw_register_known(registers, ghc->pinned.base) && hw_register_known(registers, ghc->pinned.sp) &&
           registers->value[ghc->pinned.base] == capability + GHC_CAP_REGISTERS;
}

bool hw_ghc_runs_on(const ghc_runtime *ghc, const hw_registers *registers, uint64_t capability) {
    if (!hw_ghc_has_registers_of(ghc, registers, capability) || !hw_ghc_is_in_haskell(ghc, capability))
        return false;
    uint64_t thread = ghc_word(ghc, capability + GHC_CAP_CURRENT_THREAD);
    uint64_t fields = ghc_word(ghc, thread + ghc->extra_header + GHC_TSO_STACK) + ghc->extra_header;
    uint64_t size = (uint32_t)ghc_word(ghc, fields + GHC_STACK_WORDS) * GHC_WORD;
    return registers->value[ghc->pinned.sp] - (fields + GHC_STACK_SLOTS) < size;
}

hw_range hw_ghc_native_stack(const ghc_runtime *ghc, const hw_os_thread *thread) {
    uint64_t sp = hw_round_down(thread->registers.value[HW_RSP], GHC_WORD);
    const hw_mapping *mapping = hw_mapping_at(ghc->base.image, sp);
    if (!mapping)
        return (hw_range){0};
    return (hw_range){hw_max(mapping->start, sp - HW_RED_ZONE),
                      hw_min(mapping->end, sp + NATIVE_STACK_DEPTH)};
}

/* A mutex lies before it, which glibc, unlike musl, makes a word longer on AArch64. Then the inbox, which is
 * always a closure, takes the place of a pointer to C data. */
uint64_t hw_ghc_sparks_field(const ghc_runtime *ghc, uint64_t capability) {
    uint64_t field = capability + ghc->release->capability_sparks;
    if (!ghc_is_aarch64(ghc))
        return field;
    uint64_t inbox = ghc_word(ghc, field + GHC_WORD - GHC_CAP_INBOX_BEFORE_SPARKS);
    return hw_range_has(ghc->heap, inbox) || hw_module_at(ghc->base.image, inbox) ? field + GHC_WORD : field;
}

uint64_t hw_ghc_inbox(const ghc_runtime *ghc, uint64_t capability) {
    return ghc->threaded ? ghc_word(ghc, hw_ghc_sparks_field(ghc, capability) - GHC_CAP_INBOX_BEFORE_SPARKS)
                         : 0;
}

bool hw_ghc_sparks(const ghc_runtime *ghc, uint64_t capability, ghc_sparks *sparks) {
    uint8_t pool[GHC_SPARKS_MAX_SIZE];
    sparks->pool = ghc->threaded ? ghc_word(ghc, hw_ghc_sparks_field(ghc, capability)) : 0;
    if (!sparks->pool ||
        !hw_image_read(ghc->base.image, sparks->pool, pool, ghc->release->spark_elements + GHC_WORD))
        return false;
    sparks->elements = hw_load64(pool + ghc->release->spark_elements);
    sparks->capacity = hw_load64(pool + GHC_SPARKS_SIZE);
    sparks->first = hw_load64(pool + GHC_SPARKS_TOP);
    /* A thief may leave the top beyond the bottom. */
    sparks->count = hw_load64(pool + GHC_SPARKS_BOTTOM) - sparks->first;
    sparks->count = sparks->count <= sparks->capacity ? sparks->count : 0;
    return sparks->capacity && sparks->capacity <= MAX_SPARKS;
}
