#ifndef HW_BASE_CLOCK_H
#define HW_BASE_CLOCK_H

#include <time.h>

/* Seconds on a clock that never goes back. */
static inline double hw_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Beyond a few centuries, all lengths are alike. */
static inline struct timespec hw_timespec(double seconds) {
    seconds = seconds < 1e10 ? seconds : 1e10;
    time_t whole = (time_t)seconds;
    return (struct timespec){whole, (long)((seconds - (double)whole) * 1e9)};
}

static inline void hw_sleep(double seconds) {
    struct timespec length = hw_timespec(seconds);
    nanosleep(&length, NULL);
}

#endif
