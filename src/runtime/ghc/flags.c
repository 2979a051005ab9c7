#include "runtime/ghc/flags.h"

#include <inttypes.h>

/* Bytes of RtsFlags that are read. */
enum { FLAGS_SIZE = 96 };

static double old_generation_factor(const uint8_t *flags) {
    double factor;
    memcpy(&factor, flags + GHC_FLAG_OLD_GENERATION_FACTOR, sizeof factor);
    return factor;
}

/* Gives their address, or 0. */
static uint64_t find_flags(const ghc_runtime *ghc, uint8_t flags[FLAGS_SIZE]) {
    for (uint64_t at = ghc->globals.start; at + FLAGS_SIZE <= ghc->globals.end; at += GHC_WORD) {
        if ((uint32_t)ghc_word(ghc, at + ghc->release->flags_generations) == ghc->generation_count &&
            hw_image_read(ghc->base.image, at, flags, FLAGS_SIZE) &&
            hw_load32(flags + GHC_FLAG_STATISTICS) <= 4 && hw_load32(flags + GHC_FLAG_INITIAL_STACK) &&
            hw_load32(flags + GHC_FLAG_STACK_CHUNK) && hw_load32(flags + GHC_FLAG_NURSERY) &&
            old_generation_factor(flags) > 0.01 && old_generation_factor(flags) < 1e6)
            return at;
    }
    return 0;
}

uint64_t hw_ghc_find_flags(const ghc_runtime *ghc) {
    uint8_t flags[FLAGS_SIZE];
    return find_flags(ghc, flags);
}

static const char *collector_name(const ghc_runtime *ghc, const uint8_t *flags) {
    const uint8_t *generations = flags + ghc->release->flags_generations;
    bool compacting = generations[GHC_FLAG_COMPACTING] ||
                      (uint32_t)ghc_generation_word(ghc, ghc->generation_count - 1, GHC_GEN_COMPACT);
    return generations[GHC_FLAG_NONMOVING] ? "non-moving" : compacting ? "compacting" : "copying";
}

ghc_collector hw_ghc_collector(const ghc_runtime *ghc) {
    uint8_t flags[FLAGS_SIZE];
    if (!find_flags(ghc, flags))
        return (ghc_collector){2, true};
    return (ghc_collector){old_generation_factor(flags), !strcmp(collector_name(ghc, flags), "copying")};
}

bool hw_ghc_may_be_nonmoving(const ghc_runtime *ghc) {
    uint8_t flags[FLAGS_SIZE];
    return !find_flags(ghc, flags) || flags[ghc->release->flags_generations + GHC_FLAG_NONMOVING];
}

static hw_error *add_setting(hw_facts *facts, const char *name, const char *value) {
    return HW_APPEND(&facts->settings, (hw_setting){name, value});
}

/* As the flag would be typed. */
static hw_error *add_size(hw_facts *facts, hw_arena *arena, const char *name, uint64_t blocks) {
    uint64_t size = blocks * GHC_BLOCK / HW_KIB;
    const char *unit = "kmg";
    for (; size && !(size % 1024) && unit[1]; unit++)
        size /= 1024;
    return size ? add_setting(facts, name, hw_arena_format(arena, "%" PRIu64 "%c", size, *unit)) : NULL;
}

hw_error *hw_ghc_facts(hw_runtime *runtime, hw_arena *arena, hw_facts *facts) {
    const ghc_runtime *ghc = ghc_of(runtime);
    for (uint64_t number = 0; number < ghc->generation_count; number++)
        HW_TRY(
            HW_APPEND(&facts->collections, (uint32_t)ghc_generation_word(ghc, number, GHC_GEN_COLLECTIONS)));
    HW_TRY(add_setting(facts, "way", hw_arena_string(arena, ghc->way)));
    /* setNumCapabilities only switches off those that it takes away. */
    size_t enabled = 0;
    HW_EACH(capability, &ghc->capabilities) {
        enabled += !(uint8_t)ghc_word(ghc, *capability + GHC_CAP_DISABLED);
    }
    if (ghc->threaded)
        HW_TRY(add_setting(facts, "-N", hw_arena_format(arena, "%zu", enabled)));
    HW_TRY(add_setting(facts, "-G", hw_arena_format(arena, "%" PRIu64, ghc->generation_count)));

    uint8_t flags[FLAGS_SIZE];
    if (!find_flags(ghc, flags))
        return NULL;
    HW_TRY(add_size(facts, arena, "-A", hw_load32(flags + GHC_FLAG_NURSERY)));
    HW_TRY(add_size(facts, arena, "-H", hw_load32(flags + GHC_FLAG_SUGGESTED_HEAP)));
    HW_TRY(add_size(facts, arena, "-M", hw_load32(flags + GHC_FLAG_MAX_HEAP)));
    HW_TRY(add_setting(facts, "-F", hw_arena_format(arena, "%g", old_generation_factor(flags))));
    return add_setting(facts, "collector", collector_name(ghc, flags));
}
