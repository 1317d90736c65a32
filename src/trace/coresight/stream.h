/* Decodes the pieces of one buffer, which may hold the trace of several CPUs, a batch at a time. */
#pragma once

#include "trace/coresight/pieces.h"
#include "trace/coresight/session.h"

struct stream;

/* All arguments outlive the stream. */
struct stream *stream_create(struct session *session, const struct piece_queue *queue);
void stream_destroy(struct stream *stream);

/* Puts the next items in the empty BATCH, and adds the bytes used to *DECODED. False if there are none. */
bool stream_fill(struct stream *stream, struct flow_batch *batch, uint64_t *decoded);

/* Appends perf script -D's listing of the packets in PIECE. */
void piece_dump(const struct coresight_config *config, const struct piece *piece, struct text *out);
