/*
 * The fast path only marks where it has passed a CYC packet. The times are worked out afterwards, for many
 * marks at once and only where they can show.
 */
#pragma once

#include "decode/pt/fast_timing.h"

enum {
    PT_MOST_MARKS = 255,
};

struct pt_mark {
    step_t *step;          /* the first after the packet that needs a packet itself */
    uint64_t instructions; /* before the packet */
    uint64_t cycles;       /* the clock's, after it */
};

struct pt_marks {
    struct pt_mark *next;
    uint64_t cycles;
    uint64_t limit; /* while the cycles stay below it, nothing but the time changes */
    double rate;
    struct pt_mark all[PT_MOST_MARKS + 1];
};

/* The flow must not be behind. */
void pt_marks_begin(struct pt_marks *marks, const struct pt_pace *pace);

/* Does for the steps before END, of which some are marked, what pt_pace_step() would have done. */
void pt_marks_settle(struct pt_marks *marks, struct pt_pace *pace, step_t *end);
