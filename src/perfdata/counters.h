/* Turns a sample that read counters (PERF_SAMPLE_READ) into one sample for each counter that moved. */
#pragma once

#include "perfdata/events.h"

/* A zeroed one has seen no sample. */
struct counter_values {
    struct hashmap shared;  /* by ID, the value that was last read */
    struct hashmap threads; /* by tid, such a map for inherited counters, of which each thread has its own */
    struct arena arena;

    struct record sample; /* the last one */
    struct reader left;   /* its counters that were not yet delivered */
    struct hashmap *last; /* one of the maps above, for them */
};

/* Sees each record. Makes a sample that read counters into that of the first, or into an empty one. */
void counters_split(struct counter_values *values, const struct event_table *events, struct record *record);

/* Makes RECORD the sample of the next counter that moved. False if there is none. */
bool counters_next(struct counter_values *values, const struct event_table *events, struct record *record);

void counters_free(struct counter_values *values);
