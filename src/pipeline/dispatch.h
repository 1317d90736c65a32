/* Takes records and trace items in order, has workers render them, and writes the text in that order. */
#pragma once

#include "base/pool.h"
#include "pipeline/pipeline.h"
#include "session/sampler.h"

struct dispatch_setup {
    const struct consumer *consumer;
    struct output *output; /* may be NULL */
    struct pool *pool;     /* NULL renders on the caller's thread */
    struct cursor *cursor;
};

struct dispatch;

struct dispatch *dispatch_create(const struct dispatch_setup *setup);

/* Finishes all work. Returns what was wrong with a record, if anything. */
MUST_USE struct error *dispatch_finish(struct dispatch *dispatch);

/* Shows RECORD to the call stacks. */
void dispatch_to_stacks(struct dispatch *dispatch, const struct record *record);

void dispatch_record(struct dispatch *dispatch, const struct record *record, const struct task *task);

/* Hands over the items of BATCH from FIRST up to END. */
void dispatch_items(struct dispatch *dispatch, struct shared_batch *batch, size_t first, size_t end);

/* Writes out everything handed over so far. */
void dispatch_drain(struct dispatch *dispatch);

/* True once the output has failed or the consumer has had enough. */
bool dispatch_stopped(const struct dispatch *dispatch);
