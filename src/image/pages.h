/* Which of a running process's pages are in memory. */
#ifndef HW_IMAGE_PAGES_H
#define HW_IMAGE_PAGES_H

#include "image/process.h"

/* 0 if the process is gone. */
uint64_t hw_resident_size(int pid);

/* Appends the pages that are the process's own, not a file's: in a file's mapping, those written to. */
hw_error *hw_process_private_pages(const hw_process *process, hw_range within, hw_ranges *pages);

/* Adds to the image's mappings how much of each is resident now. A process that has gone leaves none. */
hw_error *hw_process_residency(const hw_process *process, hw_image *image);

#endif
