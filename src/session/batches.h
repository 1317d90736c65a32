/* Batches that a cursor and its user hold at the same time. Only the cursor's thread counts users. */
#pragma once

#include "flow/flow.h"

struct shared_batch {
    struct flow_batch flow;
    unsigned users;
    struct batch_store *store;
    struct shared_batch *next_free;
};

/* A zeroed one is empty. */
struct batch_store {
    struct shared_batch *free;
};

/* An empty batch with one user. */
struct shared_batch *batch_take(struct batch_store *store);

/* BATCH may be NULL. */
void batch_release(struct shared_batch *batch);

/* All batches must have been released. */
void batch_store_free(struct batch_store *store);
