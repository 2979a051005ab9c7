/* Reads the answers of `+RTS --info`, which survive stripping.
 *
 * Linkers merge strings, so a value need not lie beside its key. But the code that prints them loads the
 * value's address right beside the key's. */
#include "runtime/ghc/ghc.h"

#include "runtime/ghc/info.h"

#include <ctype.h>

enum { NEAR = 48, MAX_VALUE = 64 };
#define SEARCH_STEP (64 * HW_KIB)
#define SEARCH_LIMIT (8 * HW_MIB)

/* Other instructions may lie between the two. */
static const char *string_in_page(const hw_image *image, const hw_segment *code, uint64_t at) {
    enum { INSTRUCTION = 4, REACH = 16 * INSTRUCTION, REGISTER = 31 };
    uint32_t add = hw_load32(code->bytes + (at - code->start));
    if (at % INSTRUCTION || (add & 0xffc00000) != 0x91000000)
        return NULL;
    for (uint64_t back = INSTRUCTION; back <= hw_min(REACH, at - code->start); back += INSTRUCTION) {
        uint32_t adrp = hw_load32(code->bytes + (at - back - code->start));
        if ((adrp & 0x9f000000) != 0x90000000 || (adrp & REGISTER) != (add >> 5 & REGISTER))
            continue;
        uint64_t pages = (adrp >> 3 & 0x1ffffc) | (adrp >> 29 & 3), sign = 1 << 20;
        uint64_t page = ((at - back) >> 12) + (pages ^ sign) - sign;
        return hw_image_string(image, page << 12 | (add >> 10 & 0xfff), MAX_VALUE);
    }
    return NULL;
}

HW_INLINE const char *loaded_string(const hw_image *image, const hw_segment *code, uint64_t at) {
    if (at < code->start || at + 7 > code->end)
        return NULL;
    if (hw_cpu_of(image) == &hw_aarch64)
        return string_in_page(image, code, at);
    const uint8_t *bytes = code->bytes + (at - code->start);
    if ((bytes[0] & 0xf8) == 0xb8)
        return hw_image_string(image, hw_load32(bytes + 1), MAX_VALUE);
    if ((bytes[0] & 0xfb) == 0x48 && bytes[1] == 0x8d && (bytes[2] & 0xc7) == 5)
        return hw_image_string(image, at + 7 + (uint64_t)(int64_t)(int32_t)hw_load32(bytes + 3), MAX_VALUE);
    return NULL;
}

const char *hw_ghc_loaded_string(const hw_image *image, const hw_segment *code, uint64_t at) {
    return loaded_string(image, code, at);
}

static bool is_version(const char *text) {
    return isdigit((unsigned char)*text) && strchr(text, '.') && !text[strspn(text, "0123456789.")];
}

static bool is_way(const char *text) {
    return !strncmp(text, "rts_", 4) && !text[strspn(text, "abcdefghijklmnopqrstuvwxyz_")];
}

static const char *value_in(const hw_image *image, const hw_segment *code, hw_range part, const char *key,
                            bool (*is_value)(const char *)) {
    for (uint64_t at = hw_max(part.start, code->start); at < hw_min(part.end, code->end); at++) {
        const char *text = loaded_string(image, code, at);
        if (!text || *text != *key || strcmp(text, key) != 0)
            continue;
        for (uint64_t distance = 1; distance <= NEAR; distance++)
            if ((text = hw_ghc_loaded_string(image, code, at - distance)) && is_value(text))
                return text;
        /* Clang loads the key first, and on AArch64 the two are interleaved. */
        for (uint64_t distance = 1; distance <= NEAR; distance++)
            if ((text = hw_ghc_loaded_string(image, code, at + distance)) && is_value(text))
                return text;
    }
    return NULL;
}

/* Searches outwards, since an executable may have 100 MB of code that is not the runtime's. */
static const char *value_near(const hw_image *image, uint64_t *centre, const char *key,
                              bool (*is_value)(const char *)) {
    const hw_segment *code = hw_segment_at(image, *centre);
    for (uint64_t distance = 0; code && distance < SEARCH_LIMIT; distance += SEARCH_STEP) {
        uint64_t starts[] = {*centre - hw_min(*centre, distance + SEARCH_STEP), *centre + distance};
        for (size_t i = 0; i < HW_COUNT(starts); i++) {
            const char *value =
                value_in(image, code, (hw_range){starts[i], starts[i] + SEARCH_STEP}, key, is_value);
            if (value) {
                *centre = hw_min(starts[i] + SEARCH_STEP, code->end - 1);
                return value;
            }
        }
    }
    return NULL;
}

static bool way_has(const char *way, const char *part) {
    size_t length = strlen(part);
    for (const char *at = way; (at = strchr(at, '_'));)
        if (!strncmp(++at, part, length) && (!at[length] || at[length] == '_'))
            return true;
    return false;
}

hw_error *hw_ghc_take_build(ghc_runtime *ghc, const char *version, const char *way) {
    ghc->base.version = version;
    ghc->way = way;
    ghc->threaded = way_has(way, "thr");
    ghc->profiled = way_has(way, "p");
    ghc->debugging = way_has(way, "debug");
    ghc->extra_header = ghc->profiled ? GHC_PROFILING_HEADER : 0;

    unsigned parts[3] = {0};
    for (size_t i = 0; i < HW_COUNT(parts) && isdigit((unsigned char)*version); i++) {
        char *end;
        parts[i] = (unsigned)strtoul(version, &end, 10);
        version = end + (*end == '.');
    }
    ghc->release = hw_ghc_release(parts[0], parts[1], parts[2]);
    if (!ghc->release)
        return hw_fail(
            HW_ERROR_TARGET,
            "%s was built by GHC %s, which is not supported; the manual lists the releases that are",
            ghc->base.image->program, ghc->base.version);

    bool is_aarch64 = ghc->base.image && ghc_is_aarch64(ghc);
    ghc->srt_word = is_aarch64 && !ghc_is_since(ghc->release, 9, 6) ? GHC_WORD : 0;
    ghc->pinned.base = is_aarch64 ? HW_X19 : HW_R13;
    ghc->pinned.sp = is_aarch64 ? HW_X20 : HW_RBP;
    ghc->pinned.hp = is_aarch64 ? HW_X21 : HW_R12;
    return NULL;
}

hw_error *hw_ghc_identify(ghc_runtime *ghc, uint64_t runtime_code) {
    const hw_image *image = ghc->base.image;
    const char *version = value_near(image, &runtime_code, "GHC version", is_version);
    const char *way = version ? value_near(image, &runtime_code, "RTS way", is_way) : NULL;
    if (!way)
        return hw_fail(HW_ERROR_TARGET, "%s has a GHC heap, but its code does not say which GHC built it",
                       image->program);
    HW_TRY(hw_ghc_take_build(ghc, hw_arena_string(&ghc->base.arena, version),
                             hw_arena_string(&ghc->base.arena, way)));

    ghc_info blackhole;
    if (!ghc_info_at(ghc, NULL, ghc_word(ghc, ghc->capabilities.at[0] + GHC_CAP_BLACKHOLE_INFO),
                     &blackhole) ||
        blackhole.type != GHC_BLACKHOLE)
        return hw_fail(HW_ERROR_TARGET,
                       "%s was built by a GHC %s without tables next to code, which is not supported",
                       image->program, version);
    return NULL;
}
