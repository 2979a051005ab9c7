/* What every unit test needs. */
#ifndef HW_TESTS_UNIT_H
#define HW_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

static inline void assert_succeeds(hw_error *error) {
    if (error)
        fail_msg("%s", error->message);
}

/* SplitMix64. */
static inline uint32_t random_below(uint64_t *seed, uint64_t limit) {
    uint64_t mixed = *seed += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return (uint32_t)((mixed ^ mixed >> 31) % limit);
}

#endif
