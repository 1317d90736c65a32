/*
 * Gives out the flow of one buffer, and has other threads decode ahead.
 *
 * Each of those starts a little before its chunk of the trace, finds a synchronisation point there, and so
 * reaches the chunk in a state that is a guess. Its work is used only if the stream before it arrives in the
 * very same state; otherwise that one decodes on. So the flow never depends on the number of threads.
 */
#pragma once

#include "decode/coresight/fragments.h"
#include "decode/coresight/trace.h"

struct flow_reader;

/* All arguments outlive the reader. */
struct flow_reader *flow_reader_create(struct cs_trace *trace, const struct fragment_queue *queue);
void flow_reader_destroy(struct flow_reader *reader);

/* Puts the next items in the empty BATCH, and sets *DECODED to the bytes used so far. False at the end. */
bool flow_reader_fill(struct flow_reader *reader, struct flow_batch *batch, uint64_t *decoded);
