/* Time for pacing work. */
#pragma once

#include "base/util.h"

#include <time.h>

enum {
    NSEC_PER_MS = 1000 * 1000,
};

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NSEC_PER_SEC + (uint64_t)now.tv_nsec;
}

/* Monotonic, right to a few milliseconds, and cheap enough to ask for each sample. */
static inline uint64_t coarse_time_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC_COARSE);
}
