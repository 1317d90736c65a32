/* The way from OpenCSD to the flow for one CPU, or for one thread on whichever CPU it ran. */
#pragma once

#include "trace/coresight/builder.h"
#include "trace/coresight/clock.h"
#include "trace/coresight/decoder.h"
#include "trace/coresight/locator.h"

/* A field that is added here, to the locator or to the clock belongs in lane_describe() too. */
struct lane {
    struct session *session;
    const struct trace_unit *unit; /* whose trace is being decoded */
    struct locator locator;
    struct trace_clock clock;
    struct builder builder;
    bool draining; /* the piece has ended, so a packet that is cut short is not damage */
};

struct lane *lane_create(struct session *session);
void lane_destroy(struct lane *lane);

/* What connects LANE to a decoder that follows the code itself. */
struct decoder_client lane_client(struct lane *lane);

/* Takes in what a decoder reports. */
void lane_accept(struct lane *lane, const ocsd_generic_trace_elem *element);

void lane_add_timed(struct lane *lane, struct element *element);

/* Takes in ELEMENT, and gives it the present thread, CPU and time. */
static inline void lane_add(struct lane *lane, struct element *element)
{
    element->task = lane->locator.task;
    element->cpu = lane->unit->cpu;
    if (lane->session->timed)
        lane_add_timed(lane, element);
    else
        builder_add(&lane->builder, element);
}

/* Adds a gap because the code at ADDRESS cannot be read. */
void lane_lacks_code(struct lane *lane, uint64_t address);

/* ADDRESS is where the gap begins, or 0. */
void lane_add_gap(struct lane *lane, enum gap_cause cause, uint64_t address);

/* Passes on the elements that are waiting for a timestamp. */
void lane_release(struct lane *lane);

/* Gives TO the state of FROM, without the elements that are waiting. */
void lane_copy(struct lane *to, const struct lane *from);

void lane_describe(const struct lane *lane, struct text *out);
