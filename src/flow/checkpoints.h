/*
 * The states that decoders have had at the cuts of a trace, as far as any has got. Decodings that make the
 * same items can share them. Thread-safe.
 */
#pragma once

#include "base/util.h"

struct checkpoint {
    uint64_t offset;    /* of the cut; 0 is the start of the stream, which needs no state */
    uint64_t order;     /* the greatest of the items before it */
    struct bytes state; /* lasts as long as the checkpoints; empty if it has to be guessed */
};

struct checkpoints;

struct checkpoints *checkpoints_create(size_t stream_count);
void checkpoints_destroy(struct checkpoints *checkpoints);

/* Keeps a copy of CHECKPOINT, if it lies beyond all others of STREAM. */
void checkpoints_add(struct checkpoints *checkpoints, size_t stream, struct checkpoint checkpoint);

/* The last of STREAM that lies by OFFSET, and before which all items have an order below ORDER. */
struct checkpoint checkpoints_find(struct checkpoints *checkpoints, size_t stream, uint64_t offset,
                                   uint64_t order);
