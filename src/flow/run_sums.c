#include "flow/run_sums.h"

enum {
    STEPS_PER_LINE = 8, /* of the processor's cache */
};

static ALWAYS_INLINE uint32_t weight_of(step_t step)
{
    return atomic_load_explicit(&step_summary(step)->weight, memory_order_relaxed);
}

void run_sum(const struct run *run, uint32_t sums[static RUN_MOST_STEPS + 1])
{
    const step_t *steps = run->steps;
    const size_t count = run->count;
    uint32_t sum = sums[0] = 0;
    size_t done = 0;
    for (; done + STEPS_PER_LINE <= count; done += STEPS_PER_LINE) {
        run_fetch_ahead(steps + done);
#pragma GCC unroll 8
        for (size_t i = 0; i < STEPS_PER_LINE; i++)
            sums[done + i + 1] = sum += weight_of(steps[done + i]);
    }
    for (; done < count; done++)
        sums[done + 1] = sum += weight_of(steps[done]);
}
