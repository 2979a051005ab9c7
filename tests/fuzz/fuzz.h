/* Feeds damaged input to our readers. docs/fuzzing.md says how to run it.
 *
 * A target's input is either bytes, which start as one of its seeds, or a list of patches to a seed. Patches
 * keep a 10 MB image sound but for a few words, so that each run gets past the first checks. */
#ifndef HW_FUZZ_H
#define HW_FUZZ_H

#include "base/array.h"
#include "base/bytes.h"
#include "heapwright.h"

enum { FUZZ_MAX_PATCHES = 24, FUZZ_MAX_BYTES = 1 << 15, FUZZ_AIMS = 30 };

/* One place in our code, and some of the seed's offsets that it read. */
typedef struct fuzz_site {
    uint32_t question; /* during which it first did */
    uint32_t count, offsets[FUZZ_AIMS];
} fuzz_site;

/* A copy in memory, which `path` names. */
typedef struct fuzz_seed {
    int fd;
    char path[32];
    uint8_t *bytes;
    size_t size;
    HW_ARRAY(fuzz_site) sites;
} fuzz_seed;

typedef struct fuzz_patch {
    uint32_t offset;
    uint32_t width; /* bytes; 0 cuts the file there */
    uint64_t value;
} fuzz_patch;

typedef struct fuzz_patches {
    uint32_t seed;
    uint32_t questions; /* a bit for each, and one more to count garbage too */
    fuzz_patch at[FUZZ_MAX_PATCHES];
} fuzz_patches;

/* Has one of the two functions. */
typedef struct fuzz_target {
    const char *name;
    void (*read_bytes)(const uint8_t *bytes, size_t size);
    void (*read_seed)(const fuzz_seed *seed, uint32_t questions);
    bool may_be_cut;
} fuzz_target;

/* The environment names the target and the folder of seeds. */
typedef struct fuzz_state {
    const fuzz_target *target;
    const char *folder;
    HW_ARRAY(fuzz_seed) seeds;
    uint32_t question;
    uint64_t random;
} fuzz_state;
extern fuzz_state fuzz;

#define FUZZ_REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition))
_Noreturn void fuzz_fail(const char *expectation);

/* inputs.c */
void fuzz_begin(void);
void fuzz_run(const uint8_t *input, size_t size);
void fuzz_seed_create(fuzz_seed *seed, const void *bytes, size_t size);
void fuzz_seed_release(fuzz_seed *seed);

/* mutate.c. `input` has room for FUZZ_MAX_BYTES; an empty one starts afresh. Gives the new size. */
size_t fuzz_mutate(uint8_t *input, size_t size);
uint64_t fuzz_below(uint64_t bound);

/* aims.c: lists the sites, by watching the target read the sound seed. */
void fuzz_learn_aims(fuzz_seed *seed);

/* confine.c */
void fuzz_confine(void);

/* questions.c */
enum { FUZZ_QUESTIONS = 12 };
bool fuzz_succeeds(hw_error *error);
hw_target *fuzz_open(const char *path, hw_options options);
hw_target *fuzz_open_sound(const char *name);
void fuzz_ask(const char *path, hw_options options, uint32_t questions);
void fuzz_ask_about(hw_target *target, const char *what, uint32_t question);

/* Has `print` write to `output` as text and as JSON, and checks both. */
#define FUZZ_PRINT(print)                                                                                    \
    for (int is_json = 0; is_json < 2; is_json++) {                                                          \
        const hw_output *output = fuzz_begin_output(is_json);                                                \
        fuzz_end_output(print);                                                                              \
    }
const hw_output *fuzz_begin_output(bool json);
void fuzz_end_output(hw_error *error);
void fuzz_check_json(const char *text, size_t size);

/* targets.c, stub.c, explorer.c */
const fuzz_target *fuzz_target_named(const char *name);
void fuzz_read_replies(const fuzz_seed *seed, uint32_t questions);
void fuzz_read_request(const uint8_t *bytes, size_t size);

/* The linker sends the library's calls of `name` to the definition that follows. */
#define FUZZ_WRAP(result, name, ...)                                                                         \
    result __real_##name(__VA_ARGS__);                                                                       \
    result __wrap_##name(__VA_ARGS__);                                                                       \
    result __wrap_##name(__VA_ARGS__)

#endif
