/* Guesses the module of code that has no name.
 *
 * A linker keeps each module's code together, and its data in the same order. A module's code ends with the
 * tables of its constructors, which bear its name. One that has no constructor is told by a landmark in its
 * data: the closure that describes it to Typeable, or a source location in a call stack. */
#include "runtime/ghc/names/namer.h"

#include <ctype.h>

enum {
    MAX_FIELDS = 4096,
    MAX_MODULE_CODE = 8 << 20,
    NEIGHBOURHOOD = 3200, /* bytes of data around a landmark in which to look for its module's code */
    EARLIER_DATA = 2400,  /* bytes before a landmark that are taken to be its module's */
    MAX_GAP = 1 << 20,    /* bytes of data between two landmarks */
    LITERAL_CODE = 100,   /* bytes that the code of a string literal may take */
    LITERAL_BYTES = 32,   /* in a CAF */
    LOCATION_STRINGS = 3,
    LOCATION_FIELDS = 7,
};

bool hw_ghc_looks_like_table(const ghc_runtime *ghc, const hw_segment **recent, uint64_t address,
                             ghc_info *info) {
    if (!ghc_info_at(ghc, recent, address, info))
        return false;
    if (info->type == GHC_RET_BIG)
        return !ghc_other_words(info);
    if (ghc_is_frame(info->type))
        return !(info->layout / 64 >> info->layout % 64);
    return ghc_pointer_words(info) < MAX_FIELDS && ghc_other_words(info) < MAX_FIELDS;
}

static const char *constructor_at(const ghc_runtime *ghc, uint64_t address) {
    ghc_info info;
    if (!hw_ghc_looks_like_table(ghc, NULL, address, &info) || !ghc_is_constructor(info.type))
        return NULL;
    const char *name = hw_ghc_constructor_name(ghc, &info),
               *qualified = name ? hw_ghc_without_package(name) : NULL;
    bool is_whole =
        name && qualified > name + 1 && isalnum((unsigned char)*name) && hw_ghc_module_length(qualified);
    return is_whole ? name : NULL;
}

static uint64_t first_constructor_in(const ghc_runtime *ghc, const hw_segment *code, uint64_t from,
                                     uint64_t to) {
    for (uint64_t at = hw_max(from, code->start + GHC_INFO_LAYOUT); at < hw_min(to, code->end);
         at += GHC_WORD)
        if (ghc_is_constructor(hw_load32(code->bytes + (at - code->start) - GHC_INFO_TYPE)) &&
            constructor_at(ghc, at))
            return at;
    return 0;
}

uint64_t hw_ghc_next_constructor(ghc_namer *namer, uint64_t address) {
    const hw_segment *code = hw_ghc_code_segment(namer->ghc, address);
    if (!code)
        return 0;
    uint64_t first = hw_round_up(address + 1, HW_PAGE), page = first;
    uint64_t found = first_constructor_in(namer->ghc, code, hw_round_up(address, GHC_WORD), first);
    for (; !found && page < code->end && page - first < MAX_MODULE_CODE &&
           !hw_map_get(&namer->next_constructors, page, &found);
         page += HW_PAGE)
        found = first_constructor_in(namer->ghc, code, page, page + HW_PAGE);
    for (; first < page; first += HW_PAGE)
        hw_error_free(hw_map_put(&namer->next_constructors, first, found));
    return found;
}

/* Whether the closure's first fields point into the data, with these tags. */
static bool has_fields(const hw_segment *data, const uint8_t *fields, unsigned untagged, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        uint64_t field = hw_load64(fields + i * GHC_WORD);
        if (field % GHC_WORD != (i >= untagged) ||
            (i < 2 && !hw_range_has((hw_range){data->start, data->end}, field)))
            return false;
    }
    return true;
}

static bool is_constructor_named(const ghc_runtime *ghc, uint64_t info, const char *suffix) {
    const char *name = constructor_at(ghc, info);
    return name && strlen(name) > strlen(suffix) && !strcmp(name + strlen(name) - strlen(suffix), suffix);
}

/* Looks at a table only where a closure has the right shape, since each look may touch a new page. */
static hw_error *list_landmarks(const ghc_runtime *ghc, ghc_code_file *file) {
    const hw_segment *data = &file->data;
    const uint64_t payload = ghc->extra_header + GHC_PAYLOAD;
    for (uint64_t at = data->start; at + payload + LOCATION_FIELDS * GHC_WORD <= data->end; at += GHC_WORD) {
        const uint8_t *closure = data->bytes + (at - data->start);
        uint64_t info = hw_load64(closure);
        if (!info || info % GHC_WORD)
            continue;
        if (!file->module_info && has_fields(data, closure + payload, 0, 2) &&
            is_constructor_named(ghc, info, "Types.Module"))
            file->module_info = info;
        if (!file->location_info && has_fields(data, closure + payload, LOCATION_STRINGS, LOCATION_FIELDS) &&
            is_constructor_named(ghc, info, "Stack.Types.SrcLoc"))
            file->location_info = info;
        if (info == file->module_info || info == file->location_info)
            HW_TRY(HW_APPEND(&file->landmarks, at));
    }
    return NULL;
}

static uint64_t static_field(const ghc_runtime *ghc, uint64_t closure, uint64_t offset) {
    return ghc_word(ghc, closure + ghc->extra_header + offset);
}

/* The info pointer of a top-level function or CAF in this file; else 0. */
static uint64_t code_of_closure(const ghc_runtime *ghc, const ghc_code_file *file, uint64_t closure) {
    const hw_segment *data = &file->data;
    ghc_info info;
    if (closure < data->start || closure + GHC_WORD > data->end)
        return 0;
    uint64_t header = hw_load64(data->bytes + (closure - data->start));
    if (header < file->module->range.start || header >= data->start || !ghc_info_at(ghc, NULL, header, &info))
        return 0;
    if (info.type == GHC_IND_STATIC &&
        !ghc_info_at(ghc, NULL, static_field(ghc, closure, GHC_CAF_SAVED_INFO), &info))
        return 0;
    /* All string literals may share one table, which is the runtime's. */
    bool is_shared = info.type == GHC_THUNK_STATIC && hw_ghc_is_runtime_code(ghc->namer, info.address);
    return !is_shared && (info.type == GHC_FUN_STATIC || info.type == GHC_THUNK_STATIC) ? info.address : 0;
}

static uint64_t code_near(const ghc_runtime *ghc, const ghc_code_file *file, uint64_t closure) {
    uint64_t code = 0;
    for (uint64_t distance = GHC_WORD; !code && distance < NEIGHBOURHOOD; distance += GHC_WORD) {
        code = code_of_closure(ghc, file, closure - distance);
        code = code ? code : code_of_closure(ghc, file, closure + distance);
    }
    return code;
}

/* The bytes that a string literal's CAF unpacks: it holds their address, or its code loads that. */
static const char *literal_of(const ghc_runtime *ghc, const ghc_code_file *file, uint64_t closure) {
    const hw_image *image = ghc->base.image;
    uint64_t code = code_of_closure(ghc, file, closure);
    if (!code)
        return hw_image_string(image, static_field(ghc, closure, LITERAL_BYTES), GHC_MAX_NAME);
    for (uint64_t at = code; at < code + LITERAL_CODE; at++) {
        const char *text = hw_ghc_loaded_string(image, hw_segment_at(image, code), at);
        if (text && (isalnum((unsigned char)*text) || ghc_may_begin_module(text)) && text[1])
            return text;
    }
    return NULL;
}

/* Field 0 is the package, and 1 the module. */
static const char *landmark_field(const ghc_runtime *ghc, const ghc_code_file *file, uint64_t landmark,
                                  unsigned index) {
    uint64_t field = static_field(ghc, landmark, GHC_PAYLOAD + index * GHC_WORD) & ~GHC_TAG_MASK;
    if (ghc_word(ghc, landmark) == file->location_info)
        return literal_of(ghc, file, field);
    return hw_image_string(ghc->base.image, static_field(ghc, field, GHC_PAYLOAD), GHC_MAX_NAME);
}

/* The code at which one module most likely gives way to the next, between two closures. Within a module a
 * closure comes after those that it uses, so few references lead back across a boundary. */
static uint64_t find_boundary(const ghc_runtime *ghc, const ghc_code_file *file, uint64_t from, uint64_t to) {
    size_t words = (to - from) / GHC_WORD;
    HW_SCOPED_MEMORY int32_t *changes = calloc(words + 1, sizeof *changes);
    const uint8_t *bytes = file->data.bytes + (from - file->data.start);
    for (size_t i = 0; changes && i < words; i++) {
        uint64_t used = hw_load64(bytes + i * GHC_WORD);
        if (used + EARLIER_DATA < from || used >= from + i * GHC_WORD)
            continue;
        changes[used < from ? 0 : (used - from) / GHC_WORD]++;
        changes[i]--;
    }
    uint64_t boundary = 0, code;
    int32_t crossing = 0, fewest = INT32_MAX;
    for (size_t i = 0; changes && i < words; i++)
        if ((crossing += changes[i]) < fewest && (code = code_of_closure(ghc, file, from + i * GHC_WORD))) {
            fewest = crossing;
            boundary = code;
        }
    return boundary;
}

/* The first closure from `from` on whose code lies at or after `code`, or else `to`. */
static uint64_t closure_reaching(const ghc_runtime *ghc, const ghc_code_file *file, uint64_t from,
                                 uint64_t to, uint64_t code) {
    for (uint64_t low = from; low < to;) {
        uint64_t middle = hw_round_down(low + (to - low) / 2, GHC_WORD);
        if (code_near(ghc, file, middle) < code)
            low = middle + GHC_WORD;
        else
            to = middle;
    }
    return to;
}

static bool continues_to(ghc_namer *namer, const ghc_code_file *file, size_t index, uint64_t constructor,
                         uint64_t address) {
    const hw_u64s *landmarks = &file->landmarks;
    uint64_t from = landmarks->at[index], boundary;
    if (!hw_map_get(&namer->boundaries, from, &boundary)) {
        uint64_t to =
            hw_min(index + 1 < landmarks->count ? landmarks->at[index + 1] : file->data.end, from + MAX_GAP);
        to = constructor ? closure_reaching(namer->ghc, file, from, to, constructor) : to;
        boundary = find_boundary(namer->ghc, file, from, to);
        hw_error_free(hw_map_put(&namer->boundaries, from, boundary));
    }
    return address <= boundary;
}

/* The landmark that names the code's module, or 0 if the next constructor does. */
static uint64_t choose_landmark(ghc_namer *namer, const ghc_code_file *file, uint64_t address,
                                uint64_t constructor) {
    const ghc_runtime *ghc = namer->ghc;
    const hw_u64s *landmarks = &file->landmarks;
    size_t after = 0;
    for (size_t high = landmarks->count; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (code_near(ghc, file, landmarks->at[middle]) < address)
            after = middle + 1;
        else
            high = middle;
    }
    uint64_t before = after ? code_near(ghc, file, landmarks->at[after - 1]) : 0;
    if (before && address - before < MAX_MODULE_CODE &&
        hw_ghc_next_constructor(namer, before) == constructor &&
        continues_to(namer, file, after - 1, constructor, address))
        return landmarks->at[after - 1];
    uint64_t next = after < landmarks->count ? code_near(ghc, file, landmarks->at[after]) : 0;
    return next && next - address < MAX_MODULE_CODE && (!constructor || next < constructor)
               ? landmarks->at[after]
               : 0;
}

bool hw_ghc_guess_module(ghc_namer *namer, ghc_code_file *file, uint64_t address, hw_arena *arena,
                         const char **package, const char **module) {
    const ghc_runtime *ghc = namer->ghc;
    arena->failed |= !file->has_listed_landmarks && list_landmarks(ghc, file);
    file->has_listed_landmarks = true;
    uint64_t constructor = hw_ghc_next_constructor(namer, address);
    const char *name = constructor_at(ghc, constructor),
               *qualified = name ? hw_ghc_without_package(name) : NULL;
    *package = name ? hw_arena_escaped(arena, name, (size_t)(qualified - 1 - name)) : NULL;
    *module = name ? hw_arena_escaped(arena, qualified, hw_ghc_module_length(qualified)) : NULL;

    uint64_t landmark = choose_landmark(namer, file, address, constructor);
    const char *its_package = landmark ? ghc_text(arena, landmark_field(ghc, file, landmark, 0)) : NULL;
    const char *its_module = landmark ? ghc_text(arena, landmark_field(ghc, file, landmark, 1)) : NULL;
    if (!its_package || !its_module || !ghc_may_begin_module(its_module))
        return *module;
    /* A source location may have been inlined from another package. */
    if (*package && strcmp(its_package, *package) != 0 && ghc_word(ghc, landmark) == file->location_info)
        return true;
    *package = its_package;
    *module = its_module;
    return true;
}
