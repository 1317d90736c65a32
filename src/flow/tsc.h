/* Converts between the x86 time stamp counter and a recording's nanoseconds, as perf_event.h describes. */
#pragma once

#include "base/util.h"

struct tsc_scale {
    uint64_t zero;
    uint32_t multiplier; /* never 0 */
    uint8_t shift;       /* below 64 */
};

static inline struct tsc_scale tsc_scale_make(uint64_t shift, uint64_t multiplier, uint64_t zero)
{
    return (struct tsc_scale){zero, MAX((uint32_t)multiplier, 1), (uint8_t)(shift & 63)};
}

static inline uint64_t tsc_ticks_in(const struct tsc_scale *scale, uint64_t nanoseconds)
{
    return (nanoseconds / scale->multiplier << scale->shift) +
           (nanoseconds % scale->multiplier << scale->shift) / scale->multiplier;
}

static inline uint64_t tsc_from_time(const struct tsc_scale *scale, uint64_t time)
{
    return tsc_ticks_in(scale, time - scale->zero);
}

static inline uint64_t tsc_to_time(const struct tsc_scale *scale, uint64_t ticks)
{
    uint64_t fraction = ticks & ((UINT64_C(1) << scale->shift) - 1);
    return scale->zero + (ticks >> scale->shift) * scale->multiplier +
           (fraction * scale->multiplier >> scale->shift);
}
