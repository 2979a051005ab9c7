/* Threads asleep in the kernel.
 *
 * Most system calls are restarted after a ptrace stop as if nothing had happened. Some are not:
 * epoll_wait returns EINTR and a blocking write returns short. A thread in one of those is fragile. */
#ifndef HW_IMAGE_SLEEPER_H
#define HW_IMAGE_SLEEPER_H

#include "image/cpu.h"

typedef struct hw_sleeper {
    hw_os_thread thread;
    uint64_t switches; /* off a CPU, so far */
} hw_sleeper;

/* True, filling `sleeper`, if the thread sleeps in a call that would notice a stop. */
bool hw_is_fragile(int pid, int thread, hw_sleeper *sleeper);

/* True, filling `asleep`, if the thread sleeps where not even a stop wakes it, as on a hung file system. */
bool hw_is_uninterruptible(int pid, int thread, hw_os_thread *asleep);

bool hw_is_still_asleep(int pid, const hw_sleeper *sleeper);

#endif
