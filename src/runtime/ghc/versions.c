#include "runtime/ghc/versions.h"

#include <stddef.h>

/* In order. Fixes that were taken back to a series have moved fields within it. */
/* clang-format off */
static const ghc_release RELEASES[] = {
    /*                        thread                                  gene-  capability  spark */
    /* since    tested types  size  blocked info id bound label exc.  ration weak  sparks pool flags    provenance */
    {8, 10, 1,  false, 64,   {120,  34, 2,  40,  4, 64,   0,    88},  384,   1160, 1288,  40,  76, 256, GHC_IPE_NONE},
    {8, 10, 2,  false, 64,   {120,  34, 2,  40,  4, 64,   0,    88},  384,   1160, 1288,  40,  76, 264, GHC_IPE_NONE},
    {8, 10, 3,  true,  64,   {120,  34, 2,  40,  4, 64,   0,    88},  384,   1160, 1288,  32,  76, 264, GHC_IPE_NONE},
    {9, 0, 1,   true,  64,   {120,  34, 2,  40,  8, 64,   0,    88},  384,   1160, 1288,  32,  76, 272, GHC_IPE_NONE},
    {9, 2, 1,   false, 64,   {120,  34, 2,  40,  8, 64,   0,    88},  384,   1168, 1296,  32,  84, 280, GHC_IPE_RECORDS},
    {9, 2, 6,   true,  64,   {120,  34, 2,  40,  8, 64,   0,    88},  384,   1176, 1304,  32,  84, 280, GHC_IPE_RECORDS},
    {9, 4, 1,   false, 64,   {120,  34, 2,  40,  8, 64,   0,    88},  384,   1168, 1296,  32,  84, 280, GHC_IPE_RECORDS},
    {9, 4, 3,   false, 64,   {120,  34, 2,  40,  8, 64,   0,    88},  384,   1168, 1296,  32,  84, 280, GHC_IPE_INLINE},
    {9, 4, 5,   false, 64,   {120,  34, 2,  40,  8, 64,   0,    88},  384,   1176, 1304,  32,  84, 280, GHC_IPE_INLINE},
    {9, 6, 1,   false, 65,   {128,  34, 2,  40,  8, 64,   88,   96},  368,   1168, 1296,  32,  84, 280, GHC_IPE_SPANS},
    {9, 6, 2,   true,  65,   {128,  34, 2,  40,  8, 64,   88,   96},  368,   1176, 1304,  32,  84, 280, GHC_IPE_SPANS},
    {9, 8, 1,   true,  65,   {128,  34, 2,  40,  8, 64,   88,   96},  368,   1176, 1304,  32,  84, 280, GHC_IPE_PACKED},
    {9, 10, 1,  true,  65,   {136,  40, 4,  48,  8, 72,   96,   104}, 368,   1176, 1304,  32,  84, 288, GHC_IPE_UNITS},
    {9, 12, 1,  true,  65,   {136,  40, 4,  48,  8, 72,   96,   104}, 368,   1176, 1304,  32,  84, 288, GHC_IPE_UNITS},
    {9, 14, 1,  false, 66,   {136,  40, 4,  48,  8, 72,   96,   104}, 368,   1176, 1304,  32,  84, 296, GHC_IPE_UNITS},
};
/* clang-format on */

/* A series' candidates, which are numbered x.y.0.DATE, take its first row. */
const ghc_release *hw_ghc_release(unsigned major, unsigned minor, unsigned patch) {
    const ghc_release *found = NULL;
    for (const ghc_release *row = RELEASES; row < RELEASES + sizeof RELEASES / sizeof *row; row++)
        if (row->major == major && row->minor == minor && (!found || row->patch <= patch))
            found = row;
    return found;
}
