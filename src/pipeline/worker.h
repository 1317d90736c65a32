/* One thread's side of a consumer: calls the right callback for each record and trace item. */
#pragma once

#include "pipeline/pipeline.h"
#include "session/sampler.h"

struct worker {
    const struct consumer *consumer;
    void *state;             /* the consumer's */
    size_t *carried;         /* in that state; or NULL */
    struct sampler *sampler; /* NULL if there is no trace */
    struct text *out;
    struct output *eager_output; /* if set, OUT is flushed to it whenever it is full */
    struct record malformed;     /* the first record that could not be parsed; ordinal 0 if none */
    char padding[64];            /* keeps different threads' workers in different cache lines */
};

void worker_init(struct worker *worker, const struct consumer *consumer, const struct cursor *cursor);
void worker_free(struct worker *worker);

void worker_record(struct worker *worker, const struct record *record, const struct task *task);
void worker_items(struct worker *worker, const struct flow_batch *batch, size_t first, size_t end);

/* True if the run ITEM goes to the consumer as it is. */
bool worker_takes_run(const struct worker *worker, const struct flow_item *item);

/* For runs that have pairs: one worker follows each in order, and any can then hand them to the consumer. */
void worker_follow_pairs(struct worker *worker, const struct flow_batch *batch, const struct flow_item *item);
void worker_followed_runs(struct worker *worker, const struct flow_batch *batch, size_t first, size_t end);
