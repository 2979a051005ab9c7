#include "base/region.h"

#include "base/headroom.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

/* Below this, a region is not worth a file, a look at free memory or a huge page. */
#define SMALL_REGION HW_MIB
#define PREPARE_STEP (4 * HW_HUGE_PAGE)

/* NFS has no unnamed files, nor has a container's overlay before Linux 6.10. */
static int open_unnamed(const char *directory) {
    int fd = open(directory, O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return fd;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/heapwright-XXXXXX", directory);
    fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

hw_error *hw_open_spool(int *fd) {
    const char *directory = secure_getenv("TMPDIR");
    if (!directory || !*directory)
        directory = "/var/tmp";
    struct statfs disk;
    if (!statfs(directory, &disk) && (disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC))
        return hw_fail(
            HW_ERROR_RESOURCES,
            "not enough free memory, and %s is in memory too (tmpfs); set TMPDIR to a folder on a real disk",
            directory);
    *fd = open_unnamed(directory);
    if (*fd < 0)
        return hw_fail(
            HW_ERROR_RESOURCES,
            "not enough free memory, and no temporary file can be made in %s (%m); set TMPDIR to a "
            "folder on a real disk",
            directory);
    return NULL;
}

static hw_error *spool_is_full(void) {
    return hw_fail(HW_ERROR_RESOURCES, "not enough free memory, and the temporary file cannot grow (%m); set "
                                       "TMPDIR to a folder with more room");
}

static bool fits_in_memory(const hw_work *work, uint64_t bytes) {
    if (bytes < SMALL_REGION)
        return true;
    return (!work->max_memory || work->memory_taken + bytes <= work->max_memory) && hw_headroom_allows(bytes);
}

static hw_error *map_spool(hw_region *region) {
    HW_TRY(hw_open_spool(&region->fd));
    region->on_disk = true;
    if (ftruncate(region->fd, (off_t)region->size))
        return spool_is_full();
    void *bytes = mmap(NULL, region->size, PROT_READ | PROT_WRITE, MAP_SHARED, region->fd, 0);
    if (bytes == MAP_FAILED)
        return HW_NO_MEMORY;
    region->bytes = bytes;
    return NULL;
}

static hw_error *map_memory(hw_region *region, uint64_t expected) {
    char *bytes = mmap(NULL, region->size + HW_HUGE_PAGE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return HW_NO_MEMORY;
    uint64_t lead = -(uintptr_t)bytes % HW_HUGE_PAGE;
    if (lead)
        munmap(bytes, lead);
    munmap(bytes + lead + region->size, HW_HUGE_PAGE - lead);
    region->bytes = bytes + lead;
    /* Huge pages would make all of a sparse region resident. */
    madvise(region->bytes, region->size, MADV_NOHUGEPAGE);
    region->charged = expected;
    region->work->memory_taken += expected;
    return NULL;
}

hw_error *hw_region_reserve(hw_work *work, uint64_t size, uint64_t expected, hw_region *region) {
    *region = (hw_region){.size = hw_round_up(size + !size, size < SMALL_REGION ? HW_PAGE : HW_HUGE_PAGE),
                          .work = work};
    hw_error *error = fits_in_memory(work, expected) ? map_memory(region, expected) : map_spool(region);
    if (error)
        hw_region_release(region);
    else
        madvise(region->bytes, region->size, MADV_DONTDUMP);
    return error;
}

void hw_region_expect_dense(const hw_region *region, uint64_t offset, uint64_t size) {
    if (!region->on_disk)
        madvise((char *)region->bytes + offset, size, MADV_HUGEPAGE);
}

static void touch(char *bytes, uint64_t size) {
    if (!madvise(bytes, size, MADV_POPULATE_WRITE))
        return;
    /* Linux before 5.14. */
    for (uint64_t at = 0; at < size; at += HW_PAGE)
        __atomic_fetch_or(bytes + at, 0, __ATOMIC_RELAXED);
}

hw_error *hw_region_prepare(const hw_region *region, uint64_t offset, uint64_t size) {
    /* Where fallocate is lacking this writes zeros, but only within the range, which is not yet in use. */
    if (region->on_disk)
        return size && (errno = posix_fallocate(region->fd, (off_t)offset, (off_t)size)) ? spool_is_full()
                                                                                         : NULL;
    touch((char *)region->bytes + offset, size);
    return NULL;
}

static hw_error *prepare_step(void *context, size_t index, unsigned worker) {
    (void)worker;
    const hw_region *region = context;
    uint64_t offset = index * PREPARE_STEP;
    return hw_region_prepare(region, offset, hw_min(PREPARE_STEP, region->size - offset));
}

hw_error *hw_region_allocate(hw_work *work, uint64_t size, hw_region *region) {
    HW_TRY(hw_region_reserve(work, size, size, region));
    hw_region_expect_dense(region, 0, region->size);
    hw_error *error = hw_parallel(work->jobs, (region->size - 1) / PREPARE_STEP + 1, prepare_step, region);
    if (error)
        hw_region_release(region);
    return error;
}

hw_error *hw_region_allocate_sparse(hw_work *work, uint64_t size, uint64_t expected, hw_region *region) {
    HW_TRY(hw_region_reserve(work, size, expected, region));
    hw_error *error = region->on_disk ? hw_region_prepare(region, 0, region->size) : NULL;
    if (error)
        hw_region_release(region);
    return error;
}

void hw_region_release(hw_region *region) {
    if (region->bytes)
        munmap(region->bytes, region->size);
    if (region->on_disk)
        close(region->fd);
    if (region->work)
        region->work->memory_taken -= region->charged;
    *region = (hw_region){0};
}
