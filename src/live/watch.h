/* Keeps a profile up to date with a stream of samples that need never end, in bounded memory. */
#pragma once

#include "profile/count.h"

/* Set the first three fields, and zero the rest. */
struct watch {
    struct pipeline *pipeline; /* with one thread and no trace */
    const struct count_options *options;
    uint64_t delay; /* between refreshes, in nanoseconds */

    struct profile profile; /* its paths change only at a refresh */
    struct paths shown, fresh;
    struct sample_counter counter;
    uint64_t refreshed, refreshes; /* when, and how often */
    uint64_t fresh_samples, rate;  /* a second, before the last refresh */
    uint64_t lost, losses[2];      /* the greater, and the sums, of LOST and LOST_SAMPLES records */
    uint64_t changes;              /* of threads and maps, since the machine last forgot */
    uint64_t lots;
    bool has_ended;
    struct error *error; /* why it has */
};

void watch_start(struct watch *watch);

/* Returns why the stream ended early, or NULL. */
MUST_USE struct error *watch_finish(struct watch *watch);

/*
 * Counts what comes within a tenth of a second, or until the descriptor KEYBOARD, which may be -1, has
 * something. True if it was time for a refresh.
 */
bool watch_update(struct watch *watch, int keyboard);

/* Old samples fade, and the new ones show. */
void watch_refresh(struct watch *watch);

/* Drops all samples. */
void watch_clear(struct watch *watch);
