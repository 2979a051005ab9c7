/* Recognising Mercury, and its grade. A stripped, statically linked program names neither. */
#include "runtime/mercury/mercury.h"

#include "image/symbols.h"
#include "runtime/mercury/data.h"

#include <ctype.h>

#define GRADE_PREFIX "MR_grade_v"
enum { MAX_GRADE = 200, MAX_ZONES = 1 << 20 };

static bool is_runtime_library(const hw_module *module) { return strstr(module->path, "/libmer_rt"); }

static bool is_grade_symbol(const char *name, size_t room) {
    size_t prefix = strlen(GRADE_PREFIX), length = strnlen(name, hw_min(room, MAX_GRADE));
    return length > prefix && length < hw_min(room, MAX_GRADE) && !strncmp(name, GRADE_PREFIX, prefix) &&
           isdigit((unsigned char)name[prefix]);
}

/* Only constants are searched, and not code, so that refusing a large program stays quick. */
static const char *find_text(const hw_image *image, const hw_module *module, const char *text,
                             bool (*accept)(const char *found, size_t room)) {
    HW_EACH(segment, &image->segments) {
        hw_segment part = hw_mercury_constants(image, module, segment);
        if (!part.bytes || part.start >= module->data.start)
            continue;
        const char *end = (const char *)part.bytes + (part.end - part.start);
        for (const char *at = (const char *)part.bytes;
             (at = memmem(at, (size_t)(end - at), text, strlen(text))); at++)
            if (!accept || accept(at, (size_t)(end - at)))
                return at;
    }
    return NULL;
}

/* A shared runtime exports the symbol, so its name is in memory even where the files are gone. */
static const char *find_grade_symbol(hw_image *image, const hw_module *module) {
    const char *exported =
        module->is_executable ? NULL : find_text(image, module, GRADE_PREFIX, is_grade_symbol);
    hw_symbol symbol;
    for (hw_symbol_cursor each = {.skip_libraries = true};
         !exported && hw_symbol_next(image, &each, &symbol);)
        if (is_grade_symbol(symbol.name, MAX_GRADE))
            return symbol.name;
    return exported;
}

static bool is_zone(const hw_image *image, uint64_t zone, const char *kind) {
    char name[sizeof "nondetstack"];
    uint64_t min = hw_image_word(image, zone + MR_ZONE_MIN);
    return hw_image_word(image, zone + MR_ZONE_BOTTOM) <= min &&
           min < hw_image_word(image, zone + MR_ZONE_TOP) &&
           hw_image_read(image, hw_image_word(image, zone + MR_ZONE_NAME), name, strlen(kind)) &&
           !memcmp(name, kind, strlen(kind));
}

/* It is known by its two stacks, which carry their names. */
static hw_error *find_engine(const hw_image *image, const hw_module *module, uint64_t *engine) {
    MERCURY_SCOPED_DATA mercury_data data = {0};
    HW_TRY(hw_mercury_read_data(image, module, &data));
    for (size_t i = 0; i + MR_ENGINE_NONDET_ZONE / MR_WORD < data.count && !*engine; i++) {
        uint64_t det = data.words[i + MR_ENGINE_DET_ZONE / MR_WORD];
        uint64_t nondet = data.words[i + MR_ENGINE_NONDET_ZONE / MR_WORD];
        if (det != nondet && hw_mercury_is_allocated(image, det) && hw_mercury_is_allocated(image, nondet) &&
            is_zone(image, det, "detstack") && is_zone(image, nondet, "nondetstack"))
            *engine = data.start + i * MR_WORD;
    }
    return NULL;
}

/* The zones in use are on a list, which one of the runtime's variables heads. A context's first det zone is
 * named just so; those that it adds later are segments. */
hw_error *hw_mercury_has_spawned(const mercury_runtime *mercury, bool *has_spawned) {
    const hw_image *image = mercury->base.image;
    MERCURY_SCOPED_DATA mercury_data data = {0};
    HW_TRY(hw_mercury_read_data(image, mercury->runtime_module, &data));
    uint64_t first = 0, steps = 0;
    *has_spawned = false;
    for (size_t i = 0; i < data.count && !*has_spawned; i++) {
        for (uint64_t zone = data.words[i];
             hw_boehm_cell(&mercury->heap, zone) && is_zone(image, zone, "") && steps++ < MAX_ZONES;
             zone = mercury_word(mercury, zone + MR_ZONE_NEXT)) {
            if (!is_zone(image, zone, "detstack") || is_zone(image, zone, "detstack_"))
                continue;
            first = first ? first : zone;
            *has_spawned |= zone != first;
        }
    }
    return NULL;
}

static mercury_model model_named(const char *name) {
    return !strcmp(name, "none")       ? MERCURY_NONE
           : !strcmp(name, "reg")      ? MERCURY_REG
           : !strcmp(name, "asm_fast") ? MERCURY_ASM_FAST
                                       : MERCURY_OTHER_MODEL;
}

static bool starts_with(const char *text, const char *prefix) {
    return !strncmp(text, prefix, strlen(prefix));
}

/* Turns MR_grade_v19_asm_fast_gc_tags3_ubf_debug12_stseg_ubi64 into asm_fast.gc.debug.stseg. */
static hw_error *read_grade(mercury_runtime *mercury, const char *symbol) {
    hw_arena *arena = &mercury->base.arena;
    mercury_grade *grade = &mercury->grade;
    char copy[MAX_GRADE], *rest;
    snprintf(copy, sizeof copy, "%s", symbol + strlen(GRADE_PREFIX));
    bool is_known = strtoul(copy, &rest, 10) == MR_GRADE_VERSION && *rest++ == '_';
    char *next = is_known ? strchr(rest + (starts_with(rest, "asm_") ? 4 : 0), '_') : NULL;
    if (next)
        *next++ = '\0';
    grade->model = model_named(is_known ? rest : "");
    grade->has_other_engine = grade->model == MERCURY_OTHER_MODEL;
    const char *name = is_known ? rest : "";
    for (char *part; (part = strsep(&next, "_"));) {
        size_t letters = strcspn(part, "0123456789");
        if (starts_with(part, "debug") || starts_with(part, "decldebug")) {
            grade->is_debug = true;
            is_known &= strtoul(part + letters, NULL, 10) == MR_TRACE_VERSION;
        }
        grade->has_other_engine |= starts_with(part, "par") || starts_with(part, "mm");
        if (!starts_with(part, "tags") && !starts_with(part, "ub"))
            name = hw_arena_format(arena, "%s.%.*s", name, (int)letters, part);
    }
    grade->name = hw_arena_escaped(arena, name, strlen(name));
    if (is_known)
        return NULL;
    return hw_fail(
        HW_ERROR_TARGET,
        "%s uses an unknown version of the Mercury runtime (%s); grade version %d with trace version "
        "%d, as in Mercury 20.06 to 22.01, is supported",
        mercury->base.image->program, symbol, MR_GRADE_VERSION, MR_TRACE_VERSION);
}

static const hw_module *find_runtime_module(const hw_image *image) {
    HW_EACH(module, &image->modules) {
        if (is_runtime_library(module))
            return module;
    }
    HW_EACH(module, &image->modules) {
        if (module->is_executable && find_text(image, module, "nondetstack", NULL))
            return module;
    }
    return NULL;
}

hw_error *hw_mercury_recognise(hw_runtime *runtime, bool *recognised) {
    mercury_runtime *mercury = mercury_of(runtime);
    hw_image *image = runtime->image;
    const hw_module *home = mercury->runtime_module = find_runtime_module(image);
    if (!home)
        return NULL;
    /* An executable may have its own copy of a library's variable, which leaves the library's empty. */
    HW_EACH(module, &image->modules) {
        if (!mercury->engine && (module == home || module->is_executable))
            HW_TRY(find_engine(image, module, &mercury->engine));
    }
    const char *symbol = find_grade_symbol(image, home);
    *recognised = mercury->engine || symbol;
    if (!*recognised)
        return NULL;
    if (symbol)
        HW_TRY(read_grade(mercury, symbol));
    runtime->version = symbol ? mercury->grade.name : "(grade stripped)";
    if (mercury->grade.has_other_engine)
        mercury->engine = 0;
    HW_TRY(hw_boehm_find(image, home, &mercury->heap));
    if (mercury->heap.node && (mercury->engine || mercury->grade.has_other_engine))
        return NULL;
    return hw_fail(
        HW_ERROR_TARGET,
        "%s is a Mercury program in grade %s, but no %s was found in it; it may still be starting, "
        "or need a .gc grade",
        image->program, runtime->version, mercury->heap.node ? "engine" : "Boehm heap");
}
