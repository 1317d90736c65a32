/* Hands all that a cursor gives to a consumer, on many threads, and writes what it makes in order. */
#pragma once

#include "base/output.h"
#include "session/cursor.h"

/*
 * Callbacks that take a WORKER run on any thread, each worker on one thread at a time. What they append to
 * OUT is written in the order of the recording. Any callback may be NULL.
 */
struct consumer {
    void *context;
    bool ordered; /* it keeps state from one call to the next: use one worker, which sees everything */
    /*
     * Gives the one word that a worker carries from line to line, which starts at 0. Unlike other state it
     * needs no order: text that was rendered with a wrong guess at it is rendered again, as far as it
     * differs.
     */
    size_t *(*carried)(void *worker);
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
    bool takes_only_plain_runs; /* those with flags become samples all the same */
    bool cuts_runs; /* they come in parts that each have one call stack; needs stacks and `ordered` */
    /* A gap in the trace, if errors were asked for. */
    void (*error)(void *worker, const struct flow_item *item, struct text *out);
    /* Polled between batches: true ends the work early. */
    bool (*stopped)(void *context);
    /* Polled between batches: if true, tidy() is called while no worker runs. For bounding caches. */
    bool (*crowded)(void *context);
    void (*tidy)(void *context);
};

struct pipeline_options {
    struct session_options session; /* its input; what concerns the trace is taken from the query */
    struct query query;
};

/* A session with its one cursor. */
struct pipeline {
    struct session *session;
    struct cursor *cursor;
    const struct decoding *decoding; /* NULL if no trace is being decoded */
    const struct synthetic_events *events;
};

/* If the recording has a trace, reads all its other records first. PIPELINE needs freeing even if this fails.
 */
MUST_USE struct error *pipeline_init(struct pipeline *pipeline, const struct pipeline_options *options);

/* PIPELINE may be zeroed. */
void pipeline_free(struct pipeline *pipeline);

/* The event of the instruction samples that runs stand for; NULL if they make no such samples. */
const struct event *pipeline_instruction_event(const struct pipeline *pipeline);

/* Feeds CONSUMER everything, once, and sums up the gaps in the warnings. OUTPUT may be NULL. */
MUST_USE struct error *pipeline_run(struct pipeline *pipeline, const struct consumer *consumer,
                                    struct output *output);
