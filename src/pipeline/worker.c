#include "pipeline/worker.h"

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

/* Long runs are handed over in slices, between which the buffer can be flushed. */
static void deliver_run(struct worker *worker, const struct flow_item *item, const step_t *steps)
{
    struct flow_item slice;
    for (size_t left = item->run.count; left;) {
        struct run run = {.item = item, .steps = steps, .count = MIN(left, RUN_MOST_STEPS)};
        steps += run.count;
        left -= run.count;
        if (run.count < item->run.count) {
            slice = *item;
            if (left)
                slice.run.next_address = step_address(*steps);
            if (left + run.count < item->run.count)
                slice.run.ipc = (struct flow_ipc){0};
            run.item = &slice;
        }
        if (!worker->consumer->run || item->hidden ||
            (item->flags && worker->consumer->takes_only_plain_runs)) {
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

void worker_items(struct worker *worker, const struct flow_batch *batch, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        const struct flow_item *item = &batch->items.items[i];
        if (item->kind == FLOW_RUN) {
            if (item->run.count)
                deliver_run(worker, item, batch->steps.items + item->run.first);
            continue;
        }
        sampler_event(worker->sampler, item);
        if (item->kind == FLOW_GAP && worker->consumer->error && sampler_shows_error(worker->sampler, item))
            worker->consumer->error(worker->state, item, worker->out);
        flush_if_full(worker);
    }
}
