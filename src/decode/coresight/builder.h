/*
 * Turns the elements of one CPU or thread into the flow.
 *
 * perf's branch samples have habits of their own: every indirect jump is a return, an exception replaces the
 * branch before it, and a branch into unreadable code seems to go to where that code came back. They are kept
 * only for a query that asks for perf's habits and for branches. All others get the flow as it was.
 */
#pragma once

#include "decode/coresight/element.h"
#include "decode/coresight/trace.h"

/* A branch that is known to have happened, but not yet where to. */
struct open_branch {
    uint64_t from;
    const struct block *block; /* that ends with the instruction at `from`, or NULL */
    uint64_t time;             /* of an exception, or 0 */
    uint16_t flags;
    bool due;
};

/* What a decoder is lent while it fills one batch. */
struct workspace {
    struct flow_batch *batch;
    struct waypoint_cache *waypoints;
};

/* A field that is added here belongs in builder_describe() too. */
struct builder {
    struct cs_trace *trace;
    struct workspace work; /* set by the caller */
    struct element range;  /* the last one, held back until it is known how it ended */
    bool has_range;
    step_t released;            /* its last step, if its steps are in the flow already */
    uint64_t run_time;          /* of the last range put in a run */
    bool redirected;            /* an exception or its return has set the flags of the branch */
    struct open_branch branch;  /* out of `range`, or out of nothing */
    struct flow_item late_item; /* a branch that perf prints after the instructions that it leads to */
    struct flow_event late_event;
    bool has_late;
    bool in_gap;        /* an error has been reported, and no instruction since */
    uint8_t gap_cause;  /* of that error */
    bool like_perf;     /* keep perf's habits */
    bool branches_late; /* and its order of instruction and branch samples */
    bool shows_errors;  /* perf has no error lines, so they are kept out of output that it can make */
};

/* True if perf's habits are kept for DECODING. */
bool builder_is_like_perf(const struct decoding *decoding);

void builder_init(struct builder *builder, struct cs_trace *trace);
void builder_add(struct builder *builder, const struct element *element);

/* True if the flow has gone on since it last stopped. */
bool builder_is_open(const struct builder *builder);

/* Adds the steps of the held range now, so that they come before those of another CPU. */
void builder_release(struct builder *builder);

/* Adds what was held back, at the end of the trace. */
void builder_finish(struct builder *builder);

void builder_describe(const struct builder *builder, struct text *out);
