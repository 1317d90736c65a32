/* --call: one pass finds the instructions of a call, and a cursor then hides all others. */
#pragma once

#include "session/cursor.h"

/* The instructions of one thread from FIRST up to END, counted from the start of the trace. */
struct excerpt {
    uint64_t thread; /* its thread_key() */
    uint64_t first, end;
    uint64_t address; /* at which it begins */
    bool is_complete; /* as in struct traced_call */
};

/* Finds the call that the filter of QUERY names, numbered as by 'retread calls'. */
MUST_USE struct error *excerpt_find(const struct session *session, const struct query *query,
                                    struct excerpt *excerpt);

/* Set the first two fields, and zero the rest. */
struct excerpt_cutter {
    struct excerpt excerpt;
    bool shows_entry;    /* the branch that leads to the first instruction is wanted too */
    uint64_t done;       /* instructions of the thread */
    uint64_t last_event; /* the address of the last instruction, if an event will tell of its branch */
    struct cursor_entry rest;
    struct shared_batch *parts; /* of the run that was given out last, if an edge lies in it */
};

/* Sets ENTRY to the next part of `rest`, hidden as far as it lies outside. False if nothing is left. */
bool excerpt_cutter_next(struct excerpt_cutter *cutter, struct batch_store *store,
                         struct cursor_entry *entry);

/* True once nothing more can be shown. */
static inline bool excerpt_cutter_is_done(const struct excerpt_cutter *cutter)
{
    return cutter->done >= cutter->excerpt.end && !cutter->last_event;
}
