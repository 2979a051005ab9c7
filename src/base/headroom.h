/* How much more memory this process can take without pushing the machine, or a cgroup that it may share
 * with the target, towards the out-of-memory killer. */
#ifndef HW_BASE_HEADROOM_H
#define HW_BASE_HEADROOM_H

#include <stdbool.h>
#include <stdint.h>

uint64_t hw_headroom(void);

/* The least memory limit of a process's cgroup and its ancestors; 0 if there is none. */
uint64_t hw_cgroup_limit(int pid);

/* Small requests pass without a look. */
bool hw_headroom_allows(uint64_t bytes);

#endif
