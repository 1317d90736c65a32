/*
 * Starting a decoder in the middle of a stream. It begins a little early, at a sync point, and what it makes
 * on the way is thrown away.
 */
#pragma once

#include "flow/source.h"

enum {
    BATCH_STEPS = 4096, /* how many steps are asked of a decoder at a time */
};

/* The sync point from which DECODER's stream has at least DISTANCE bytes up to OFFSET; or 0. */
uint64_t probe_start(const struct decoding *decoding, const void *decoder, uint64_t offset,
                     uint64_t distance);

/* Decodes up to END on THREAD, and leaves SCRATCH empty. True if the decoder has followed some flow. */
bool probe_warm_up(const struct decoding *decoding, void *decoder, uint64_t end, unsigned thread,
                   struct flow_batch *scratch);

/*
 * A decoder that stands at OFFSET, a sync point, as one would that had decoded all before it; or NULL.
 * Decoders are started ever earlier, until one arrives in the state KNOWN. If that is empty, two that have
 * guessed differently must agree, which misleads only where the trace is damaged or the decoding `remembers`.
 */
void *probe_restore(const struct decoding *decoding, size_t stream, uint64_t offset, struct bytes known);
