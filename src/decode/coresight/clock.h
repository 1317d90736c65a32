/*
 * Gives times to elements. A timestamp comes after the instructions that it dates, and only now and then, so
 * times are estimates. They are the same estimates as perf's.
 */
#pragma once

#include "base/vec.h"
#include "decode/coresight/element.h"

/* A zeroed one has seen no timestamp. */
struct trace_clock {
    uint64_t now;
    uint64_t limit;           /* the latest timestamp, which estimates do not pass; 0 while waiting for one */
    uint64_t instructions;    /* not yet accounted for in `now` */
    VEC(struct element) held; /* waiting for a timestamp */
};

/* Sets the time of ELEMENT and returns true, or adds a copy to those that are held. */
bool clock_date(struct trace_clock *clock, struct element *element);

/* Takes in a timestamp. */
void clock_set(struct trace_clock *clock, uint64_t time);

/* Says that an unknown time has passed, so that elements must wait for the next timestamp. */
void clock_interrupt(struct trace_clock *clock);

/* True if the held elements should wait no longer. Their time is then `now`. */
bool clock_is_ready(const struct trace_clock *clock);
