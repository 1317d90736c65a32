/*
 * Deferred call chains (perf record --call-graph fp,defer). A sample has only its kernel frames and a cookie;
 * the user frames come in a record of their own when the thread leaves the kernel. The sample waits for that,
 * and is delivered after it, as in perf. In its own place an empty sample is delivered.
 */
#pragma once

#include "base/hashmap.h"
#include "base/text.h"
#include "perfdata/recording.h"

/* A zeroed one is empty. */
struct deferred_chains {
    struct hashmap threads;                /* by tid, the newest sample that waits */
    struct held_record *oldest, *newest;   /* of all that wait */
    size_t size;                           /* the memory that they take */
    struct held_record *ready, *ready_end; /* to be delivered before any other record is read */
    struct text chain;                     /* the user frames for those of them that are matched */
    struct text delivered;                 /* the bytes of the last one */
    bool ends_with_threads;                /* nothing is recorded of a thread after its exit */
    uint64_t merged, orphaned;             /* samples that got their frames, and that should have */
};

/* Sees each record, while none is ready. May put another in its place. */
void deferred_observe(struct deferred_chains *deferred, struct record *record);

/* Takes the next record that is ready. False if there is none. */
bool deferred_take(struct deferred_chains *deferred, struct record *record);

/* Gives up on the frames of the sample that has waited longest, which makes it ready. */
void deferred_give_up(struct deferred_chains *deferred);

void deferred_free(struct deferred_chains *deferred);
