/* The runtime's own closures and frames, told apart with no symbols. */
#include "runtime/ghc/names/namer.h"
#include "runtime/ghc/record.h"

#include <inttypes.h>

enum {
    RUNTIME_CODE = 512 << 10, /* all of its tables lie this close to each other */
    COMPLAINT_CODE = 24,      /* bytes into the code of an object that must not be entered */
    APPLY_CODE = 4096,
    MAX_APPLIED = 7,
};

static const char *const FRAMES[GHC_CLOSURE_TYPE_COUNT] = {
    [GHC_RET_BCO] = "interpreted frame",         [GHC_RET_FUN] = "saved call frame",
    [GHC_UPDATE_FRAME] = "update frame",         [GHC_CATCH_FRAME] = "catch frame",
    [GHC_UNDERFLOW_FRAME] = "underflow frame",   [GHC_STOP_FRAME] = "stop frame",
    [GHC_ATOMICALLY_FRAME] = "atomically frame", [GHC_CATCH_RETRY_FRAME] = "orElse frame",
    [GHC_CATCH_STM_FRAME] = "catchSTM frame",    [GHC_ANN_FRAME] = "annotation frame",
};

/* These frames begin by changing the thread's flags: x86-64 for `and` or `or` with a constant. */
static const struct {
    const char *instruction, *name;
} MASKS[] = {
    {"\x48\x83\xe0\xf3", "unmask frame"},
    {"\x48\x83\xc8\x0c", "mask frame"},
    {"\x48\x83\xc8\x04\x48\x83\xe0\xf7", "uninterruptibleMask frame"},
};
enum { MASK_CODE = 24 };

/* The runtime is linked after all Haskell code, or is a library of its own. */
bool hw_ghc_is_runtime_code(ghc_namer *namer, uint64_t address) {
    const ghc_runtime *ghc = namer->ghc;
    uint64_t known = ghc_word(ghc, ghc->capabilities.at[0] + GHC_CAP_GC_ENTER);
    return address - known + RUNTIME_CODE < 2 * (uint64_t)RUNTIME_CODE &&
           hw_module_at(ghc->base.image, address) == hw_module_at(ghc->base.image, known) &&
           !hw_ghc_next_constructor(namer, address);
}

/* The first string that the table's code loads and that holds `part`: its messages of failure name it. */
static const char *own_message(const ghc_runtime *ghc, const ghc_info *info, uint64_t reach,
                               const char *part) {
    const hw_segment *code = hw_segment_at(ghc->base.image, info->address);
    ghc_info next;
    for (uint64_t at = info->address; code && at < info->address + reach; at++) {
        const char *text = hw_ghc_loaded_string(ghc->base.image, code, at);
        if (text && strstr(text, part))
            return text;
        if (at > info->address && hw_ghc_looks_like_table(ghc, NULL, at, &next))
            break;
    }
    return NULL;
}

static const char *name_small_frame(const ghc_runtime *ghc, const ghc_info *info, hw_arena *arena) {
    static const char APPLY[] = "stg_ap_";
    const uint8_t *code = hw_image_at(ghc->base.image, info->address, MASK_CODE);
    for (size_t i = 0; code && !info->layout && i < HW_COUNT(MASKS); i++)
        if (memmem(code, MASK_CODE, MASKS[i].instruction, strlen(MASKS[i].instruction)))
            return MASKS[i].name;
    const char *message = own_message(ghc, info, APPLY_CODE, APPLY);
    const char *pattern = message ? strstr(message, APPLY) + strlen(APPLY) : NULL;
    return pattern ? hw_arena_format(arena, "apply frame (%s)",
                                     hw_arena_escaped(arena, pattern, strcspn(pattern, "_")))
                   : NULL;
}

static const char *builtin_name(ghc_namer *namer, const ghc_info *info, hw_arena *arena) {
    const ghc_runtime *ghc = namer->ghc;
    if (FRAMES[info->type])
        return FRAMES[info->type];
    if (info->type == GHC_THUNK_SELECTOR)
        return hw_arena_format(arena, "field %" PRIu64, info->layout);
    if (info->type == GHC_PRIM || info->type == GHC_MUT_PRIM) {
        const char *message = own_message(ghc, info, COMPLAINT_CODE, " object");
        return message ? hw_arena_escaped(arena, message, strcspn(message, " ")) : NULL;
    }
    bool may_apply = ghc_is_thunk(info->type) && info->type != GHC_THUNK_STATIC && !info->srt &&
                     info->layout - 1 < MAX_APPLIED;
    if (!(may_apply || info->type == GHC_RET_SMALL) || !hw_ghc_is_runtime_code(namer, info->address))
        return NULL;
    if (info->type == GHC_RET_SMALL)
        return name_small_frame(ghc, info, arena);
    return hw_arena_format(arena, "apply to %" PRIu64 " argument%s", info->layout - 1,
                           info->layout == 2 ? "" : "s");
}

bool hw_ghc_name_builtin(ghc_namer *namer, const ghc_info *info, hw_arena *arena, ghc_code_name *name) {
    if (namer->ghc->record) {
        if (!hw_ghc_recorded_name(namer->ghc, info->address, arena, name))
            *name = (ghc_code_name){.name = FRAMES[info->type], .in_runtime = FRAMES[info->type]};
        return name->name;
    }
    name->name = builtin_name(namer, info, arena);
    name->in_runtime = name->name;
    return name->name;
}
