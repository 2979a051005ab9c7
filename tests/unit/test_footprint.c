/* The assembler encodes the stores that running Haskell code is searched for. */
#include "runtime/ghc/footprint.h"

#include "support/unit.h"

#ifdef __x86_64__

#define FOOTPRINT_OF(footprint, instructions)                                                                \
    do {                                                                                                     \
        const uint8_t *start, *end;                                                                          \
        __asm__("jmp 2f; 1: " instructions "; 2: "                                                           \
                "lea 1b(%%rip), %0; lea 2b(%%rip), %1"                                                       \
                : "=r"(start), "=r"(end));                                                                   \
        hw_ghc_note_stores(start, end, footprint);                                                           \
    } while (0)

static void test_near_and_far_stores(void **state) {
    (void)state;
    ghc_footprint found = {0};
    FOOTPRINT_OF(&found, "mov %%rax, -8(%%rbp); mov %%r14, -120(%%r12); mov %%rsi, 64(%%rsp)");
    assert_memory_equal(&found, (&(ghc_footprint){8, 120, 72}), sizeof found);
    FOOTPRINT_OF(&found, "mov %%r9, -400(%%rbp); mov %%rbx, -2048(%%r12); mov %%r8, 928(%%rsp)");
    assert_memory_equal(&found, (&(ghc_footprint){400, 2048, 936}), sizeof found);
}

static void test_other_accesses_do_not_count(void **state) {
    (void)state;
    ghc_footprint found = {0};
    FOOTPRINT_OF(&found, "mov -400(%%rbp), %%rax; mov %%rax, 16(%%rbp); mov %%rax, -400(%%r13);"
                         "mov %%rax, -400(%%r12,%%rbx); mov %%eax, -400(%%rbp); mov %%rax, -400(%%rsp)");
    assert_memory_equal(&found, &(ghc_footprint){0}, sizeof found);
}

#endif

int main(void) {
    const struct CMUnitTest tests[] = {
#ifdef __x86_64__
        cmocka_unit_test(test_near_and_far_stores),
        cmocka_unit_test(test_other_accesses_do_not_count),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
