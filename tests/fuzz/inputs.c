/* Loads the seeds, and runs one input. */
#include "fuzz.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>

fuzz_state fuzz;

void fuzz_fail(const char *expectation) {
    fprintf(stderr, "expected: %s\n", expectation);
    abort();
}

void fuzz_seed_create(fuzz_seed *seed, const void *bytes, size_t size) {
    *seed = (fuzz_seed){.fd = memfd_create("seed", MFD_CLOEXEC), .size = size};
    FUZZ_REQUIRE(write(seed->fd, bytes, size) == (ssize_t)size);
    snprintf(seed->path, sizeof seed->path, "/proc/self/fd/%d", seed->fd);
}

void fuzz_seed_release(fuzz_seed *seed) { close(seed->fd); }

/* NULL if there is no such file. */
static uint8_t *map_file(const char *path, size_t *size) {
    HW_SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat file;
    if (fd < 0 || fstat(fd, &file) || !file.st_size)
        return NULL;
    *size = (size_t)file.st_size;
    uint8_t *bytes = mmap(NULL, *size, PROT_READ, MAP_PRIVATE, fd, 0);
    FUZZ_REQUIRE(bytes != MAP_FAILED);
    return bytes;
}

/* Learning takes seconds, so its result is kept beside the seed. */
static void load_aims(fuzz_seed *seed, const char *seed_path) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s.aims", seed_path);
    size_t size = 0;
    seed->sites.at = (fuzz_site *)map_file(path, &size);
    seed->sites.count = size / sizeof(fuzz_site);
    if (size)
        return;
    fuzz_learn_aims(seed);
    HW_SCOPED_FILE FILE *out = fopen(path, "we");
    if (out && seed->sites.count)
        fwrite(seed->sites.at, sizeof(fuzz_site), seed->sites.count, out);
}

void fuzz_begin(void) {
    fuzz_confine();
    const char *name = getenv("FUZZ_TARGET");
    fuzz.folder = getenv("FUZZ_SEEDS");
    FUZZ_REQUIRE(name && fuzz.folder && (fuzz.target = fuzz_target_named(name)));
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/%s/*.seed", fuzz.folder, name);
    glob_t found;
    FUZZ_REQUIRE(!glob(pattern, 0, NULL, &found));
    for (size_t i = 0; i < found.gl_pathc; i++) {
        fuzz_seed seed = {0};
        uint8_t *bytes = map_file(found.gl_pathv[i], &seed.size);
        FUZZ_REQUIRE(bytes);
        if (fuzz.target->read_seed)
            fuzz_seed_create(&seed, bytes, seed.size);
        seed.bytes = bytes;
        if (fuzz.target->read_seed)
            load_aims(&seed, found.gl_pathv[i]);
        FUZZ_REQUIRE(!HW_APPEND(&fuzz.seeds, seed));
    }
    globfree(&found);
}

static bool fits(const fuzz_seed *seed, fuzz_patch patch) {
    return patch.width <= sizeof patch.value && (uint64_t)patch.offset + patch.width <= seed->size;
}

static void put(const fuzz_seed *seed, const void *bytes, size_t size, size_t offset) {
    FUZZ_REQUIRE(pwrite(seed->fd, bytes, size, (off_t)offset) == (ssize_t)size);
}

static void run_patched(const fuzz_patches *patches, size_t count) {
    const fuzz_seed *seed = &fuzz.seeds.at[patches->seed % fuzz.seeds.count];
    size_t end = seed->size;
    for (const fuzz_patch *patch = patches->at; patch < patches->at + count; patch++) {
        if (fits(seed, *patch))
            put(seed, &patch->value, patch->width, patch->offset);
        if (!patch->width && fuzz.target->may_be_cut)
            end = hw_min(end, patch->offset);
    }
    FUZZ_REQUIRE(!ftruncate(seed->fd, (off_t)end));
    fuzz.target->read_seed(seed, patches->questions);
    put(seed, seed->bytes + end, seed->size - end, end);
    for (const fuzz_patch *patch = patches->at; patch < patches->at + count; patch++)
        if (fits(seed, *patch))
            put(seed, seed->bytes + patch->offset, patch->width, patch->offset);
}

void fuzz_run(const uint8_t *input, size_t size) {
    fuzz_patches patches;
    if (fuzz.target->read_bytes) {
        fuzz.target->read_bytes(input, size);
    } else if (size >= offsetof(fuzz_patches, at) && size <= sizeof patches) {
        memcpy(&patches, input, size);
        run_patched(&patches, (size - offsetof(fuzz_patches, at)) / sizeof(fuzz_patch));
    }
}
