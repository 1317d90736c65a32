/* A value that changes at known times: which records had been applied, or which thread a CPU ran. */
#pragma once

#include "base/vec.h"

struct timeline_entry {
    uint64_t time, value;
};

/* A zeroed one is empty. */
struct timeline {
    VEC(struct timeline_entry) entries;
};

/* From TIME on, the value is VALUE. A change never precedes those added before it. */
void timeline_add(struct timeline *timeline, uint64_t time, uint64_t value);

/* How many changes have happened by TIME, which is included. */
size_t timeline_position(const struct timeline *timeline, uint64_t time);

/* The value at TIME, or INITIAL before the first change. Lowers *UNTIL to the time of the next change. */
uint64_t timeline_value(const struct timeline *timeline, uint64_t time, uint64_t initial, uint64_t *until);

void timeline_free(struct timeline *timeline);
