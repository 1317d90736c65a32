/*
 * What a trace format must provide. A source holds streams, one for each CPU or thread that was traced, and
 * does not change after the first pass. Each query has a decoding of it, and each stream of that a decoder.
 */
#pragma once

#include "base/text.h"
#include "flow/flow.h"
#include "flow/itrace.h"
#include "flow/periodic.h"

struct checkpoints;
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
    bool timeless, trace_time; /* as in struct itrace */
};

struct trace_stream {
    uint64_t size; /* in bytes */
    /* Streams without times are delivered whole, before the record with this ordinal. In others it is 0. */
    uint64_t timeless_before;
    int32_t cpu, tid; /* the only CPU or thread that it holds, or -1 */
};

struct trace_source {
    const struct trace_source_ops *ops;
    const struct trace_setup *setup;
    VEC(struct trace_stream) streams; /* complete once prepare() has returned */
    uint64_t sample_type;             /* PERF_SAMPLE_TIME and PERF_SAMPLE_CPU, if its samples have them */
    const struct event *traced_event; /* the event that recorded the trace */
    uint64_t branch_entry_flags;      /* set in every entry of a synthesized branch stack */
    bool windowed;                    /* it holds only some windows of time, as snapshots do */
    bool has_no_flow;                 /* it holds single operations, which become FLOW_SYNTH items */
};

/* One query's use of a source. */
struct decoding {
    const struct trace_source *source;
    struct pool *pool;    /* for decoding ahead; NULL on one thread */
    size_t stream_count;  /* how many streams are merged */
    struct itrace itrace; /* open() fills in the source's default, and drops what it cannot give */
    bool wants_runs;      /* make runs even if no instruction or branch samples are asked for */
    bool wants_ipc;
    bool only_counts;      /* as in struct query */
    bool shows_only_calls; /* no step shows or is remembered unless it moves the stack */
    bool keeps_stacks;     /* calls or branches are remembered for each thread */
    bool pairs_calls;      /* those that decode ahead do what flow/call_pairs.h says */
    bool perf_habits;      /* do as perf does, also where that is not what ran */
    /* If set, the decoding is seekable: the items of a stream must not depend on any other stream. */
    struct checkpoints *checkpoints;
    /* If there are any, nothing outside them is shown, so the rest need not be decoded. */
    const struct time_range *ranges;
    size_t range_count;

    /* open() sets the rest. */
    bool true_stacks;        /* stacks are kept, and not as in perf: they need all that came before */
    bool samples_are_events; /* runs stand for no instruction samples, even if every instruction is one */
    struct periodic_plan periodic;    /* of the samples that its decoders leave to be added */
    VEC(struct event *) synth_events; /* those that FLOW_SYNTH items use */
    uint64_t chunk_size;              /* for one thread to decode; 0 if decoders must start at the start */
    uint64_t warm_up;                 /* how far before its chunk a decoder must start, at least */
    uint64_t run_in;                  /* how far into its chunk it must get for its guess to be judged */
    bool has_no_runs;                 /* so the items of a chunk take little memory */
    bool has_windows;                 /* only the parts of a stream that flow/windows.h finds are decoded */
    bool coarse_times; /* a run may span many times and has the last; how streams interleave is arbitrary */
    bool remembers;    /* trace that lies any distance back can matter, so guesses may agree and be wrong */
    void *state;       /* the source's own */
};

/* How far a decoder is to go: to END, or until BATCH holds about STEPS steps. */
struct decode_goal {
    struct flow_batch *batch;
    uint64_t end;
    size_t steps;
    unsigned thread; /* of the decoding's pool */
    bool ahead;      /* what comes before has not been merged, and the items may be thrown away */
};

enum decode_status {
    DECODE_MORE,
    DECODE_WAITS, /* it cannot go on while it is ahead */
    DECODE_END,
};

/* Decoders are used by any thread, one at a time, in decode(), offset() and save(); else by the query's. */
struct decoder_ops {
    /* A decoder that stands at the start of STREAM. */
    void *(*create)(const struct decoding *decoding, size_t stream);
    void (*destroy)(void *decoder);
    /* How many bytes of the stream it has wholly dealt with. */
    uint64_t (*offset)(const void *decoder);
    enum decode_status (*decode)(void *decoder, const struct decode_goal *goal);
    /* Optional: sees each batch that is used, in order. */
    void (*accept)(void *decoder, struct flow_batch *batch);
    /* Lets the system take back the memory of the stream's bytes from START up to END. */
    void (*release)(const void *decoder, uint64_t start, uint64_t end);

    /* The rest is needed only with a chunk_size. */

    /* The first sync point from OFFSET on, or the stream's size; and the last up to OFFSET, or 0. */
    uint64_t (*next_sync)(const void *decoder, uint64_t offset);
    uint64_t (*previous_sync)(const void *decoder, uint64_t offset);
    /*
     * Moves to a sync point, and guesses what the trace does not repeat there: as it is in MODEL, which
     * stands before it. Without a model the decoder is new, and guesses otherwise in odd ROUNDs. False if it
     * cannot.
     */
    bool (*seek)(void *decoder, const void *model, uint64_t offset, unsigned round);
    /* Appends bytes that two decoders have in common only if they go on alike. False if there are none now.
     */
    bool (*save)(void *decoder, struct text *state);
    /* Optional: gives a new decoder of a seekable decoding a STATE that any process has saved at a sync
     * point. */
    void (*load)(void *decoder, struct bytes state);
    /*
     * Optional: ends the guessing that began with a model. The decoder went on from the saved state GUESS,
     * which this may change, and BEFORE has got there with TRUTH; either is empty if it has none. If that
     * makes no difference, takes over from BEFORE what no guess can know, and returns true.
     */
    bool (*confirm)(void *decoder, struct text *guess, const void *before, struct bytes truth);
};

struct trace_source_ops {
    /* Sees each record once, in order, just after the machine has, before anything is decoded. */
    void (*observe)(struct trace_source *source, const struct record *record);
    /* Called after the last record. The machine no longer changes. */
    struct error *(*prepare)(struct trace_source *source);
    void (*destroy)(struct trace_source *source);

    /* The rest may be called for several decodings at the same time. */
    void (*open)(struct decoding *decoding);
    void (*close)(struct decoding *decoding); /* optional */
    const struct decoder_ops *decoder;
    /* Optional: the `order` before which items precede RECORD, or 0 if none do. The default is its time. */
    uint64_t (*record_order)(const struct trace_source *source, const struct record *record);
    /* Optional: appends to BATCH the gap that an AUX record reports, if any. */
    void (*record_error)(const struct decoding *decoding, const struct record *record,
                         struct flow_batch *batch);
    /* Only for a source without streams, which needs no first pass: true if BATCH now stands for RECORD. */
    bool (*translate)(struct decoding *decoding, const struct record *record, struct flow_batch *batch);
    /* Optional: appends perf script -D's listing of the packets in DATA. */
    void (*dump)(const struct trace_source *source, const struct record *record, struct text *out);
};

/* True if DECODING, which may be NULL, gives the path that ran. */
static inline bool decoding_has_flow(const struct decoding *decoding)
{
    return decoding && !decoding->source->has_no_flow;
}

/* The bytes in all its streams. */
uint64_t trace_source_size(const struct trace_source *source);

/* How many threads may decode for DECODING. */
unsigned decoding_threads(const struct decoding *decoding);

/* For sources: leaves any samples at every Nth instruction to be added, and allows chunks where it can. */
void decoding_plan_periods(struct decoding *decoding, enum period_scope scope, uint64_t chunk_size);

/* For sources: true if RECORD may change what machine_task() returns. */
bool record_changes_tasks(const struct record *record);

#define FULL_BUFFER_CAUSE "the buffer filled up"
#define FULL_BUFFER_REMEDY "record with a larger one (perf record -m,128M)"

/* For sources: appends a gap to BATCH if AUX, a record of that type, says that trace was lost. */
void trace_add_lost_data(const struct decoding *decoding, const struct record *aux,
                         const struct gap_reason *reason, struct flow_batch *batch);
