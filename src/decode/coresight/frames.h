/*
 * The 16-byte frames in which a CoreSight formatter mixes the trace of several sources (CoreSight
 * Architecture Specification, "Trace Formatter"). They are taken apart here rather than in OpenCSD, so that
 * each source has a decoder with its own view of memory, and damage to one does not stop the others.
 */
#pragma once

#include "base/text.h"

enum {
    FRAME_SIZE = 16,
    TRACE_ID_COUNT = 128,
    TRACE_ID_NONE = 0,                 /* padding, and bytes before the first ID */
    TRACE_ID_BARRIER = TRACE_ID_COUNT, /* not an ID: Linux marks a place where the buffer wrapped */
};

/* Receives consecutive bytes of one source; for TRACE_ID_BARRIER, none. */
typedef void frame_sink(void *context, unsigned trace_id, struct bytes data);

/* Hands the contents of the whole frames in FRAMES to SINK. *TRACE_ID carries over from call to call. */
void frames_unpack(struct bytes frames, unsigned *trace_id, frame_sink *sink, void *context);

/* True if FRAMES start with a barrier. */
bool frames_start_with_barrier(struct bytes frames);

/* Appends the frames that a trace port sent as PORT, without the synchronisation words among them. */
void frames_from_port(struct bytes port, struct text *frames);
