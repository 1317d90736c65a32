/* How often each number has come, for exact percentiles in little memory. A zeroed tally is empty. */
#pragma once

#include "base/hashmap.h"
#include "base/vec.h"

struct tally_entry {
    uint64_t value, count;
};

struct number_tally {
    uint64_t count;
    struct hashmap counts;
    struct tally_entry latest;       /* not yet in those */
    VEC(struct tally_entry) entries; /* from the lowest up, once it is closed */
};

void tally_flush(struct number_tally *tally);

static inline void tally_add(struct number_tally *tally, uint64_t value)
{
    if (value != tally->latest.value)
        tally_flush(tally);
    tally->latest.value = value;
    tally->latest.count++;
    tally->count++;
}

/* Nothing can be added after this. */
void tally_close(struct number_tally *tally);
void tally_free(struct number_tally *tally);

/* The lowest number that PERCENT of a closed TALLY do not exceed; 0 if it is empty. */
uint64_t tally_percentile(const struct number_tally *tally, unsigned percent);
