/* Input names files, as a core does its libraries, and SQL might. None outside the seeds is ever opened. */
#include "fuzz.h"

#include "image/extents.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>

static bool starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

/* Refusing temporary files too keeps the library to its allowance of memory. */
FUZZ_WRAP(int, open, const char *path, int flags, ...) {
    bool is_ours = starts_with(path, fuzz.folder) || starts_with(path, "/proc/self/fd/") ||
                   !strcmp(path, "/proc/meminfo");
    if (is_ours && !strstr(path, "..") && (flags & O_ACCMODE) == O_RDONLY)
        return __real_open(path, flags);
    if (!strcmp(path, "/dev/null"))
        return __real_open(path, flags & ~O_CREAT);
    errno = ENOENT;
    return -1;
}

/* A damaged unwind table makes libdw ask for gigabytes, which cannot be prevented. That is refused, so that
 * the search goes on, but an array of ours that grows so far is a failure. */
enum { MOST_BYTES = 600 << 20 };
const char *__asan_default_options(void);
const char *__asan_default_options(void) { return "max_allocation_size_mb=600:allocator_may_return_null=1"; }

FUZZ_WRAP(void *, realloc, void *memory, size_t size) {
    FUZZ_REQUIRE(size < MOST_BYTES);
    return __real_realloc(memory, size);
}

static int refuse_file(const char *path, int flags, int mode) {
    (void)flags, (void)mode;
    FUZZ_REQUIRE(strstr(path, "/etilqs_") || !strcmp(path, "/dev/urandom")); /* SQLite's own */
    errno = EACCES;
    return -1;
}

void fuzz_confine(void) {
    unsetenv("DEBUGINFOD_URLS");
    sqlite3_vfs *files = sqlite3_vfs_find(NULL);
    FUZZ_REQUIRE(files->xSetSystemCall(files, "open", (sqlite3_syscall_ptr)refuse_file) == SQLITE_OK);
}

/* Whoever crafts a snapshot gets its checksum right. When one is read, that follows the bytes that it sums.
 */
FUZZ_WRAP(hw_error *, hw_extents_checksum, const hw_extents *extents, unsigned jobs, uint64_t *checksum) {
    (void)jobs;
    *checksum = extents->count == 1 ? hw_load64(extents->at->bytes + extents->at->size) : 0;
    return NULL;
}
