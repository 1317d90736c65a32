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
    uint64_t lost;
    uint64_t changes; /* of threads and maps, since the machine last forgot */
    uint64_t lots;
    bool is_behind; /* the last update has left records unread */
    bool has_ended;
    struct error *error; /* why it has */
};

void watch_start(struct watch *watch);

/* Returns why the stream ended early, or NULL. */
MUST_USE struct error *watch_finish(struct watch *watch);

/* Counts what has come, without waiting for more. True after a refresh: old samples have faded, and new ones
 * show. */
bool watch_update(struct watch *watch);

/* Drops all samples. */
void watch_clear(struct watch *watch);
