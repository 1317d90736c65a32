#include "pipeline/pipeline.h"

#include "decode/bts/samples.h"
#include "decode/sources.h"
#include "flow/sampler.h"
#include "perfdata/records.h"
#include "pipeline/merge.h"

enum {
    RECORDS_BETWEEN_PROGRESS = 4096,
    /* Beyond this the one thread that writes the output is the limit, so more only cost memory. */
    MOST_DEFAULT_JOBS = 32,
};

struct pipeline {
    struct pipeline_options options;
    struct machine *machine;
    struct block_cache *blocks;
    struct pool *pool;
    bool scanned; /* the machine has seen every record */
    struct trace_setup setup;
    struct trace_source *source;
    struct synthetic_events events;
    struct error *trace_error; /* why the trace cannot be decoded; reported after the samples */
};

/* The first pass: gives the machine and the trace source every record. */
static struct error *scan(struct pipeline *pipeline)
{
    struct recording *recording = pipeline->options.recording;
    struct error *error = NULL;
    struct record record;
    while (recording_next(recording, &record)) {
        if (record.type == PERF_RECORD_AUXTRACE_INFO) {
            error = trace_source_create(&pipeline->setup, &record, &pipeline->source);
            break;
        }
    }
    recording_rewind(recording);
    if (!pipeline->source)
        return error;

    struct trace_source *source = pipeline->source;
    while (recording_next(recording, &record)) {
        machine_apply(pipeline->machine, &record);
        source->ops->observe(source, &record);
    }
    machine_finish(pipeline->machine);
    /* The second pass meets the same damage, and reports it after all that precedes it. */
    error_free(recording_take_error(recording));
    recording_rewind(recording);
    pipeline->scanned = true;
    return source->ops->prepare(source);
}

static void open_trace(struct pipeline *pipeline)
{
    const struct pipeline_options *options = &pipeline->options;
    pipeline->setup = (struct trace_setup){
        .recording = options->recording,
        .machine = pipeline->machine,
        .images = options->images,
        .blocks = pipeline->blocks,
        .warnings = options->warnings,
        .pool = pipeline->pool,
        .itrace = options->itrace,
        .wants_runs = options->wants_runs,
        .wants_ipc = options->wants_ipc,
        .wants_call_depth = options->wants_call_depth,
        .ranges = options->ranges,
        .range_count = options->range_count,
        .wants_stream = options->wants_stream,
        .context = options->context,
    };
    if (recording_has_aux_trace(options->recording))
        pipeline->trace_error = scan(pipeline);
    else
        pipeline->source = bts_samples_create(&pipeline->setup);
    struct trace_source *source = pipeline->source;
    if (source && pipeline->trace_error) {
        source->ops->destroy(source);
        pipeline->source = NULL;
    } else if (source && !options->dump_only) {
        if (!source->itrace.given)
            source->itrace = itrace_or_default(options->itrace);
        synthetic_events_init(&pipeline->events, source, (uint32_t)recording_event_count(options->recording));
    }
}

struct error *pipeline_create(const struct pipeline_options *options, struct pipeline **result)
{
    struct pipeline *pipeline = xcalloc(1, sizeof(*pipeline));
    pipeline->options = *options;
    pipeline->machine = machine_create(options->recording, options->images, options->warnings);
    pipeline->blocks = block_cache_create();
    unsigned jobs = options->jobs ? options->jobs : MIN(processor_count(), MOST_DEFAULT_JOBS);
    if (jobs > 1)
        pipeline->pool = pool_create(jobs);
    if ((recording_has_aux_trace(options->recording) || options->follows_branch_samples) &&
        !options->itrace.disabled)
        open_trace(pipeline);

    /* Without the trace, samples can still be shown; but not if the trace is what was asked for. */
    struct error *error = NULL;
    if (pipeline->trace_error && options->itrace.given) {
        error = pipeline->trace_error;
        pipeline->trace_error = NULL;
        pipeline_destroy(pipeline);
        pipeline = NULL;
    }
    *result = pipeline;
    return error;
}

void pipeline_destroy(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    if (pipeline->source)
        pipeline->source->ops->destroy(pipeline->source);
    pool_destroy(pipeline->pool);
    synthetic_events_free(&pipeline->events);
    block_cache_destroy(pipeline->blocks);
    machine_destroy(pipeline->machine);
    error_free(pipeline->trace_error);
    free(pipeline);
}

size_t pipeline_synthetic_event_count(const struct pipeline *pipeline)
{
    return pipeline->events.all.count;
}

const struct event *pipeline_synthetic_event(const struct pipeline *pipeline, size_t index)
{
    return pipeline->events.all.items[index];
}

const struct event *pipeline_instruction_event(const struct pipeline *pipeline)
{
    const struct trace_source *source = pipeline->source;
    return source && itrace_every_instruction(&source->itrace) && !source->samples_are_events
               ? pipeline->events.instructions
               : NULL;
}

const struct event *pipeline_branch_event(const struct pipeline *pipeline)
{
    return pipeline->events.branches;
}

struct machine *pipeline_machine(const struct pipeline *pipeline)
{
    return pipeline->machine;
}

struct block_cache *pipeline_blocks(const struct pipeline *pipeline)
{
    return pipeline->blocks;
}

const struct trace_source *pipeline_source(const struct pipeline *pipeline)
{
    return pipeline->source;
}

/* The thread that RECORD is about. */
static const struct task *task_of(struct machine *machine, const struct record *record)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2: {
        struct mmap_record map = record_mmap(record);
        return machine_task(machine, map.pid, map.tid, record->ordinal);
    }
    case PERF_RECORD_COMM: {
        struct comm_record comm = record_comm(record);
        return machine_task(machine, comm.pid, comm.tid, record->ordinal);
    }
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT: {
        struct task_record task = record_task(record);
        return machine_task(machine, task.pid, task.tid,
                            record->ordinal - (record->type == PERF_RECORD_EXIT));
    }
    case PERF_RECORD_NAMESPACES: {
        struct namespaces_record namespaces = record_namespaces(record);
        return machine_task(machine, namespaces.pid, namespaces.tid, record->ordinal);
    }
    default: {
        /* The worker parses the record again, and reports it if it is malformed. */
        struct sample identity;
        if (!sample_parse_identity(record, &identity))
            identity.pid = identity.tid = -1;
        return machine_task(machine, identity.pid, identity.tid, record->ordinal);
    }
    }
}

static void feed(struct pipeline *pipeline, const struct consumer *consumer, struct dispatch *dispatch,
                 struct merge *merge)
{
    const struct pipeline_options *options = &pipeline->options;
    struct record record;
    for (;;) {
        if (recording_would_block(options->recording))
            dispatch_drain(dispatch);
        if (dispatch_stopped(dispatch) || !recording_next(options->recording, &record))
            break;
        if (!pipeline->scanned)
            machine_apply(pipeline->machine, &record);
        if (merge)
            merge_until(merge, &record);
        else if (options->progress && record.ordinal % RECORDS_BETWEEN_PROGRESS == 0)
            options->progress(options->progress_context, recording_progress(options->recording));
        if (merge && merge_translate(merge, &record))
            continue;
        if (consumer->admit ? consumer->admit(consumer->context, &record) : record.type == PERF_RECORD_SAMPLE)
            dispatch_record(dispatch, &record, task_of(pipeline->machine, &record));
    }
    if (merge)
        merge_until(merge, NULL);
}

struct error *pipeline_run(struct pipeline *pipeline, const struct consumer *consumer, struct output *output)
{
    const struct pipeline_options *options = &pipeline->options;
    struct trace_source *source = options->dump_only ? NULL : pipeline->source;
    bool ordered =
        consumer->ordered || (source && sampler_needs_order(&source->itrace, options->wants_call_depth));
    struct dispatch *dispatch = dispatch_create(&(struct dispatch_setup){
        .consumer = consumer,
        .output = output,
        .pool = ordered ? NULL : pipeline->pool,
        .machine = pipeline->machine,
        .source = source,
        .events = &pipeline->events,
        .wants_call_depth = options->wants_call_depth,
    });
    struct merge *merge = source ? merge_create(source, dispatch, options) : NULL;
    feed(pipeline, consumer, dispatch, merge);
    if (merge)
        merge_destroy(merge);
    bool stopped = dispatch_stopped(dispatch);

    struct error *error = dispatch_finish(dispatch);
    if (!stopped)
        error = error_first(recording_take_error(options->recording), error);
    error = error_first(error, pipeline->trace_error);
    pipeline->trace_error = NULL;
    return error_first(output ? output_error(output) : NULL, error);
}
