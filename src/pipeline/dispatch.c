#include "pipeline/dispatch.h"

#include "perfdata/copies.h"
#include "pipeline/sequencer.h"
#include "pipeline/unit.h"

enum {
    /* Enough to keep the others busy while the main thread decodes a piece of trace. */
    UNITS_PER_THREAD = 24,
    MOST_UNITS = 192,
    /* A unit's weight counts steps and words of records. Its limit adapts, to give about this much text. */
    UNIT_TEXT_SIZE = 128 << 10,
    FIRST_WEIGHT = 256,
    LEAST_WEIGHT = 64,
    MOST_WEIGHT = 32 << 10,
    EVENT_WEIGHT = 2,
    RELAYED_WEIGHT = 16,
    /* Pairing calls ahead takes a little more work in all, and with fewer threads the stacks are no limit. */
    THREADS_FOR_PAIRS = 3,
};

struct unit_job {
    struct job job;
    struct dispatch *dispatch;
    struct work_unit unit;
    size_t number, weight, text_size;
    char padding[64]; /* keeps units that different threads work on in different cache lines */
};

struct dispatch {
    struct dispatch_setup setup;
    struct worker *workers; /* one for each thread, and then the relay if there is one */
    unsigned worker_count;
    struct unit_job *units; /* a ring: those from `oldest` up to `filling` are with the pool */
    size_t unit_count, oldest, filling;
    size_t weight_limit;
    struct sequencer *sequencer;
    atomic_size_t carried; /* by the last text that was written */
    struct text text;      /* without a pool */
    bool stopped;

    /* If one sampler must see all the flow, this worker has it, and only passes on what it makes; or NULL. */
    struct worker *relay;
    struct consumer relay_consumer;
};

static struct unit_job *unit_at(const struct dispatch *dispatch, size_t position)
{
    return &dispatch->units[position % dispatch->unit_count];
}

static void mend_text(void *context, size_t number, unsigned thread, struct text *text)
{
    struct dispatch *dispatch = context;
    struct worker *worker = &dispatch->workers[thread];
    struct work_unit *unit = &unit_at(dispatch, number)->unit;
    if (unit->ends.count)
        dispatch->carried = unit_mend(unit, worker, dispatch->carried, text);
}

static void run_unit(struct job *job, unsigned thread)
{
    struct unit_job *unit = CONTAINER_OF(job, struct unit_job, job);
    struct dispatch *dispatch = unit->dispatch;
    struct worker *worker = &dispatch->workers[thread];
    worker->out = sequencer_take(dispatch->sequencer, thread);
    unit_render(&unit->unit, worker, dispatch->carried);
    unit->text_size = worker->out->size;
    sequencer_put(dispatch->sequencer, unit->number, thread, worker->out);
}

static void retire_oldest(struct dispatch *dispatch)
{
    struct unit_job *unit = unit_at(dispatch, dispatch->oldest++);
    pool_wait(dispatch->setup.pool, &unit->job);
    size_t fitting = unit->weight * UNIT_TEXT_SIZE / (unit->text_size + 1);
    dispatch->weight_limit = MAX(MIN(MIN(fitting, dispatch->weight_limit * 2), MOST_WEIGHT), LEAST_WEIGHT);
    unit_clear(&unit->unit);
    unit->weight = 0;
}

static void retire_all(struct dispatch *dispatch)
{
    while (dispatch->oldest < dispatch->filling)
        retire_oldest(dispatch);
}

/* Attends to the consumer's and the output's wishes, between pieces of work. */
static void poll_consumer(struct dispatch *dispatch)
{
    const struct consumer *consumer = dispatch->setup.consumer;
    if (consumer->crowded && consumer->crowded(consumer->context)) {
        retire_all(dispatch);
        consumer->tidy(consumer->context);
    }
    bool failed = dispatch->sequencer ? sequencer_has_failed(dispatch->sequencer)
                                      : dispatch->setup.output && dispatch->setup.output->failure;
    dispatch->stopped = failed || (consumer->stopped && consumer->stopped(consumer->context));
}

static void submit(struct dispatch *dispatch)
{
    struct unit_job *unit = unit_at(dispatch, dispatch->filling);
    unit->number = dispatch->filling++;
    pool_submit(dispatch->setup.pool, &unit->job);
    while (dispatch->oldest < dispatch->filling &&
           (dispatch->filling - dispatch->oldest == dispatch->unit_count ||
            job_is_done(&unit_at(dispatch, dispatch->oldest)->job)))
        retire_oldest(dispatch);
    poll_consumer(dispatch);
}

static struct work_unit *filling_unit(const struct dispatch *dispatch)
{
    return &unit_at(dispatch, dispatch->filling)->unit;
}

static void add_entry(struct dispatch *dispatch, struct work_entry entry, size_t weight)
{
    struct unit_job *unit = unit_at(dispatch, dispatch->filling);
    vec_push(&unit->unit.entries, entry);
    unit->weight += weight;
    if (unit->weight >= dispatch->weight_limit)
        submit(dispatch);
}

static void relay_sample(void *context, const struct record *record, const struct sample *sample,
                         const struct task *task, UNUSED struct text *out)
{
    struct dispatch *dispatch = context;
    add_entry(dispatch,
              (struct work_entry){ENTRY_SAMPLE, .record = record, .task = task,
                                  .sample = sample_copy(&filling_unit(dispatch)->arena, sample)},
              2 * RELAYED_WEIGHT + sample->callchain_count + sample->branch_count);
}

static void relay_run(void *context, const struct run *run, UNUSED struct text *out)
{
    struct dispatch *dispatch = context;
    add_entry(dispatch, (struct work_entry){ENTRY_RUN, .run = unit_keep_run(filling_unit(dispatch), run)},
              RELAYED_WEIGHT + run->count);
}

static void relay_gap(void *context, const struct flow_item *item, UNUSED struct text *out)
{
    struct dispatch *dispatch = context;
    add_entry(dispatch, (struct work_entry){ENTRY_GAP, .gap = unit_keep_gap(filling_unit(dispatch), item)},
              RELAYED_WEIGHT);
}

static void add_relay(struct dispatch *dispatch)
{
    const struct consumer *consumer = dispatch->setup.consumer;
    dispatch->relay_consumer = (struct consumer){
        .context = dispatch,
        .sample = consumer->sample ? relay_sample : NULL,
        .run = consumer->run ? relay_run : NULL,
        .takes_only_plain_runs = consumer->takes_only_plain_runs,
        .error = consumer->error ? relay_gap : NULL,
    };
    dispatch->relay = &dispatch->workers[dispatch->worker_count++];
    worker_init(dispatch->relay, &dispatch->relay_consumer, dispatch->setup.cursor);
    if (pool_size(dispatch->setup.pool) >= THREADS_FOR_PAIRS &&
        (consumer->run || sampler_only_follows(dispatch->relay->sampler)))
        cursor_pair_calls(dispatch->setup.cursor);
}

struct dispatch *dispatch_create(const struct dispatch_setup *setup)
{
    struct dispatch *dispatch = xcalloc(1, sizeof(*dispatch));
    dispatch->setup = *setup;
    unsigned threads = dispatch->worker_count = setup->pool ? pool_size(setup->pool) : 1;
    dispatch->workers = xcalloc(threads + 1, sizeof(*dispatch->workers));
    for (unsigned i = 0; i < threads; i++)
        worker_init(&dispatch->workers[i], setup->consumer, setup->cursor);
    if (!setup->pool) {
        dispatch->workers[0].out = &dispatch->text;
        dispatch->workers[0].eager_output = setup->output;
        return dispatch;
    }
    if (cursor_decoding(setup->cursor) && sampler_needs_order(cursor_decoding(setup->cursor)))
        add_relay(dispatch);
    dispatch->weight_limit = FIRST_WEIGHT;
    dispatch->unit_count = MIN(threads * UNITS_PER_THREAD, MOST_UNITS);
    dispatch->sequencer = sequencer_create(setup->output, threads, dispatch->unit_count, mend_text, dispatch);
    dispatch->units = xcalloc(dispatch->unit_count, sizeof(*dispatch->units));
    for (size_t i = 0; i < dispatch->unit_count; i++) {
        dispatch->units[i].job.run = run_unit;
        dispatch->units[i].dispatch = dispatch;
    }
    return dispatch;
}

void dispatch_to_stacks(struct dispatch *dispatch, const struct record *record)
{
    sampler_record((dispatch->relay ? dispatch->relay : dispatch->workers)->sampler, record);
}

void dispatch_record(struct dispatch *dispatch, const struct record *record, const struct task *task)
{
    if (!dispatch->units) {
        worker_record(&dispatch->workers[0], record, task);
        poll_consumer(dispatch);
        return;
    }
    size_t weight = 1 + (record->bytes.size + record->payload.size) / 8;
    record = record_copy(&filling_unit(dispatch)->arena, record);
    if (dispatch->relay && record->type == PERF_RECORD_SAMPLE) {
        /* Its copy takes room even if it is not passed on. */
        unit_at(dispatch, dispatch->filling)->weight += weight;
        worker_record(dispatch->relay, record, task);
        if (unit_at(dispatch, dispatch->filling)->weight >= dispatch->weight_limit)
            submit(dispatch);
    } else {
        add_entry(dispatch, (struct work_entry){ENTRY_RECORD, .record = record, .task = task}, weight);
    }
}

/* Passes on the run at INDEX, whose pairs have been followed, without a copy of its steps. */
static void add_followed_run(struct dispatch *dispatch, struct shared_batch *batch, size_t index)
{
    batch->users++;
    add_entry(dispatch,
              (struct work_entry){ENTRY_FOLLOWED_RUNS, .batch = batch, .first = index, .end = index + 1},
              RELAYED_WEIGHT + batch->flow.items.items[index].run.count);
}

static void relay_items(struct dispatch *dispatch, struct shared_batch *batch, size_t first, size_t end)
{
    struct worker *relay = dispatch->relay;
    const struct flow_batch *flow = &batch->flow;
    for (size_t i = first; i < end && flow->pairs.count; i++) {
        const struct flow_item *item = &flow->items.items[i];
        if (!item->pairs || !(worker_takes_run(relay, item) || sampler_only_follows(relay->sampler)))
            continue;
        worker_items(relay, flow, first, i);
        worker_follow_pairs(relay, flow, item);
        if (worker_takes_run(relay, item))
            add_followed_run(dispatch, batch, i);
        first = i + 1;
    }
    worker_items(relay, flow, first, end);
}

void dispatch_items(struct dispatch *dispatch, struct shared_batch *batch, size_t first, size_t end)
{
    if (!dispatch->units) {
        worker_items(&dispatch->workers[0], &batch->flow, first, end);
        poll_consumer(dispatch);
        return;
    }
    if (dispatch->relay) {
        relay_items(dispatch, batch, first, end);
        poll_consumer(dispatch);
        return;
    }
    while (first < end) {
        size_t held = unit_at(dispatch, dispatch->filling)->weight, weight = 0, next = first;
        do {
            const struct flow_item *item = &batch->flow.items.items[next++];
            weight += EVENT_WEIGHT + (item->kind == FLOW_RUN ? item->run.count : 0);
        } while (next < end && held + weight < dispatch->weight_limit);
        batch->users++;
        add_entry(dispatch, (struct work_entry){ENTRY_ITEMS, .batch = batch, .first = first, .end = next},
                  weight);
        first = next;
    }
}

void dispatch_drain(struct dispatch *dispatch)
{
    if (dispatch->units && filling_unit(dispatch)->entries.count)
        submit(dispatch);
    retire_all(dispatch);
    if (dispatch->setup.output)
        output_flush(dispatch->setup.output, &dispatch->text);
    dispatch->text.size = 0;
    poll_consumer(dispatch);
}

bool dispatch_stopped(const struct dispatch *dispatch)
{
    return dispatch->stopped;
}

static struct error *malformed_record_error(const struct dispatch *dispatch)
{
    const struct record *first = NULL;
    for (unsigned i = 0; i < dispatch->worker_count; i++) {
        const struct record *record = &dispatch->workers[i].malformed;
        if (record->ordinal && (!first || record->ordinal < first->ordinal))
            first = record;
    }
    return first ? record_left_out(first) : NULL;
}

struct error *dispatch_finish(struct dispatch *dispatch)
{
    dispatch_drain(dispatch);
    struct error *error = malformed_record_error(dispatch);
    for (unsigned i = 0; i < dispatch->worker_count; i++)
        worker_free(&dispatch->workers[i]);
    for (size_t i = 0; i < dispatch->unit_count; i++)
        unit_free(&dispatch->units[i].unit);
    sequencer_destroy(dispatch->sequencer);
    text_free(&dispatch->text);
    free(dispatch->units);
    free(dispatch->workers);
    free(dispatch);
    return error;
}
