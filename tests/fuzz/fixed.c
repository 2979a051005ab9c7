/* fuzzer RUNS FILE: tries the same inputs every time, with any compiler. FILE holds the one being tried.
 * fuzzer FILE: tries that one.
 *
 * A search that follows coverage is chaotic: one address that differs sends it another way. */
#include "fuzz.h"

enum { SECONDS_FOR_ONE = 120 };

static void run(const uint8_t *input, size_t size) {
    HW_SCOPED_MEMORY uint8_t *exact = malloc(size + !size);
    FUZZ_REQUIRE(exact);
    alarm(SECONDS_FOR_ONE);
    fuzz_run(memcpy(exact, input, size), size);
}

int main(int count, char **arguments) {
    static uint8_t input[FUZZ_MAX_BYTES];
    FUZZ_REQUIRE(count == 2 || count == 3);
    fuzz_begin();
    HW_SCOPED_FILE FILE *file = fopen(arguments[count - 1], count == 2 ? "re" : "we");
    FUZZ_REQUIRE(file);
    if (count == 2) {
        run(input, fread(input, 1, sizeof input, file));
        return 0;
    }
    for (uint64_t turn = 0, runs = strtoull(arguments[1], NULL, 10); turn < runs; turn++) {
        fuzz.random = turn << 32;
        size_t size = fuzz_mutate(input, 0);
        for (uint64_t more = fuzz.target->read_bytes ? fuzz_below(6) : 0; more; more--)
            size = fuzz_mutate(input, size);
        FUZZ_REQUIRE(pwrite(fileno(file), input, size, 0) == (ssize_t)size &&
                     !ftruncate(fileno(file), (off_t)size));
        run(input, size);
    }
    return 0;
}
