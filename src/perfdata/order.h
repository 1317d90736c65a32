/*
 * Puts records in order of time, round by round, as perf does. Records arrive in long sorted runs, one for
 * each read of a CPU's buffer, so the queue holds runs and merges them; of a mapped file it copies nothing.
 */
#pragma once

#include "perfdata/events.h"
#include "perfdata/input.h"

/* Records that lie one after another, in order of time. */
struct record_run {
    uint64_t time;     /* of the first */
    uint64_t sequence; /* runs that came earlier win a tie */
    const uint8_t *next, *end;
    const struct event *event; /* of the first */
    uint64_t offset;           /* likewise */
    struct input *input;
    struct copy_chunk *chunk; /* that holds the bytes; NULL if the input does */
    bool packed;              /* they came out of one compressed record, and share its offset */
};

/* A zeroed one is empty. */
struct order {
    VEC(struct record_run) heap;
    struct record_run open; /* the run that is growing, if it has `next` */
    uint64_t open_time;     /* of its last record */
    uint64_t open_offset;   /* that a record must have to join it */
    uint64_t sequence;
    uint64_t newest;     /* the latest time in the queue */
    uint64_t round_time; /* `newest` when the last round ended */
    uint64_t release;    /* records up to this time may leave; 0 if none may */
    uint64_t left_time;  /* of the last record that left */
    uint64_t late;       /* records that arrived after later ones had left */

    struct copy_chunk *filling; /* where copies go */
    struct copy_chunk *spent;   /* holds the last record that left, and no other of its run */
    size_t chunk_bytes;         /* of all chunks in memory */
};

/* Adds RECORD, which has a time and an event and was read from INPUT. */
MUST_USE struct error *order_add(struct order *order, const struct record *record, struct input *input,
                                 bool packed);

/* Releases the records that no later round can precede. */
void order_end_round(struct order *order);
void order_release_all(struct order *order);

/* Takes the earliest record that is released. Returns false if there is none. */
bool order_take(struct order *order, struct event_table *events, struct record *record);

/* Empties ORDER and leaves it zeroed. */
void order_free(struct order *order);
