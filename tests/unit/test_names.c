#include "support/unit.h"

#include "image/symbols.h"
#include "runtime/ghc/names/namer.h"

static void demangles(void **state) {
    (void)state;
    static const char *const CASES[][2] = {
        {"Main_zdwzlzpzg_info", "main Main $w<+>"},
        {"ZCMain_main_closure", "main Main main"},
        {"containerszm0zi6zi4zi1_DataziMapziInternal_foldlzq_info",
         "containers-0.6.4.1 Data.Map.Internal foldl'"},
        {"Cabalzm3zi4_DistributionziZZ_zzipzuall_slow", "Cabal-3.4 Distribution.Z zip_all"},
        {"ghczmprim_GHCziTuple_Z3T_con_info", "ghc-prim GHC.Tuple (,,)"},
        {"ghczmprim_GHCziTypes_ZMZN_closure", "ghc-prim GHC.Types []"},
        {"Main_con_info", "main Main con"},
        {"base_Main_con_info", "base Main con"},
        {"Main_Box_con_info", "main Main Box"},
        {"_Main_sat_s2Pd_entry", "main Main sat_s2Pd"},
        {"Main_z3bbU_info", "main Main λ"},
        {"Main_z1bUzn_info", "main Main \\x1b!"},
        {"z3a9Umega_z3bbU_info", "main Ωmega λ"},
        {"z3a9Umega_z3a9U_con_info", "main Ωmega Ω"},
        {"Cabalzm3_z0dcUber_go_info", "Cabal-3 Über go"},
        {"base_z3a9U_con_info", "base Ω con"},
        {"Main_z3bbU_s2Pd_entry", "main Main λ_s2Pd"},
        {"stg_PAP_info", NULL},
        {"s2Pd_info", NULL},
        {"get_thread_info", NULL},
        {"Main_z_info", NULL},
        {"Main_Z99999T_info", NULL},
        {"Main__info", NULL},
    };
    for (size_t i = 0; i < HW_COUNT(CASES); i++) {
        HW_SCOPED_ARENA hw_arena arena = {0};
        ghc_symbol parts;
        const char *found =
            hw_ghc_demangle(CASES[i][0], &arena, &parts)
                ? hw_arena_format(&arena, "%s %s %s", parts.package, parts.module, parts.binding)
                : "none";
        assert_string_equal(found, CASES[i][1] ? CASES[i][1] : "none");
    }
}

/* Two clusters far apart, in no order, and more look-ups than are made without an index. */
static void finds_every_symbol_of_a_map(void **state) {
    (void)state;
    enum { COUNT = 5000, STEP = 1237, SIZE = 24, SPACING = 32 };
    HW_SCOPED_MEMORY char *text = NULL;
    HW_SCOPED(hw_image_release) hw_image image = {0};
    uint64_t addresses[COUNT];
    FILE *map = open_memstream(&text, &image.symbol_map_size);
    for (size_t i = 0; i < COUNT; i++) {
        addresses[i] = (i % 2 ? 0x7f0000000000 : 0x400000) + i * STEP % COUNT * SPACING;
        fprintf(map, "%llx %x name %zu\n", (unsigned long long)addresses[i], SIZE, i);
    }
    fclose(map);
    image.symbol_map = text;
    assert_null(hw_symbols_load_map(&image, "map"));

    hw_symbol symbol;
    for (size_t i = 0; i < COUNT; i++) {
        char name[32];
        snprintf(name, sizeof name, "name %zu", i);
        assert_true(hw_symbol_named(&image, name, &symbol));
        assert_int_equal(symbol.address, addresses[i]);
        assert_true(hw_symbol_at(&image, addresses[i] + i % SIZE, &symbol));
        assert_string_equal(symbol.name, name);
        assert_false(hw_symbol_at(&image, addresses[i] + SIZE, &symbol));
    }
    assert_false(hw_symbol_named(&image, "name", &symbol));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(demangles),
                                       cmocka_unit_test(finds_every_symbol_of_a_map)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
