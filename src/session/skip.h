/*
 * --itrace=s: leaves out the first samples. As in perf, Intel PT's samples of the frequency do not count, and
 * the latest of each CPU is shown just before the skipping ends, since it still holds.
 */
#pragma once

#include "base/vec.h"
#include "perfdata/sample.h"

struct held_frequency {
    const struct event *event;
    int64_t stream;
    uint8_t raw[12];
};

/* Set `left`, and zero the rest. */
struct skip {
    uint64_t left;
    VEC(struct held_frequency) held;
    struct held_frequency released;
};

/* False once every sample is simply shown. */
static inline bool skip_is_active(const struct skip *skip)
{
    return skip->left || skip->held.count;
}

/* True if FREQUENCY, which is valid until the next call, is to be shown at the place of NEXT. */
bool skip_release(struct skip *skip, const struct sample *next, struct sample *frequency);

/* Counts SAMPLE, and says if it is left out. */
bool skip_drops(struct skip *skip, const struct sample *sample);

void skip_free(struct skip *skip);
