/* What a cursor is asked for, and how it names the places that it has reached. */
#pragma once

#include "flow/checkpoints.h"
#include "flow/flow.h"
#include "flow/itrace.h"
#include "resolve/filter.h"

/* One of COUNT parts that together hold all of a recording, each part of it once. A zeroed one is the whole.
 */
struct slice {
    uint32_t index, count;
};

/* Where the slice that comes AFTER others beyond SLICE begins, in anything of which there is TOTAL. */
static inline uint64_t slice_start(struct slice slice, uint32_t after, uint64_t total)
{
    uint64_t index = (uint64_t)slice.index + after;
    return total / slice.count * index + total % slice.count * index / slice.count;
}

struct span_edges;

struct query {
    struct itrace itrace;
    struct itrace
        flowless_itrace; /* if it is given, it takes the place of `itrace` for a source that has no flow */
    bool wants_trace;    /* it makes sense only for a trace, so samples of every branch are followed as one */
    bool wants_runs;     /* make runs even if no instruction or branch samples are asked for */
    bool wants_ipc;
    bool only_counts;          /* what runs hold is only counted, so their times and order matter little */
    bool only_samples;         /* a trace that holds none need not be decoded */
    bool wants_stacks;         /* keep each thread's call stack */
    bool ignores_trace;        /* deliver only the records */
    bool keeps_branch_samples; /* deliver the samples that are followed as a trace too */
    bool perf_habits;          /* do as perf does, also where that is not what ran */
    /*
     * If set, the query is seekable and entries have positions. Of items with the same time those of the
     * first stream come first, which is not perf's order. Excludes perf's habits.
     */
    struct checkpoints *checkpoints;
    bool only_cuts;                /* positions have no counts, which takes less time */
    struct slice slice;            /* needs checkpoints */
    const struct span_edges *span; /* or NULL; needs the span's checkpoints, and excludes seeks */
    /*
     * May be NULL. What cannot pass it need not be decoded, but the caller still has to apply all of it
     * except
     * --call. That excludes checkpoints, and a session for single use.
     */
    const struct filter *filter;
    unsigned jobs;                                    /* threads; 0 is one for each core */
    void (*progress)(void *context, double fraction); /* may be NULL */
    void *progress_context;
};

#define POSITION_IN_RECORDS UINT64_MAX

/*
 * Names an instruction, a branch, an event or a record. It holds no pointers, and is good for all queries of
 * the same recording that decode it alike.
 */
struct position {
    uint64_t stream; /* or POSITION_IN_RECORDS */
    uint64_t offset; /* of a sync point in the stream, or the ordinal of the record */
    uint64_t count;  /* of what comes between that and it: see flow_item_count() */
    uint64_t order;  /* by which the other streams are merged with it */
};

/*
 * Where a part of session/spans.h and the next one begin: with the first item that has got to an order, a
 * stream and an offset, compared in that sequence. At the ends of the recording, the stream is
 * POSITION_IN_RECORDS.
 */
struct span_edges {
    struct position first, next;
};

/* Of what has one order, the records come first, and then the streams one by one. */
static inline bool position_reaches(const struct position *position, const struct position *edge)
{
    if (edge->stream == POSITION_IN_RECORDS)
        return false;
    if (position->order != edge->order)
        return position->order > edge->order;
    return position->stream != POSITION_IN_RECORDS &&
           (position->stream == edge->stream ? position->offset >= edge->offset
                                             : position->stream > edge->stream);
}

/* Each instruction counts, each branch that a step stands for, and each event. */
static inline uint64_t flow_item_count(const struct flow_batch *batch, const struct flow_item *item)
{
    if (item->kind != FLOW_RUN)
        return !flow_is_only_for_stacks(item->kind);
    uint64_t count = 0;
    for (size_t i = item->run.first, end = i + item->run.count; i < end; i++)
        count += (uint64_t)step_block(batch->steps.items[i])->count + step_is_branch(batch->steps.items[i]);
    return count;
}
