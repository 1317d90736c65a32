/*
 * Gives out the flow of one stream of any source, and has other threads decode ahead.
 *
 * The stream is cut at the first sync point after each multiple of the chunk size. A thread starts a little
 * before a cut, and so reaches it in a state that is a guess. Its chunk is used only if the decoder before it
 * arrives in the very same state; otherwise that one decodes on. So the flow never depends on the number of
 * threads. Where no chunks can be had, the one decoder makes its next batch while the last is being used.
 */
#pragma once

#include "flow/source.h"

struct stream_reader;

/*
 * Starts at a cut up to OFFSET, as late as the checkpoints allow, or else at the start. With MAY_GUESS it
 * goes on to the last such cut, if probe_restore() can do without a known state. No item has a lower order
 * than one before.
 */
struct stream_reader *stream_reader_create(const struct decoding *decoding, size_t stream, uint64_t offset,
                                           bool may_guess);
void stream_reader_destroy(struct stream_reader *reader);

/* Puts the next items, perhaps none, in the empty BATCH. False if they are the last. */
bool stream_reader_fill(struct stream_reader *reader, struct flow_batch *batch);

/* How many bytes have been decoded. */
uint64_t stream_reader_offset(const struct stream_reader *reader);

/* In a seekable decoding no batch crosses a cut. This is the last cut before the latest batch, or 0. */
uint64_t stream_reader_cut(const struct stream_reader *reader);
