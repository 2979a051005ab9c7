#include "runtime/mercury/mercury.h"

#include "runtime/mercury/data.h"

enum { LINE_SHIFT = 48, MAX_LISTED = 1 << 24 };

static const char *const DETERMINISMS[] = {
    [0] = "failure", [2] = "semidet", [3] = "nondet",     [4] = "erroneous",
    [6] = "det",     [7] = "multi",   [10] = "cc_nondet", [14] = "cc_multi"};

static unsigned optional_slot(const mercury_runtime *mercury, uint64_t address) {
    int64_t slot = mercury_signed(mercury, address, 1);
    return slot > 0 ? (unsigned)slot : 0;
}

static bool read_procedure(const mercury_runtime *mercury, uint64_t layout, mercury_procedure *procedure) {
    const uint8_t *at = hw_image_at(mercury->base.image, layout, MR_PROC_ID + sizeof(int32_t));
    if (!at || layout % MR_WORD || !mercury_is_code(mercury->base.image, hw_load64(at + MR_PROC_ENTRY)))
        return false;
    int determinism = (int16_t)hw_load16(at + MR_PROC_DETISM);
    if (determinism >= 0 && ((size_t)determinism >= HW_COUNT(DETERMINISMS) || !DETERMINISMS[determinism]))
        return false;
    *procedure = (mercury_procedure){.layout = layout,
                                     .entry = hw_load64(at + MR_PROC_ENTRY),
                                     .slots = hw_load16(at + MR_PROC_SLOTS),
                                     .determinism = determinism,
                                     .is_nondet = (determinism & 9) == 1};
    if (procedure->slots == MR_NO_SLOT_COUNT)
        procedure->slots = 0;
    uint64_t location = hw_load64(at + MR_PROC_SUCCIP);
    if (location % (1 << MR_LOCATION_BITS) == MR_IN_DET_SLOT &&
        location >> MR_LOCATION_BITS <= procedure->slots)
        procedure->return_slot = (unsigned)(location >> MR_LOCATION_BITS);
    if ((int32_t)hw_load32(at + MR_PROC_ID) != MR_ID_NONE)
        procedure->trace = mercury_word(mercury, layout + MR_PROC_TRACE);
    if (!procedure->trace)
        return true;
    procedure->module = mercury_word(mercury, layout + MR_PROC_MODULE);
    procedure->tail_call_slot = optional_slot(mercury, procedure->trace + MR_TRACE_TAIL_CALLS);
    procedure->from_full_slot = optional_slot(mercury, procedure->trace + MR_TRACE_FROM_FULL);
    procedure->has_call_numbers = mercury_unsigned(mercury, procedure->trace + MR_TRACE_LEVEL, 1);
    procedure->is_higher_order =
        mercury_unsigned(mercury, procedure->trace + MR_TRACE_FLAGS, 1) & MR_TRACE_HIGHER_ORDER;
    return true;
}

const mercury_procedure *hw_mercury_procedure(mercury_runtime *mercury, uint64_t layout) {
    uint64_t known;
    if (hw_map_get(&mercury->procedures.by_layout, layout, &known))
        return (const mercury_procedure *)known;
    mercury_procedure procedure;
    if (!read_procedure(mercury, layout, &procedure))
        return NULL;
    const mercury_procedure *kept = hw_arena_copy(&mercury->base.arena, &procedure, 1, sizeof procedure);
    mercury_check(mercury, hw_map_put(&mercury->procedures.by_layout, layout, (uintptr_t)kept));
    return kept;
}

/* The words of an array in a layout, with a count that is known to fit. */
static uint64_t read_array(const mercury_runtime *mercury, uint64_t count_at, uint64_t array_at,
                           const uint8_t **words) {
    uint64_t count = mercury_word(mercury, count_at);
    *words = count < MAX_LISTED
                 ? hw_image_at(mercury->base.image, mercury_word(mercury, array_at), count * MR_WORD)
                 : NULL;
    return *words ? count : 0;
}

/* A module's layout is known by its procedures, which point back at it. */
static hw_error *list_module(const mercury_runtime *mercury, uint64_t module, mercury_pairs *entries) {
    const uint8_t *layouts;
    uint64_t count =
        read_array(mercury, module + MR_MODULE_PROCEDURE_COUNT, module + MR_MODULE_PROCEDURES, &layouts);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t layout = hw_load64(layouts + i * MR_WORD);
        if (mercury_word(mercury, layout + MR_PROC_MODULE) != module)
            break;
        HW_TRY(HW_APPEND(entries, (mercury_pair){mercury_word(mercury, layout + MR_PROC_ENTRY), layout}));
    }
    return NULL;
}

hw_error *hw_mercury_list_procedures(mercury_runtime *mercury, const hw_module *module,
                                     mercury_pairs *entries) {
    HW_EACH(segment, &mercury->base.image->segments) {
        hw_segment part = hw_mercury_constants(mercury->base.image, module, segment);
        for (uint64_t at = hw_round_up(part.start, MR_WORD); at + MR_WORD <= part.end; at += MR_WORD)
            if (hw_load64(part.bytes + (at - part.start)) == MR_MODULE_VERSION)
                HW_TRY(list_module(mercury, at, entries));
    }
    HW_SORT(entries, hw_compare_keys);
    return NULL;
}

bool hw_mercury_name_id(const mercury_runtime *mercury, uint64_t id, hw_arena *arena, hw_frame_names *names) {
    int64_t sort = mercury_signed(mercury, id, sizeof(int32_t));
    if (sort == MR_ID_NONE)
        return false;
    const char *module = mercury_name(mercury, mercury_word(mercury, id + MR_ID_MODULE), arena);
    const char *home = mercury_name(mercury, mercury_word(mercury, id + MR_ID_DEFINED_IN), arena);
    const char *name = mercury_name(mercury, mercury_word(mercury, id + MR_ID_NAME), arena);
    bool is_generated = sort != MR_ID_PREDICATE && sort != MR_ID_FUNCTION;
    const char *type = is_generated ? mercury_name(mercury, mercury_word(mercury, id), arena) : "";
    if (!module || !home || !name || !type)
        return false;
    names->plain = is_generated ? hw_arena_format(arena, "%s for %s.%s", name, module, type)
                                : hw_arena_format(arena, "%s.%s", module, name);
    names->name = hw_arena_format(
        arena, "%s%s/%d-%d",
        is_generated             ? ""
        : sort == MR_ID_FUNCTION ? "func "
                                 : "pred ",
        names->plain, (int)mercury_signed(mercury, id + MR_ID_ARITY, 2) - (sort == MR_ID_FUNCTION),
        (int)mercury_signed(mercury, id + MR_ID_MODE, 2));
    if (strcmp(module, home) != 0)
        names->name = hw_arena_format(arena, "%s {%s}", names->name, home);
    return true;
}

static hw_error *index_lines(mercury_runtime *mercury, uint64_t module) {
    mercury_procedures *procedures = &mercury->procedures;
    HW_TRY(hw_map_put(&procedures->indexed_modules, module, true));
    const uint8_t *files, *labels;
    uint64_t file_count =
        read_array(mercury, module + MR_MODULE_FILE_COUNT, module + MR_MODULE_FILES, &files);
    for (uint64_t i = 0, total = 0; i < file_count && total < MAX_LISTED; i++) {
        uint64_t file = hw_load64(files + i * MR_WORD), lines = mercury_word(mercury, file + MR_FILE_LINES);
        uint64_t count = read_array(mercury, file + MR_FILE_LABEL_COUNT, file + MR_FILE_LABELS, &labels);
        total += count;
        for (uint64_t j = 0; j < count && !(file >> (LINE_SHIFT - 1)); j++) {
            uint64_t label = hw_load64(labels + j * MR_WORD);
            if (!hw_map_get(&procedures->lines, label, NULL))
                HW_TRY(hw_map_put(&procedures->lines, label,
                                  file | mercury_unsigned(mercury, lines + 2 * j, 2) << LINE_SHIFT));
        }
    }
    return NULL;
}

void hw_mercury_name_place(mercury_runtime *mercury, const mercury_procedure *procedure, uint64_t label,
                           hw_arena *arena, hw_frame_names *names) {
    if (!hw_mercury_name_id(mercury, procedure->layout + MR_PROC_ID, arena, names))
        names->name = hw_arena_format(arena, "procedure at %p", (void *)procedure->entry);
    if (procedure->determinism >= 0)
        names->name = hw_arena_format(arena, "%s (%s)", names->name, DETERMINISMS[procedure->determinism]);
    if (!label || !procedure->module)
        return;
    if (!hw_map_get(&mercury->procedures.indexed_modules, procedure->module, NULL))
        arena->failed |= !!index_lines(mercury, procedure->module);
    uint64_t found;
    if (!hw_map_get(&mercury->procedures.lines, label, &found) || !(found >> LINE_SHIFT))
        return;
    uint64_t file = found % ((uint64_t)1 << LINE_SHIFT);
    names->file = mercury_name(mercury, mercury_word(mercury, file + MR_FILE_NAME), arena);
    names->line = (uint32_t)(found >> LINE_SHIFT);
}

static const char *module_string(const mercury_runtime *mercury, const mercury_procedure *procedure,
                                 uint64_t offset, hw_arena *arena) {
    if (!procedure->module || offset >= mercury_word(mercury, procedure->module + MR_MODULE_STRINGS_SIZE))
        return NULL;
    const char *text =
        mercury_name(mercury, mercury_word(mercury, procedure->module + MR_MODULE_STRINGS) + offset, arena);
    return text && *text ? text : NULL;
}

const char *hw_mercury_goal_path(const mercury_runtime *mercury, const mercury_procedure *procedure,
                                 uint64_t label, hw_arena *arena) {
    return label ? module_string(mercury, procedure,
                                 mercury_unsigned(mercury, label + MR_LABEL_GOAL_PATH, 4) >> 1, arena)
                 : NULL;
}

/* Names that the compiler made up are packed as a kind, a number and a string. */
static const char *unpack_name(const mercury_runtime *mercury, const mercury_procedure *procedure,
                               uint32_t code, hw_arena *arena) {
    enum { STATE, TYPE_CTOR_INFO, TYPE_INFO, BASE_CLASS_INFO, CLASS_INFO, CONSTANT, KINDS };
    static const char *const PREFIXES[KINDS] = {"STATE_VARIABLE_",        "TypeCtorInfo_",      "TypeInfo_",
                                                "BaseTypeClassInfo_for_", "TypeClassInfo_for_", "PolyConst"};
    unsigned kind = code >> 1 & 31, number = code >> 6 & 1023;
    if (kind == TYPE_CTOR_INFO || kind == TYPE_INFO || kind == CONSTANT)
        return hw_arena_format(arena, "%s%u", PREFIXES[kind], number);
    const char *text = kind < KINDS ? module_string(mercury, procedure, code >> 16, arena) : NULL;
    if (!text)
        return NULL;
    return kind == STATE && number ? hw_arena_format(arena, "%s%s_%u", PREFIXES[kind], text, number - 1)
                                   : hw_arena_format(arena, "%s%s", PREFIXES[kind], text);
}

const char *hw_mercury_variable_name(const mercury_runtime *mercury, const mercury_procedure *procedure,
                                     unsigned number, hw_arena *arena) {
    if (!procedure->trace || !number ||
        number > mercury_unsigned(mercury, procedure->trace + MR_TRACE_LAST_NAMED, 2))
        return NULL;
    uint64_t codes = mercury_word(mercury, procedure->trace + MR_TRACE_VARIABLE_NAMES);
    uint32_t code = (uint32_t)mercury_unsigned(mercury, codes + (number - 1) * sizeof code, sizeof code);
    return code & 1 ? unpack_name(mercury, procedure, code, arena)
                    : module_string(mercury, procedure, code >> 1, arena);
}

void hw_mercury_release_procedures(mercury_procedures *procedures) {
    hw_map_clear(&procedures->by_layout);
    hw_map_clear(&procedures->indexed_modules);
    hw_map_clear(&procedures->lines);
}
