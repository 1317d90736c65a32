#include "decode/coresight/clock.h"

enum {
    INSTRUCTIONS_PER_NANOSECOND = 10, /* more than any CPU manages, so that estimates stay behind */
    MAX_HELD = 1023,
};

bool clock_date(struct trace_clock *clock, struct element *element)
{
    if (element->kind == ELEMENT_STOP)
        clock_interrupt(clock);
    else if (element->kind == ELEMENT_RANGE)
        clock->instructions += element->count;
    if (!clock->limit) {
        vec_push(&clock->held, *element);
        return false;
    }
    clock->now = MIN(clock->limit, clock->now + clock->instructions / INSTRUCTIONS_PER_NANOSECOND);
    clock->instructions %= INSTRUCTIONS_PER_NANOSECOND;
    element->time = clock->now;
    return true;
}

void clock_set(struct trace_clock *clock, uint64_t time)
{
    if (clock->limit) {
        clock->now = clock->limit;
    } else {
        uint64_t elapsed = clock->instructions / INSTRUCTIONS_PER_NANOSECOND;
        clock->now = MAX(clock->now, time - MIN(time, elapsed));
        clock->instructions = 0;
    }
    clock->limit = time;
}

void clock_interrupt(struct trace_clock *clock)
{
    clock->limit = 0;
    clock->instructions = 0;
}

bool clock_is_ready(const struct trace_clock *clock)
{
    return clock->limit || clock->held.count >= MAX_HELD;
}
