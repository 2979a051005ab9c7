/* Patterns with choices, against the C library's own. */
#include "base/bytes.h"
#include "base/glob.h"
#include "support/unit.h"

#include <fnmatch.h>

static void choices_fit_as_in_fnmatch(void **state) {
    (void)state;
    static const char *const PATTERNS[] = {"@(/usr|)/lib@(64|)/*", "GHC.*Types.@(:|\\[\\])",
                                           "A.@(B|B.*).[PB]S", "@(ghc|ghc-[0-9]*)", "GHC.*Tuple.*,*"};
    static const char *const TEXTS[] = {"",
                                        "/lib/a",
                                        "/usr/lib64/a",
                                        "/usr/libexec/a",
                                        "GHC.Types.:",
                                        "GHC.Types.[]",
                                        "GHC.Types.[",
                                        "A.B.PS",
                                        "A.B.C.BS",
                                        "A.C.PS",
                                        "ghc",
                                        "ghci",
                                        "ghc-9.0",
                                        "GHC.Internal.Tuple.(,)"};
    for (size_t i = 0; i < HW_COUNT(PATTERNS); i++)
        for (size_t j = 0; j < HW_COUNT(TEXTS); j++)
            assert_int_equal(hw_fits_known(PATTERNS[i], TEXTS[j]),
                             !fnmatch(PATTERNS[i], TEXTS[j], FNM_EXTMATCH));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(choices_fit_as_in_fnmatch)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
