/* The usual step of a trace's clock, and what that leaves of a duration. A step of 0 means that it stands. */
#pragma once

#include "answers/tally.h"
#include "base/text.h"
#include "flow/flow.h"

enum {
    CLOCK_STEPS_TAKEN = 1 << 16,
};

/* Between two runs the time has moved by the clock alone, and not because tracing had stopped. */
static inline void clock_watch(struct number_tally *steps, const struct flow_batch *batch,
                               const struct flow_item *item)
{
    if (steps->count < CLOCK_STEPS_TAKEN && item > batch->items.items && item->kind == FLOW_RUN &&
        item[-1].kind == FLOW_RUN && item->time > item[-1].time)
        tally_add(steps, item->time - item[-1].time);
}

/* Closes STEPS. */
uint64_t clock_usual_step(struct number_tally *steps);

/* False if TIME may be no more than where a TICK of the clock happened to fall. */
static inline bool clock_can_time(uint64_t tick, uint64_t time)
{
    return tick && time > tick + tick / 2;
}

/* TIME, or a bound such as "<333 ns" if the clock is too coarse for it. It is padded on the left to WIDTH. */
void say_time(struct text *out, uint64_t tick, uint64_t time, int width);
