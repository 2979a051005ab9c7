#include "runtime/ghc/footprint.h"

enum {
    MAX_CODE_BEHIND = 65536,
    MAX_PLAUSIBLE_FIELDS = 1024,
    MAX_REACH = 16384,    /* the runtime's spill area; no one allocation or frame is as large */
    AARCH64_REACH = 1024, /* its stores are not decoded, since far ones go through a scratch register */
};

/* A static function's references are the fields of its closure, which nothing on the stack need point to. */
static hw_error *add_closure_of(const ghc_runtime *ghc, uint64_t info, hw_u64s *statics) {
    const hw_module *module = hw_module_at(ghc->base.image, info);
    HW_EACH(data, &ghc->base.statics) {
        if (!module || data->end <= module->data.start || data->start >= module->data.end)
            continue;
        for (uint64_t at = 0; at + GHC_WORD <= data->end - data->start; at += GHC_WORD)
            if (hw_load64(data->bytes + at) == info)
                HW_TRY(HW_APPEND(statics, data->start + at));
    }
    return NULL;
}

/* Goes back to the nearest function's or thunk's table, past those of its continuations. */
static hw_error *find_entry(const ghc_runtime *ghc, uint64_t pc, ghc_info *entry, hw_u64s *statics) {
    const hw_segment *code = hw_ghc_code_segment(ghc, pc);
    *entry = (ghc_info){.address = code ? hw_max(code->start, pc - hw_min(pc, MAX_CODE_BEHIND)) : pc};
    for (uint64_t at = hw_round_down(pc, GHC_WORD); at > entry->address; at -= GHC_WORD) {
        ghc_info info;
        if (!ghc_info_at(ghc, &code, at, &info))
            continue;
        bool is_entry = ghc_is_function(info.type) || ghc_is_thunk(info.type) || info.type == GHC_AP_STACK;
        if (is_entry || ghc_is_frame(info.type))
            HW_TRY(HW_APPEND(statics, ghc_srt(&info)));
        if (is_entry && hw_max(ghc_pointer_words(&info), ghc_other_words(&info)) < MAX_PLAUSIBLE_FIELDS &&
            (!info.srt || ghc_type_of(ghc, ghc_srt(&info)))) {
            *entry = info;
            return info.type == GHC_FUN_STATIC && ghc_pointer_words(&info) ? add_closure_of(ghc, at, statics)
                                                                           : NULL;
        }
    }
    return NULL;
}

static void widen(uint64_t *reach, int64_t bytes) {
    if (bytes > 0 && bytes <= MAX_REACH && !(bytes % GHC_WORD))
        *reach = hw_max(*reach, (uint64_t)bytes);
}

/* Looks for "mov %reg, offset(%base)" at every byte. A false match only adds guesses. */
void hw_ghc_note_stores(const uint8_t *code, const uint8_t *end, ghc_footprint *footprint) {
    enum { REX_W = 0x48, STORE = 0x89, NO_INDEX = 0x24, RSP = 4, RBP = 5, R12 = 12 };
    for (; end - code > 3; code++) {
        unsigned mode = code[2] >> 6, base = (code[2] & 7U) | (code[0] & 1U) << 3;
        const uint8_t *field = code + 3 + (base % 8 == RSP);
        if ((code[0] & 0xf8) != REX_W || code[1] != STORE || (mode != 1 && mode != 2) ||
            (base % 8 == RSP && code[3] != NO_INDEX) || end - field < (mode == 1 ? 1 : 4))
            continue;
        int64_t offset = mode == 1 ? (int8_t)*field : (int32_t)hw_load32(field);
        if (base == RBP)
            widen(&footprint->below_sp, -offset);
        else if (base == R12)
            widen(&footprint->below_hp, -offset);
        else if (base == RSP)
            widen(&footprint->spills, offset + (int64_t)GHC_WORD);
    }
}

hw_error *hw_ghc_read_footprint(const ghc_runtime *ghc, uint64_t pc, ghc_footprint *footprint,
                                ghc_info *entry, hw_u64s *statics) {
    HW_TRY(find_entry(ghc, pc, entry, statics));
    const uint8_t *code = hw_image_at(ghc->base.image, entry->address, pc - entry->address);
    if (ghc_is_aarch64(ghc))
        *footprint = (ghc_footprint){AARCH64_REACH, AARCH64_REACH, AARCH64_REACH};
    else if (code)
        hw_ghc_note_stores(code, code + (pc - entry->address), footprint);
    return NULL;
}
