#include "pipeline/dispatch.h"

#include "pipeline/sequencer.h"
#include "pipeline/worker.h"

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
};

/* A record with its task, or else a span of trace items. */
struct work_entry {
    struct shared_batch *batch; /* NULL for a record */
    union {
        struct {
            size_t first, end;
        };
        struct {
            const struct record *record;
            const struct task *task;
        };
    };
};

struct work_unit {
    struct job job;
    struct dispatch *dispatch;
    VEC(struct work_entry) entries;
    struct arena records;
    size_t number, weight, text_size;
    char padding[64]; /* keeps units that different threads work on in different cache lines */
};

struct dispatch {
    struct dispatch_setup setup;
    struct worker *workers;
    unsigned worker_count;
    struct work_unit *units; /* a ring: those from `oldest` up to `filling` are with the pool */
    size_t unit_count, oldest, filling;
    size_t weight_limit;
    struct sequencer *sequencer;
    struct text text; /* without a pool */
    bool stopped;
};

static void run_unit(struct job *job, unsigned thread)
{
    struct work_unit *unit = CONTAINER_OF(job, struct work_unit, job);
    struct worker *worker = &unit->dispatch->workers[thread];
    worker->out = sequencer_take(unit->dispatch->sequencer, thread);
    vec_for_each (entry, &unit->entries) {
        if (entry->batch)
            worker_items(worker, &entry->batch->flow, entry->first, entry->end);
        else
            worker_record(worker, entry->record, entry->task);
    }
    unit->text_size = worker->out->size;
    sequencer_put(unit->dispatch->sequencer, unit->number, worker->out);
}

struct dispatch *dispatch_create(const struct dispatch_setup *setup)
{
    struct dispatch *dispatch = xcalloc(1, sizeof(*dispatch));
    dispatch->setup = *setup;
    dispatch->worker_count = setup->pool ? pool_size(setup->pool) : 1;
    dispatch->workers = xcalloc(dispatch->worker_count, sizeof(*dispatch->workers));
    for (unsigned i = 0; i < dispatch->worker_count; i++)
        worker_init(&dispatch->workers[i], setup);
    if (!setup->pool) {
        dispatch->workers[0].out = &dispatch->text;
        dispatch->workers[0].eager_output = setup->output;
        return dispatch;
    }
    dispatch->weight_limit = FIRST_WEIGHT;
    dispatch->unit_count = MIN(dispatch->worker_count * UNITS_PER_THREAD, MOST_UNITS);
    dispatch->sequencer = sequencer_create(setup->output, dispatch->worker_count, dispatch->unit_count);
    dispatch->units = xcalloc(dispatch->unit_count, sizeof(*dispatch->units));
    for (size_t i = 0; i < dispatch->unit_count; i++) {
        dispatch->units[i].job.run = run_unit;
        dispatch->units[i].dispatch = dispatch;
    }
    return dispatch;
}

static struct work_unit *unit_at(const struct dispatch *dispatch, size_t position)
{
    return &dispatch->units[position % dispatch->unit_count];
}

static void retire_oldest(struct dispatch *dispatch)
{
    struct work_unit *unit = unit_at(dispatch, dispatch->oldest++);
    pool_wait(dispatch->setup.pool, &unit->job);
    size_t fitting = unit->weight * UNIT_TEXT_SIZE / (unit->text_size + 1);
    dispatch->weight_limit = MAX(MIN(MIN(fitting, dispatch->weight_limit * 2), MOST_WEIGHT), LEAST_WEIGHT);
    vec_for_each (entry, &unit->entries)
        batch_release(entry->batch);
    unit->entries.count = unit->weight = 0;
    arena_reset(&unit->records);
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
    struct work_unit *unit = unit_at(dispatch, dispatch->filling);
    unit->number = dispatch->filling++;
    pool_submit(dispatch->setup.pool, &unit->job);
    while (dispatch->oldest < dispatch->filling &&
           (dispatch->filling - dispatch->oldest == dispatch->unit_count ||
            job_is_done(&unit_at(dispatch, dispatch->oldest)->job)))
        retire_oldest(dispatch);
    poll_consumer(dispatch);
}

static void add_entry(struct dispatch *dispatch, struct work_entry entry, size_t weight)
{
    struct work_unit *unit = unit_at(dispatch, dispatch->filling);
    vec_push(&unit->entries, entry);
    unit->weight += weight;
    if (unit->weight >= dispatch->weight_limit)
        submit(dispatch);
}

void dispatch_to_stacks(struct dispatch *dispatch, const struct record *record)
{
    sampler_record(dispatch->workers[0].sampler, record);
}

void dispatch_record(struct dispatch *dispatch, const struct record *record, const struct task *task)
{
    if (!dispatch->units) {
        worker_record(&dispatch->workers[0], record, task);
        poll_consumer(dispatch);
        return;
    }
    struct arena *arena = &unit_at(dispatch, dispatch->filling)->records;
    struct record *copy = arena_copy(arena, record, sizeof(*record));
    if (record->transient)
        copy->bytes.data = arena_copy(arena, record->bytes.data, record->bytes.size);
    add_entry(dispatch, (struct work_entry){.record = copy, .task = task},
              1 + (record->bytes.size + record->payload.size) / 8);
}

void dispatch_items(struct dispatch *dispatch, struct shared_batch *batch, size_t first, size_t end)
{
    if (!dispatch->units) {
        worker_items(&dispatch->workers[0], &batch->flow, first, end);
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
        add_entry(dispatch, (struct work_entry){.batch = batch, .first = first, .end = next}, weight);
        first = next;
    }
}

void dispatch_drain(struct dispatch *dispatch)
{
    if (dispatch->units && unit_at(dispatch, dispatch->filling)->entries.count)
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
    for (size_t i = 0; i < dispatch->unit_count; i++) {
        vec_free(&dispatch->units[i].entries);
        arena_free(&dispatch->units[i].records);
    }
    sequencer_destroy(dispatch->sequencer);
    text_free(&dispatch->text);
    free(dispatch->units);
    free(dispatch->workers);
    free(dispatch);
    return error;
}
