/* Time for pacing work. */
#pragma once

#include "base/util.h"

#include <time.h>

/* Monotonic, right to a few milliseconds, and cheap enough to ask for each sample. */
static inline uint64_t coarse_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * NSEC_PER_SEC + (uint64_t)now.tv_nsec;
}
