/*
 * The calls of a trace, each with its length, from the true stacks. A jump to the start of another function
 * ends a call and begins one in its place.
 */
#pragma once

#include "base/transfer.h"
#include "flow/source.h"
#include "image/name_filter.h"
#include "session/brief_calls.h"

struct traced_call {
    uint64_t id, parent; /* they count from 1 in order of their start; 0 if the caller's call was not seen */
    uint64_t start, end;
    uint64_t instructions; /* of its thread, with its callees'; until it has ended, those before it */
    uint64_t address;      /* where it began, or 0 */
    step_t step;           /* that ran there, or 0 */
    step_t parent_step;    /* the same of the call that it began in, or 0 */
    uint64_t site;         /* an address in the instruction that made its frame */
    void *note;            /* for a watcher; it starts as that of the call that it began in */
    const struct task *task;
    int32_t cpu;
    uint32_t depth; /* how many open calls it began in */
    bool complete;  /* its end was seen; else a gap, exec or the end of its thread's trace cut it */
    bool hidden;    /* it began in a hidden item */
};

struct call_tracker;

/* DECODING must keep true stacks. TAKE gets each call once it has ended. */
struct call_tracker *call_tracker_create(const struct decoding *decoding,
                                         void (*take)(void *context, const struct traced_call *call),
                                         void *context);

/* Any callback may be NULL. They have the context of TAKE. */
struct call_watcher {
    void (*enter)(void *context, struct traced_call *call); /* once its `step` is known */
    /* The step at INDEX has run, and CALL is the innermost. */
    void (*step)(void *context, const struct traced_call *call, const struct run *run, size_t index);
    /*
     * Unless there is `step`, is offered COUNT brief calls of ITEM that lie within the innermost open call,
     * OUTER. If it takes them, that is all that is seen of them.
     */
    bool (*takes_brief)(void *context, const struct flow_item *item, const struct traced_call *outer,
                        const struct brief_call *calls, size_t count);
};

/*
 * From now on a call lasts until its frame returns, so one that a jump begins lies within the jumper's. Only
 * a PLT stub, and a function to which the jumps have come round again, give way. Excludes transfers.
 */
void call_tracker_watch(struct call_tracker *tracker, struct call_watcher watcher);

/* TRACKER may be NULL. */
void call_tracker_destroy(struct call_tracker *tracker);

/* It must see all items and records, in order. */
void call_tracker_item(struct call_tracker *tracker, const struct flow_batch *batch,
                       const struct flow_item *item);
void call_tracker_record(struct call_tracker *tracker, const struct record *record);

/* How many calls have begun. */
uint64_t call_tracker_count(const struct call_tracker *tracker);

/*
 * Transfers the stacks as flow/stack_transfer.h does, and then the rest. A new tracker that reads them goes
 * on from there, and gives only the calls that begin later.
 */
void call_tracker_transfer(struct call_tracker *tracker, struct transfer *transfer);

/* For a RECORDING in which nothing that NAMES, made of FUNCTION, was asked about has been called. */
MUST_USE struct error *no_call_error(const char *recording, const char *function, struct name_filter *names);

/* What is known of a call only once it has ended. */
struct call_end {
    uint64_t id, end, instructions, address, complete;
};

/* Ends the calls that are still open: as the COUNT ENDS say, which are in order of their IDs, or else as cut.
 */
void call_tracker_finish(struct call_tracker *tracker, const struct call_end *ends, size_t count);
