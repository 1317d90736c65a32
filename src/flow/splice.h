/* Puts events between the steps of a batch that is already decoded, and cuts its runs for them. */
#pragma once

#include "flow/flow.h"

/* A zeroed one is ready for splice_begin(), and can be used again after splice_end(). */
struct splice {
    struct flow_batch *batch;
    size_t next;     /* the first of the batch's items that has not been passed */
    flow_items done; /* those before it, with the new ones */
};

void splice_begin(struct splice *splice, struct flow_batch *batch);

/*
 * Passes the items before ITEM and the runs before STEP, up to the run that holds STEP. If there is one, what
 * is left of it starts there. Neither argument may be less than it was the last time.
 */
void splice_move(struct splice *splice, size_t item, size_t step);

/* Adds ITEM there, with a copy of EVENT. */
void splice_add(struct splice *splice, struct flow_item item, const struct flow_event *event);

/* Gives the batch its new items. */
void splice_end(struct splice *splice);

void splice_free(struct splice *splice);
