#include "runtime/ghc/versions.h"

#include <stddef.h>

/* clang-format off */
static const ghc_release RELEASES[] = {
    /*                      thread                                      gene-  capability     */
    /*      tested  types   size  blocked info  id  bound label except  ration weak  sparks  flags */
    {8, 10, true,   64,    {120,  34, 2,  40,   4,  64,   0,    88},    384,   1160, 1288,   76, 264},
    {9, 0,  true,   64,    {120,  34, 2,  40,   8,  64,   0,    88},    384,   1160, 1288,   76, 272},
    {9, 2,  true,   64,    {120,  34, 2,  40,   8,  64,   0,    88},    384,   1176, 1304,   84, 280},
    {9, 4,  false,  64,    {120,  34, 2,  40,   8,  64,   0,    88},    384,   1176, 1304,   84, 280},
    {9, 6,  true,   65,    {128,  34, 2,  40,   8,  64,   88,   96},    368,   1176, 1304,   84, 280},
    {9, 8,  true,   65,    {128,  34, 2,  40,   8,  64,   88,   96},    368,   1176, 1304,   84, 280},
    {9, 10, true,   65,    {136,  40, 4,  48,   8,  72,   96,   104},   368,   1176, 1304,   84, 288},
    {9, 12, true,   65,    {136,  40, 4,  48,   8,  72,   96,   104},   368,   1176, 1304,   84, 288},
    {9, 14, false,  66,    {136,  40, 4,  48,   8,  72,   96,   104},   368,   1176, 1304,   84, 0},
};
/* clang-format on */

const ghc_release *hw_ghc_release(unsigned major, unsigned minor) {
    for (size_t i = 0; i < sizeof RELEASES / sizeof *RELEASES; i++)
        if (RELEASES[i].major == major && RELEASES[i].minor == minor)
            return &RELEASES[i];
    return NULL;
}
