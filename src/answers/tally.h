/* How often each number has come, for exact percentiles in little memory. A zeroed tally is empty. */
#pragma once

#include "base/hashmap.h"
#include "base/vec.h"

struct tally_entry {
    uint64_t value, count;
};

struct number_tally {
    uint64_t count;
    VEC(uint64_t) small;   /* how often each of the lowest numbers has come */
    struct hashmap counts; /* the same for the others, and for those before they had a place there */
    VEC(struct tally_entry) entries; /* from the lowest up, once it is closed */
};

void tally_add_many(struct number_tally *tally, uint64_t value, uint64_t count);

static inline void tally_add(struct number_tally *tally, uint64_t value)
{
    if (UNLIKELY(value >= tally->small.count)) {
        tally_add_many(tally, value, 1);
        return;
    }
    tally->small.items[value]++;
    tally->count++;
}

/* Nothing can be added after this. */
void tally_close(struct number_tally *tally);
void tally_free(struct number_tally *tally);

/* The lowest number that PERCENT of a closed TALLY do not exceed; 0 if it is empty. */
uint64_t tally_percentile(const struct number_tally *tally, unsigned percent);
