/* The way from OpenCSD to the flow for one CPU, or for one thread on whichever CPU it ran. */
#pragma once

#include "trace/coresight/builder.h"
#include "trace/coresight/clock.h"
#include "trace/coresight/decoder.h"
#include "trace/coresight/locator.h"

struct lane {
    struct session *session;
    const struct trace_unit *unit; /* whose trace is being decoded */
    struct locator locator;
    struct trace_clock clock;
    struct builder builder;
    bool draining; /* the piece has ended, so a packet that is cut short is not damage */
};

struct lane *lane_create(struct session *session, struct range_cache *cache);
void lane_destroy(struct lane *lane);

/* What connects a decoder to LANE. */
struct decoder_client lane_client(struct lane *lane);

/* Adds a gap that the decoder does not know of. */
void lane_add_gap(struct lane *lane, enum gap_cause cause);

/* Passes on the elements that are waiting for a timestamp. */
void lane_release(struct lane *lane);
