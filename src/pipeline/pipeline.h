/* Reads a recording, decodes its trace, and hands all of it in order to a consumer, on many threads. */
#pragma once

#include "base/output.h"
#include "flow/source.h"

/*
 * Callbacks that take a WORKER run on any thread, each worker on one thread at a time. What they append to
 * OUT is written in the order of the recording. Any callback may be NULL.
 */
struct consumer {
    void *context;
    bool ordered; /* it keeps state from one call to the next: use one worker, which sees everything */
    void *(*worker_create)(void *context);
    void (*worker_destroy)(void *worker); /* on the caller's thread, one at a time, at the end */

    /* On the caller's thread, in order: false drops RECORD. NULL keeps samples only. */
    bool (*admit)(void *context, const struct record *record);
    /* A record other than a sample. TASK is the thread that it is about, just after it was applied. */
    void (*record)(void *worker, const struct record *record, const struct sample *identity,
                   const struct task *task, struct text *out);
    /* A recorded sample, or with a NULL RECORD one made from the trace. */
    void (*sample)(void *worker, const struct record *record, const struct sample *sample,
                   const struct task *task, struct text *out);
    /* If set, runs come here instead of being turned into instruction and branch samples. */
    void (*run)(void *worker, const struct run *run, struct text *out);
    /* A gap in the trace, if errors were asked for. */
    void (*error)(void *worker, const struct flow_item *item, struct text *out);
    /* Polled between batches: true ends the work early. */
    bool (*stopped)(void *context);
    /* Polled between batches: if true, tidy() is called while no worker runs. For bounding caches. */
    bool (*crowded)(void *context);
    void (*tidy)(void *context);
};

struct pipeline_options {
    struct recording *recording;
    struct image_store *images;
    struct warnings *warnings;
    unsigned jobs; /* threads; 0 is one for each core */
    struct itrace itrace;
    bool wants_runs, wants_ipc, wants_call_depth; /* as in struct trace_setup */
    bool follows_branch_samples;                  /* without other trace, make one of Intel BTS's samples */
    bool dump_only; /* create the trace source, for listing packets, but decode nothing */
    const struct time_range *ranges;
    size_t range_count;
    bool (*wants_stream)(const void *context, int32_t cpu, int32_t tid);
    const void *context;
    void (*progress)(void *context, double fraction); /* may be NULL */
    void *progress_context;
};

struct pipeline;

/* If the recording has a trace, reads all its other records first. */
MUST_USE struct error *pipeline_create(const struct pipeline_options *options, struct pipeline **pipeline);
void pipeline_destroy(struct pipeline *pipeline);

/* The events of samples made from the trace. Their indexes follow those of the recording's events. */
size_t pipeline_synthetic_event_count(const struct pipeline *pipeline);
const struct event *pipeline_synthetic_event(const struct pipeline *pipeline, size_t index);

/* Those among them that runs stand for; NULL if runs make no such samples. */
const struct event *pipeline_instruction_event(const struct pipeline *pipeline);
const struct event *pipeline_branch_event(const struct pipeline *pipeline);

struct machine *pipeline_machine(const struct pipeline *pipeline);
struct block_cache *pipeline_blocks(const struct pipeline *pipeline);

/* NULL if the recording has no trace, or it is not being decoded. */
const struct trace_source *pipeline_source(const struct pipeline *pipeline);

/* Feeds CONSUMER everything, once. OUTPUT may be NULL if it writes nothing. */
MUST_USE struct error *pipeline_run(struct pipeline *pipeline, const struct consumer *consumer,
                                    struct output *output);
