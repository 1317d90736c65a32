/* What a trace format must provide. A source holds streams, one for each CPU or thread that was traced. */
#pragma once

#include "base/text.h"
#include "flow/flow.h"
#include "flow/itrace.h"

struct pool;

struct time_range {
    uint64_t start, end; /* both included */
};

/* What a source works with. All of it outlives the source. */
struct trace_setup {
    struct recording *recording;
    struct machine *machine;
    struct image_store *images;
    struct block_cache *blocks;
    struct warnings *warnings;
    struct pool *pool; /* for decoding ahead; NULL on one thread */
    struct itrace itrace;
    bool wants_runs; /* make runs even if no instruction or branch samples are asked for */
    bool wants_ipc, wants_call_depth;
    /* Hints of what will be shown, so that the rest need not be decoded. */
    const struct time_range *ranges;
    size_t range_count;
    bool (*wants_stream)(const void *context, int32_t cpu, int32_t tid); /* either may be -1; may be NULL */
    const void *context;
};

struct trace_stream {
    /* A stream without times is delivered whole, before the record with this ordinal; 0 if it has times. */
    uint64_t timeless_before;
    uint64_t size, decoded; /* bytes, for showing progress */
};

struct trace_source {
    const struct trace_source_ops *ops;
    VEC(struct trace_stream) streams; /* complete once prepare() has returned */
    uint64_t sample_type;             /* PERF_SAMPLE_TIME and PERF_SAMPLE_CPU, if its samples have them */
    const struct event *traced_event; /* the event that recorded the trace */
    struct itrace itrace;             /* set it, with `given`, where the source departs from the setup's */
    uint64_t branch_entry_flags;      /* set in every entry of a synthesized branch stack */
    bool samples_are_events; /* runs stand for no instruction samples, even if every instruction is one */
    VEC(struct event *) synth_events; /* those that FLOW_SYNTH items use */
};

struct trace_source_ops {
    /* Sees each record once, in order, just after the machine has, before anything is decoded. */
    void (*observe)(struct trace_source *source, const struct record *record);
    /* Called after the last record. The machine no longer changes. */
    struct error *(*prepare)(struct trace_source *source);
    /* Puts the next items of STREAM, some thousands of steps, in the empty BATCH. False if there are none. */
    bool (*fill)(struct trace_source *source, size_t stream, struct flow_batch *batch);
    /* Optional: the `order` before which items precede RECORD, or 0 if none do. The default is its time. */
    uint64_t (*record_order)(const struct trace_source *source, const struct record *record);
    /* Optional: appends to BATCH the error that an AUX record reports, if any. */
    void (*record_error)(const struct trace_source *source, const struct record *record,
                         struct flow_batch *batch);
    /* Only for a source without streams, which needs none of the above: true if BATCH now stands for RECORD.
     */
    bool (*translate)(struct trace_source *source, const struct record *record, struct flow_batch *batch);
    /* Optional: appends perf script -D's listing of the packets in DATA. */
    void (*dump)(const struct trace_source *source, const struct record *record, struct text *out);
    void (*destroy)(struct trace_source *source);
};

/* For sources: true if RECORD may change what machine_task() returns. */
bool record_changes_tasks(const struct record *record);

#define FULL_BUFFER_CAUSE "the buffer filled up"
#define FULL_BUFFER_REMEDY "record with a larger one (perf record -m,128M)"

/* For sources: appends a gap to BATCH if AUX, a record of that type, says that trace was lost. */
void trace_add_lost_data(const struct trace_setup *setup, const struct record *aux,
                         const struct gap_reason *reason, bool hidden, struct flow_batch *batch);
