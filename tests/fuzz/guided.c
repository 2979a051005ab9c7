/* libFuzzer's entry points. */
#include "fuzz.h"

int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *input, size_t size, size_t room, unsigned random);
size_t LLVMFuzzerMutate(uint8_t *input, size_t size, size_t room);

int LLVMFuzzerInitialize(const int *count, char ***arguments) {
    (void)count, (void)arguments;
    fuzz_begin();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    fuzz_run(input, size);
    return 0;
}

/* libFuzzer's own mutations know what the code compared its input with. */
size_t LLVMFuzzerCustomMutator(uint8_t *input, size_t size, size_t room, unsigned random) {
    static uint8_t copy[FUZZ_MAX_BYTES];
    fuzz.random = random;
    if (fuzz.target->read_bytes && fuzz_below(2))
        return LLVMFuzzerMutate(input, size, room);
    size = fuzz_below(16) ? hw_min(size, sizeof copy) : 0;
    memcpy(copy, input, size);
    size = hw_min(fuzz_mutate(copy, size), room);
    memcpy(input, copy, size);
    return size;
}
