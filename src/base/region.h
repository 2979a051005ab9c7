/* Large, zeroed allocations. They go to an unnamed file when memory is short, and stay out of our own
 * core dumps, since they hold the target's secrets. All zeros is no region. */
#ifndef HW_BASE_REGION_H
#define HW_BASE_REGION_H

#include "base/bytes.h"
#include "base/cleanup.h"
#include "base/work.h"

#define HW_HUGE_PAGE (2 * HW_MIB)

typedef struct hw_region {
    void *bytes;
    uint64_t size;
    hw_work *work;
    uint64_t charged; /* to the work's allowance */
    bool on_disk;
    int fd; /* if on disk */
} hw_region;

#define HW_SCOPED_REGION HW_SCOPED(hw_region_release)

/* A region that will be used throughout. It is resident on return, so the next request sees its cost. */
hw_error *hw_region_allocate(hw_work *work, uint64_t size, hw_region *region);

/* A region of which only about `expected` bytes will be touched. */
hw_error *hw_region_allocate_sparse(hw_work *work, uint64_t size, uint64_t expected, hw_region *region);

/* The same, but each part must be prepared before it is written to: a full disk would end us. */
hw_error *hw_region_reserve(hw_work *work, uint64_t size, uint64_t expected, hw_region *region);

/* Asks for huge pages in a part: they are four times as quick to fill. */
void hw_region_expect_dense(const hw_region *region, uint64_t offset, uint64_t size);

/* Gets a page-aligned part ready, so that writing to it later is quick and cannot fail. */
hw_error *hw_region_prepare(const hw_region *region, uint64_t offset, uint64_t size);

void hw_region_release(hw_region *region);

/* An unnamed file on a real disk, under $TMPDIR or /var/tmp. */
hw_error *hw_open_spool(int *fd);

#endif
