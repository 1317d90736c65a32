/*
 * One CPU's or thread's trace, decoded on several threads.
 *
 * Chunks ahead of the decoder are given to the pool. Each starts cold at a PSB, decodes up to the next one to
 * learn the time, the thread and the mode, and keeps its items from there. When the decoder gets to that PSB
 * it takes the chunk only if its own state is the one that the chunk had guessed, so the items never depend
 * on the number of threads.
 */
#pragma once

#include "decode/pt/decoder.h"

struct pt_stream;

/* LOOKUPS has an entry for each thread of the pool. FAILED_READS is shared by all streams. */
struct pt_stream *pt_stream_create(const struct pt_trace *trace, const struct aux_queue *queue,
                                   struct pt_lookup *lookups, atomic_uchar *failed_reads);
void pt_stream_destroy(struct pt_stream *stream);

/* Puts the next items, perhaps none, in the empty BATCH. False at the end. */
bool pt_stream_fill(struct pt_stream *stream, struct flow_batch *batch);

uint64_t pt_stream_offset(const struct pt_stream *stream);
