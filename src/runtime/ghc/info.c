#include "runtime/ghc/info.h"

enum { MAX_NAME = 4096 };

const ghc_type_facts hw_ghc_closure_types[GHC_CLOSURE_TYPE_COUNT] = {
#define FACTS(name, kind, role) {#name, #kind, HW_ROLE_##role},
    GHC_CLOSURE_TYPES(FACTS)
#undef FACTS
};

/* The usual argument lists have a number instead of a bitmap. P is a pointer and N any other word. */
static const char *const ARGUMENT_PATTERNS[] = {
    [3] = "", "N",   "P",   "N",    "N",     "N",      "NN",      "NNNN",     "NNNNNNNN",
    "NN",     "NP",  "PN",  "PP",   "NNN",   "NNP",    "NPN",     "NPP",      "PNN",
    "PNP",    "PPN", "PPP", "PPPP", "PPPPP", "PPPPPP", "PPPPPPP", "PPPPPPPP",
};

const hw_segment *hw_ghc_code_segment(const ghc_runtime *ghc, uint64_t address) {
    const hw_mapping *mapping = hw_mapping_at(ghc->base.image, address);
    return mapping && mapping->executable ? hw_segment_at(ghc->base.image, address) : NULL;
}

static const uint8_t *extra_field(const ghc_runtime *ghc, const ghc_info *info, uint64_t field) {
    return hw_image_at(ghc->base.image, info->address - ghc->extra_header - field, GHC_WORD);
}

uint64_t hw_ghc_srt_field(const ghc_runtime *ghc, uint64_t address, ghc_closure_type type) {
    if (ghc_is_function(type))
        return address - ghc->extra_header - GHC_INFO_FUNCTION_SRT_OFFSET;
    return ghc_is_thunk(type) || ghc_is_frame(type) ? address - ghc->extra_header - GHC_INFO_SRT_OFFSET : 0;
}

const char *hw_ghc_constructor_name(const ghc_runtime *ghc, const ghc_info *info) {
    const uint8_t *offset = extra_field(ghc, info, GHC_INFO_CONSTRUCTOR_NAME);
    return offset ? hw_image_string(ghc->base.image, ghc_relative(info, hw_load32(offset)), MAX_NAME) : NULL;
}

bool hw_ghc_large_bitmap(const ghc_runtime *ghc, uint64_t address, ghc_bitmap *bitmap) {
    const uint8_t *count = ghc_at(ghc, address, GHC_WORD);
    if (!count || hw_load64(count) > UINT32_MAX)
        return false;
    *bitmap = (ghc_bitmap){.count = hw_load64(count), .large = count + GHC_WORD};
    return ghc_at(ghc, address, GHC_WORD + (bitmap->count + 63) / 64 * GHC_WORD);
}

bool hw_ghc_argument_bitmap(const ghc_runtime *ghc, const hw_segment **recent, uint64_t function,
                            ghc_bitmap *bitmap) {
    ghc_info info;
    function = ghc_follow(ghc, function);
    if (!ghc_info_of(ghc, recent, function, &info))
        return false;
    if (info.type == GHC_BCO)
        return hw_ghc_large_bitmap(ghc, function + ghc->extra_header + GHC_BCO_BITMAP, bitmap);
    const uint8_t *pattern = extra_field(ghc, &info, GHC_INFO_ARGUMENT_PATTERN);
    if (!pattern || !(ghc_is_function(info.type) || info.type == GHC_CONTINUATION))
        return false;

    uint32_t number = hw_load32(pattern);
    if (number == GHC_ARG_GEN || number == GHC_ARG_GEN_BIG) {
        const uint8_t *word = extra_field(ghc, &info, GHC_INFO_ARGUMENT_BITMAP + ghc->srt_word);
        if (word && number == GHC_ARG_GEN_BIG)
            return hw_ghc_large_bitmap(ghc, ghc_relative(&info, hw_load32(word)), bitmap);
        *bitmap = ghc_small_bitmap(word ? hw_load64(word) : 0);
        return word;
    }
    if (number >= HW_COUNT(ARGUMENT_PATTERNS) || !ARGUMENT_PATTERNS[number])
        return false;
    *bitmap = (ghc_bitmap){0};
    for (const char *argument = ARGUMENT_PATTERNS[number]; *argument; argument++)
        bitmap->small |= (uint64_t)(*argument != 'P') << bitmap->count++;
    return true;
}

void hw_ghc_scan_slots(hw_scan *scan, const uint8_t *slots, uint64_t count, const ghc_bitmap *bitmap) {
    for (uint64_t slot = 0; slot < count; slot++) {
        uint64_t first = slot;
        while (slot < count && ghc_is_pointer(bitmap, slot))
            slot++;
        hw_scan_pointers(scan, slots + first * GHC_WORD, slot - first, 0);
    }
}
