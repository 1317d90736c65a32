/* Decodes the fragments of one buffer, which may hold the trace of several CPUs, a batch at a time. */
#pragma once

#include "decode/coresight/builder.h"
#include "decode/coresight/fragments.h"

struct stream;

/* All arguments outlive the stream. */
struct stream *stream_create(struct cs_trace *trace, const struct fragment_queue *queue);
void stream_destroy(struct stream *stream);

/* How many bytes of its fragments have been decoded. */
uint64_t stream_position(const struct stream *stream);

/* Decodes until the position is END or a little more, or until the batch holds about LIMIT steps. */
void stream_decode(struct stream *stream, struct workspace work, uint64_t end, size_t limit);

/* Adds what was held back, once all has been decoded. */
void stream_finish(struct stream *stream, struct workspace work);

/* False if it has met no trace yet, or some that OpenCSD follows, whose state cannot be seen. */
bool stream_is_describable(const struct stream *stream);

/* Two streams with the same description decode the rest alike. False if there is no such description now. */
bool stream_describe(const struct stream *stream, struct text *out);

/*
 * Moves STREAM to POSITION, which is ahead of FROM and inside the trace, and guesses that all but the path is
 * as it is in FROM, which must be describable. STREAM may then decode on any thread. WORK gets only rubbish.
 */
void stream_guess(struct stream *stream, const struct stream *from, uint64_t position, struct workspace work);

/* Takes STREAM back from other threads. False if it had to leave out some trace there. */
bool stream_confirm(struct stream *stream);

/* Appends perf script -D's listing of the packets in FRAGMENT. */
void fragment_dump(const struct coresight_config *config, const struct aux_fragment *fragment,
                   struct text *out);
