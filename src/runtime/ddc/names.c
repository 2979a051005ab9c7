#include "runtime/ddc/names.h"

#include "image/symbols.h"

#include <inttypes.h>

enum frame_field { FRAME_USED = 0, FRAME_NEXT = 8, FRAME_ENTRIES = 16 };
enum entry_field { ENTRY_INDEX = 0, ENTRY_MODULE = 16, ENTRY_NAME = 24, ENTRY_SIZE = 64 };
enum { MOST_FRAMES = 1 << 14, MOST_ENTRIES = 1 << 22, MAX_NAME = 4096 };

hw_error *hw_ddc_info_frames(const ddc_runtime *ddc, hw_ranges *frames) {
    uint64_t frame = ddc_value_of(ddc, DDC_INFO_FRAMES), entries = 0;
    for (; frame && frames->count < MOST_FRAMES; frame = ddc_word(ddc, frame + FRAME_NEXT)) {
        uint64_t used = (uint32_t)ddc_word(ddc, frame + FRAME_USED);
        entries += used;
        if (entries > MOST_ENTRIES)
            break;
        HW_TRY(HW_APPEND(frames, (hw_range){frame, frame + FRAME_ENTRIES + used * ENTRY_SIZE}));
    }
    return NULL;
}

hw_error *hw_ddc_read_infos(ddc_runtime *ddc) {
    HW_SCOPED_ARRAY hw_ranges frames = {0};
    HW_TRY(hw_ddc_info_frames(ddc, &frames));
    HW_EACH(frame, &frames) {
        for (uint64_t entry = frame->start + FRAME_ENTRIES; entry < frame->end; entry += ENTRY_SIZE) {
            uint32_t index = (uint32_t)ddc_word(ddc, entry + ENTRY_INDEX);
            if (index)
                HW_TRY(hw_map_put(&ddc->infos, index, entry));
        }
    }
    return NULL;
}

bool hw_ddc_info(const ddc_runtime *ddc, ddc_type type, ddc_info *info) {
    uint64_t entry;
    if (!type.has_info || ddc_is_array(type) || ddc_is_reference(type) ||
        !hw_map_get(&ddc->infos, type.id, &entry))
        return false;
    info->module = hw_image_string(ddc->base.image, ddc_word(ddc, entry + ENTRY_MODULE), MAX_NAME);
    info->name = hw_image_string(ddc->base.image, ddc_word(ddc, entry + ENTRY_NAME), MAX_NAME);
    return info->module && info->name;
}

bool hw_ddc_is_named(const ddc_runtime *ddc, ddc_type type, const char *module, const char *name) {
    ddc_info info;
    return hw_ddc_info(ddc, type, &info) && !strcmp(info.module, module) && !strcmp(info.name, name);
}

static const char *symbol_at(const ddc_runtime *ddc, uint64_t address) {
    hw_symbol symbol;
    return hw_symbol_at(ddc->base.image, address, &symbol) && symbol.address == address ? symbol.name : NULL;
}

static const char *without_prefix(const char *name, const char *prefix) {
    return strncmp(name, prefix, strlen(prefix)) ? name : name + strlen(prefix);
}

/* The compiler writes punctuation as Z and two letters. In 2019 two pairs of characters share a code, and
 * those stay as they are. */
static char decode_character(bool is_late, const char *code) {
    static const char EARLY[] = "!Bg@At#Hs$Dl%Pc^Ht&An*St~Tl-Ms+Ps=Eq|Pp\\Bs/Fs:Cl.Dt?Qm<Lt>Gt[Br]Kt'Pm`Bt",
                      LATE[] = "!ba@at$dl&am*as~tl-mi=eq|pi\\bs/fs:co?qn<lt>gt[br]ke'pm`bt";
    for (const char *entry = is_late ? LATE : EARLY; *entry; entry += 3)
        if (!strncmp(code, entry + 1, 2))
            return *entry;
    return 0;
}

/* Before 2019, only a name that begins with _sym_ is encoded. */
static const char *demangle(const ddc_runtime *ddc, const char *symbol, hw_arena *arena) {
    bool is_late = ddc->layout == DDC_2019;
    const char *name = without_prefix(symbol, "_sym_");
    bool is_encoded = is_late || name != symbol;
    char plain[MAX_NAME];
    size_t length = 0;
    for (; *name && length < sizeof plain; name++) {
        plain[length++] = *name;
        if (!is_encoded || *name != 'Z')
            continue;
        char decoded = decode_character(is_late, name + 1);
        if (decoded)
            plain[length - 1] = decoded;
        name += decoded ? 2 : name[1] == 'Z';
    }
    return hw_arena_escaped(arena, plain, length);
}

const char *hw_ddc_function_name(const ddc_runtime *ddc, ddc_type type, hw_arena *arena) {
    ddc_info info;
    if (hw_ddc_info(ddc, type, &info))
        return demangle(ddc, info.name, arena);
    const char *symbol = type.has_info ? NULL : symbol_at(ddc, type.id);
    return symbol ? demangle(ddc, symbol, arena)
                  : hw_arena_format(arena, type.has_info ? "info %" PRIu64 : "0x%" PRIx64, type.id);
}

const char *hw_ddc_frame_name(const ddc_runtime *ddc, uint64_t frame_map, hw_arena *arena) {
    const char *symbol = symbol_at(ddc, frame_map);
    return symbol ? demangle(ddc, without_prefix(symbol, "__gc_"), arena)
                  : hw_arena_format(arena, "map 0x%" PRIx64, frame_map);
}

static const char *name_without_info(const ddc_runtime *ddc, ddc_type type, hw_arena *arena) {
    const char *kind = hw_ddc_kind_names[type.kind];
    if (ddc_is_array(type) || ddc_is_reference(type))
        return ddc_is_array(type) ? "Array" : "Ref";
    if (type.has_info)
        return hw_arena_format(arena, "%s info %" PRIu64, kind, type.id);
    if (type.kind == DDC_BOXED && type.count == DDC_VARIES)
        return hw_arena_format(arena, "Boxed tag %" PRIu64 " long", type.id);
    if (type.kind == DDC_BOXED)
        return hw_arena_format(arena, "Boxed tag %" PRIu64 " arity %" PRIu32, type.id, type.count);
    if (ddc->layout == DDC_2019 && type.kind != DDC_SMALL)
        return type.kind == DDC_RAW ? "Vector" : "Record";
    return type.id ? hw_arena_format(arena, "%s tag %" PRIu64, kind, type.id) : kind;
}

void hw_ddc_name_type(hw_runtime *runtime, const hw_type *described, hw_arena *arena, hw_type_names *names) {
    const ddc_runtime *ddc = ddc_of(runtime);
    ddc_type type = ddc_unpack_type(described->key);
    ddc_info info;
    *names =
        (hw_type_names){.kind = hw_ddc_kind_names[type.kind], .closure_type = hw_ddc_kind_names[type.kind]};
    if (type.kind == DDC_THUNK) {
        names->name = hw_arena_format(arena, "Thunk %s", hw_ddc_function_name(ddc, type, arena));
    } else if (hw_ddc_info(ddc, type, &info)) {
        names->module = hw_arena_escaped(arena, info.module, strlen(info.module));
        names->name = hw_arena_format(arena, "%s.%s", names->module,
                                      hw_arena_escaped(arena, info.name, strlen(info.name)));
    } else {
        names->name = name_without_info(ddc, type, arena);
    }
}
