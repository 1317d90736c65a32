#include "pipeline/worker.h"

#include "flow/call_pairs.h"

enum {
    /* Small enough for the buffer to stay in the second-level cache beside the text it is copied from. */
    FLUSH_SIZE = 128 << 10,
};

static void flush_if_full(struct worker *worker)
{
    if (worker->eager_output && worker->out->size >= FLUSH_SIZE)
        output_flush(worker->eager_output, worker->out);
}

static void emit_synthetic(void *context, const struct sample *sample, const struct task *task)
{
    struct worker *worker = context;
    if (worker->consumer->sample)
        worker->consumer->sample(worker->state, NULL, sample, task, worker->out);
}

void worker_init(struct worker *worker, const struct consumer *consumer, const struct cursor *cursor)
{
    *worker = (struct worker){
        .consumer = consumer,
        .state = consumer->worker_create ? consumer->worker_create(consumer->context) : consumer->context,
    };
    if (consumer->carried)
        worker->carried = consumer->carried(worker->state);
    if (cursor_decoding(cursor))
        worker->sampler = sampler_create(&(struct sampler_setup){
            .decoding = cursor_decoding(cursor),
            .events = cursor_events(cursor),
            .filter = cursor_query(cursor)->filter,
            .emit = emit_synthetic,
            .context = worker,
        });
}

void worker_free(struct worker *worker)
{
    if (worker->consumer->worker_destroy)
        worker->consumer->worker_destroy(worker->state);
    sampler_destroy(worker->sampler);
}

void worker_record(struct worker *worker, const struct record *record, const struct task *task)
{
    const struct consumer *consumer = worker->consumer;
    struct sample sample;
    if (!sample_parse(record, &sample)) {
        if (!worker->malformed.ordinal)
            worker->malformed = *record;
    } else if (record->type != PERF_RECORD_SAMPLE) {
        if (consumer->record)
            consumer->record(worker->state, record, &sample, task, worker->out);
    } else if (consumer->sample && (!worker->sampler || sampler_amend(worker->sampler, &sample))) {
        consumer->sample(worker->state, record, &sample, task, worker->out);
    }
    flush_if_full(worker);
}

static void take_run(void *context, const struct run *run)
{
    const struct worker *worker = context;
    worker->consumer->run(worker->state, run, worker->out);
}

bool worker_takes_run(const struct worker *worker, const struct flow_item *item)
{
    return worker->consumer->run && !item->hidden &&
           !(item->flags && worker->consumer->takes_only_plain_runs);
}

/* Long runs are handed over in slices, between which the buffer can be flushed. */
static void deliver_run(struct worker *worker, const struct flow_batch *batch, const struct flow_item *item)
{
    struct flow_item slice;
    for (struct run run = {0}; run_next_slice(&run, batch, item, &slice);) {
        if (!worker_takes_run(worker, item)) {
            sampler_run(worker->sampler, &run);
        } else if (worker->consumer->cuts_runs) {
            sampler_cut(worker->sampler, &run, take_run, worker);
        } else {
            sampler_follow(worker->sampler, &run);
            take_run(worker, &run);
        }
        flush_if_full(worker);
    }
}

void worker_follow_pairs(struct worker *worker, const struct flow_batch *batch, const struct flow_item *item)
{
    struct call_pairs *pairs = call_pairs_first(batch, item);
    struct flow_item slice;
    for (struct run run = {0}; run_next_slice(&run, batch, item, &slice); pairs = call_pairs_next(pairs)) {
        run.pairs = pairs;
        sampler_follow(worker->sampler, &run);
    }
}

void worker_followed_runs(struct worker *worker, const struct flow_batch *batch, size_t first, size_t end)
{
    for (const struct flow_item *item = batch->items.items + first; item < batch->items.items + end; item++) {
        struct call_pairs *pairs = call_pairs_first(batch, item);
        struct flow_item slice;
        uint32_t depths[RUN_MOST_STEPS];
        for (struct run run = {0}; run_next_slice(&run, batch, item, &slice);
             pairs = call_pairs_next(pairs)) {
            run.pairs = pairs;
            call_pairs_resolve(&run, depths);
            take_run(worker, &run);
        }
    }
}

void worker_items(struct worker *worker, const struct flow_batch *batch, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        const struct flow_item *item = &batch->items.items[i];
        if (item->kind == FLOW_RUN) {
            if (item->run.count)
                deliver_run(worker, batch, item);
            continue;
        }
        sampler_event(worker->sampler, item);
        if (item->kind == FLOW_GAP && worker->consumer->error && sampler_shows_error(worker->sampler, item))
            worker->consumer->error(worker->state, item, worker->out);
        flush_if_full(worker);
    }
}
