/* To add a target, give it a row here and seeds in seeds.py. */
#include "fuzz.h"

#include "image/symbols.h"

#include <limits.h>

enum { CENSUS = 1 << 0, BREAKDOWNS = 1 << 1, THREADS = 1 << 4, SUMMARIES = 1 << 10, SAVING = 1 << 11 };

static void read_heap(const fuzz_seed *seed, uint32_t questions) {
    fuzz_ask(seed->path, (hw_options){0}, questions);
}

static void read_snapshot(const fuzz_seed *seed, uint32_t questions) {
    read_heap(seed, questions & (CENSUS | THREADS | SUMMARIES | SAVING));
}

static void read_core(const fuzz_seed *seed, uint32_t questions) {
    char files[PATH_MAX];
    snprintf(files, sizeof files, "%s/core", fuzz.folder);
    fuzz_ask(seed->path, (hw_options){.sysroot = files}, questions & (CENSUS | THREADS | SUMMARIES | SAVING));
}

/* A snapshot holds its program's files, with their symbols, lines and unwind tables. */
static void read_elf_symbols(const fuzz_seed *seed, uint32_t questions) {
    read_heap(seed, questions & (CENSUS | BREAKDOWNS | THREADS));
}

static void read_symbol_map(const uint8_t *bytes, size_t size) {
    HW_SCOPED(fuzz_seed_release) fuzz_seed map;
    fuzz_seed_create(&map, bytes, size);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/symbol_map/stripped", fuzz.folder);
    fuzz_ask(path, (hw_options){.symbols = map.path}, CENSUS | THREADS);

    /* In a file, a read past the end would go unseen. */
    HW_SCOPED(hw_image_release) hw_image image = {.symbol_map = (const char *)bytes, .symbol_map_size = size};
    hw_symbol_cursor cursor = {0};
    if (size && fuzz_succeeds(hw_symbols_load_map(&image, "map")))
        for (hw_symbol each, found; hw_symbol_next(&image, &cursor, &each);)
            FUZZ_REQUIRE(hw_symbol_named(&image, each.name, &found));
}

static void read_stack_maps(const uint8_t *bytes, size_t size) {
    HW_SCOPED(fuzz_seed_release) fuzz_seed file;
    fuzz_seed_create(&file, bytes, size);
    hw_stackmap *map;
    if (!fuzz_succeeds(hw_stackmap_open(file.path, NULL, &map)))
        return;
    FUZZ_PRINT(hw_print_stackmap(map, &(hw_stackmap_view){.limit = 20}, output));
    FUZZ_PRINT(hw_print_stackmap(map, &(hw_stackmap_view){.summary = true}, output));
    hw_stackmap_close(map);
}

/* Two bytes choose the program and the question. */
static void read_selector(const uint8_t *bytes, size_t size) {
    static const char *const PROGRAMS[] = {"ghc/named", "ghc/threads", "mercury/layouts", "ddc/2019"};
    static hw_target *targets[HW_COUNT(PROGRAMS)];
    if (size < 2)
        return;
    size_t program = bytes[0] % HW_COUNT(PROGRAMS);
    if (!targets[program])
        targets[program] = fuzz_open_sound(PROGRAMS[program]);
    HW_SCOPED_MEMORY char *what = strndup((const char *)bytes + 2, size - 2);
    fuzz_ask_about(targets[program], what, bytes[1] % 9);
}

static const fuzz_target TARGETS[] = {
    {"core", .read_seed = read_core, .may_be_cut = true},
    {"snapshot", .read_seed = read_snapshot},
    {"ghc_debug_file", .read_seed = read_heap, .may_be_cut = true},
    {"ghc_debug_reply", .read_seed = fuzz_read_replies},
    {"stack_map", .read_bytes = read_stack_maps},
    {"elf_symbols", .read_seed = read_elf_symbols},
    {"symbol_map", .read_bytes = read_symbol_map},
    {"ghc", .read_seed = read_heap},
    {"mercury", .read_seed = read_heap},
    {"ddc", .read_seed = read_heap},
    {"statepoint", .read_seed = read_heap},
    {"selector", .read_bytes = read_selector},
    {"explorer", .read_bytes = fuzz_read_request},
};

const fuzz_target *fuzz_target_named(const char *name) {
    for (size_t i = 0; i < HW_COUNT(TARGETS); i++)
        if (!strcmp(TARGETS[i].name, name))
            return &TARGETS[i];
    return NULL;
}
