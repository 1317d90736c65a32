/* Gives the traced threads their turns, one at a time, and lets the others run. Only for x86-64 hosts. */
#pragma once

#include "capture/family.h"

/* Zero all but `family` to begin. */
struct tracer {
    struct tracee_family *family;
    size_t turn;                      /* the index of the tracee whose turn it is */
    uint64_t turn_left;               /* instructions */
    const struct tracee_memory *held; /* none of its threads may run freely */
    uint64_t free_until;              /* the time until which it is the turn of those that do */
    bool may_sleep;                   /* the step that is awaited may wait for another thread */
    unsigned idle_ticks;              /* in a row, without a report */
};

/* Traces for a moment, or until a signal handler has run. Returns false when there is no more to do. */
bool tracer_advance(struct tracer *tracer);
