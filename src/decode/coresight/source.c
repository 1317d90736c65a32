#include "decode/coresight/source.h"

#include "decode/branch_stack/branch_stack.h"
#include "decode/coresight/opencsd.h"
#include "decode/coresight/stream.h"
#include "decode/coresight/waypoints.h"
#include "perfdata/features.h"

enum {
    CHUNK_SIZE = 64 << 10,
    /* Linux has a unit synchronise after every 4 KB of its trace. Units that share a buffer need longer. */
    SHORTEST_WARM_UP = 6 << 10,
};

struct coresight_source {
    struct trace_source base;
    struct cs_trace trace;
    struct fragment_table fragments;
    struct hashmap exits; /* from a thread's ID to the ordinal of its first EXIT record */
};

static struct coresight_source *from_base(const struct trace_source *base)
{
    return CONTAINER_OF(base, struct coresight_source, base);
}

static void observe_trace_id(struct cs_trace *trace, const struct record *record)
{
    struct sample who;
    if (sample_parse_identity(record, &who) &&
        !config_announce(&trace->config, who.cpu, record_aux_output_hw_id(record)))
        warnings_add(trace->setup->warnings, WARNING_UNSUPPORTED,
                     "those of the header are used, which may put trace on the wrong CPU",
                     "%s: its trace IDs are in a newer format than retread knows",
                     recording_name(trace->setup->recording));
}

static void observe(struct trace_source *base, const struct record *record)
{
    struct coresight_source *source = from_base(base);
    if (source->trace.timed && record_changes_tasks(record))
        timeline_add(&source->trace.ordinals, record->time, record->ordinal);
    if (record->type == PERF_RECORD_AUX || record->type == PERF_RECORD_AUXTRACE)
        fragments_observe(&source->fragments, record);
    if (record->type == PERF_RECORD_AUX && record->time)
        source->trace.last_aux_time = record->time;
    else if (record->type == PERF_RECORD_AUX_OUTPUT_HW_ID)
        observe_trace_id(&source->trace, record);
    else if (record->type == PERF_RECORD_TIME_CONV)
        source->trace.conversion = record_time_conv(record);
    else if (record->type == PERF_RECORD_EXIT)
        hashmap_put(&source->exits, (uint32_t)record_task(record).tid, (void *)(uintptr_t)record->ordinal);
}

/* perf decodes a thread's buffer when the thread ends, and all others when the recording does. */
static uint64_t place_among_records(const struct coresight_source *source, const struct fragment_queue *queue)
{
    if (source->trace.timed)
        return 0;
    uintptr_t exit = queue->cpu == -1 ? (uintptr_t)hashmap_get(&source->exits, (uint32_t)queue->tid) : 0;
    return exit ? exit : UINT64_MAX;
}

/* The only CPU whose trace QUEUE holds, or -1. Frames may hold the trace of any. */
static int32_t only_cpu(const struct cs_trace *trace, const struct fragment_queue *queue)
{
    vec_for_each (fragment, &queue->fragments)
        if (!fragment->raw)
            return -1;
    return trace->config.snapshot ? -1 : queue->cpu;
}

static void add_stream(struct coresight_source *source, struct fragment_queue *queue)
{
    uint64_t position = 0;
    vec_for_each (fragment, &queue->fragments) {
        fragment->position = position;
        position += fragment->data.size;
    }
    vec_push(&source->base.streams,
             (struct trace_stream){
                 .size = queue->size,
                 .timeless_before = place_among_records(source, queue),
                 .cpu = only_cpu(&source->trace, queue),
                 .tid = queue->cpu == -1 && !source->trace.config.snapshot ? queue->tid : -1,
             });
}

static struct error *prepare(struct trace_source *base)
{
    struct coresight_source *source = from_base(base);
    struct cs_trace *trace = &source->trace;
    const char *name = recording_name(trace->setup->recording);
    fragments_arrange(&source->fragments);
    if (source->fragments.unmatched)
        warnings_add(trace->setup->warnings, WARNING_LOST_DATA, NULL,
                     "%s: the trace that %zu AUX records announce is not in the file", name,
                     source->fragments.unmatched);
    const char *arch = recording_features(trace->setup->recording)->arch;
    trace->narrow_kernel = arch && !strncmp(arch, "armv", 4) && !trace->config.snapshot;
    trace->queues = source->fragments.queues.items;
    vec_for_each (queue, &source->fragments.queues)
        add_stream(source, queue);
    trace->shows_trace_time = trace->timed && (trace->config.kernel_clock || trace->setup->trace_time);
    if (trace->timed && !trace->shows_trace_time)
        warnings_add(trace->setup->warnings, WARNING_TIME, "if they are, add T to --itrace",
                     "%s: the trace's timestamps put it in order, but are not known to be the kernel's, so "
                     "all of it is shown with one time",
                     name);
    return NULL;
}

static void open_decoding(struct decoding *decoding)
{
    struct cs_trace *trace = decoding->state = xmalloc(sizeof(*trace));
    *trace = from_base(decoding->source)->trace;
    trace->decoding = decoding;
    trace->epochs = xcalloc(decoding->source->streams.count, sizeof(*trace->epochs));
    trace->waypoints = xcalloc(decoding_threads(decoding), sizeof(*trace->waypoints));
    for (unsigned i = 0; i < decoding_threads(decoding); i++)
        trace->waypoints[i].blocks = trace->setup->blocks;
    /* Unless told otherwise, perf shows every branch of a CoreSight trace. */
    if (!decoding->itrace.given)
        decoding->itrace = (struct itrace){.given = true, .branches = true};
    /* perf keeps no call stacks for CoreSight, so it has no habits in them. */
    decoding->true_stacks = decoding->keeps_stacks;
    bool by_thread = decoding->source->streams.count && trace->queues[0].cpu == -1;
    decoding_plan_periods(decoding, by_thread ? PERIOD_OF_STREAM : PERIOD_OF_CPU, CHUNK_SIZE);
    decoding->warm_up = SHORTEST_WARM_UP;
    /* Among three streams and more, perf's order of equal times depends on all that came before. */
    bool needs_all = decoding->keeps_stacks || decoding->itrace.skip || decoding->periodic.period ||
                     (decoding->perf_habits && decoding->source->streams.count > 2);
    decoding->has_windows =
        decoding->range_count && decoding->chunk_size && trace->shows_trace_time && !needs_all;
}

static void close_decoding(struct decoding *decoding)
{
    struct cs_trace *trace = decoding->state;
    free(trace->epochs);
    free(trace->waypoints);
    hashmap_free(&trace->tasks);
    arena_free(&trace->arena);
    free(trace);
}

static void dump(const struct trace_source *base, const struct record *record, struct text *out)
{
    const struct coresight_source *source = from_base(base);
    if (record->type == PERF_RECORD_AUXTRACE_INFO) {
        config_dump(record, out);
        return;
    }
    vec_for_each (queue, &source->fragments.queues)
        vec_for_each (fragment, &queue->fragments)
            if (fragment->container == record->offset)
                fragment_dump(&source->trace.config, fragment, out);
}

static void destroy(struct trace_source *base)
{
    struct coresight_source *source = from_base(base);
    vec_free(&base->streams);
    hashmap_free(&source->exits);
    fragments_free(&source->fragments);
    timeline_free(&source->trace.ordinals);
    config_free(&source->trace.config);
    free(source);
}

static struct error *find_traced_event(struct coresight_source *source)
{
    struct cs_trace *trace = &source->trace;
    for (size_t i = 0; i < recording_event_count(trace->setup->recording); i++) {
        const struct event *event = recording_event(trace->setup->recording, i);
        if (event->attr.type == trace->config.pmu_type) {
            trace->timed = config_has_timestamps(&trace->config, &event->attr) && !trace->setup->timeless;
            source->base.traced_event = event;
            source->base.sample_type =
                (event->attr.sample_type & PERF_SAMPLE_CPU) | (trace->timed ? PERF_SAMPLE_TIME : 0);
            return NULL;
        }
    }
    return error_new(ERROR_DAMAGED,
                     "it has a CoreSight header but no cs_etm event, so the trace cannot be decoded");
}

struct error *coresight_source_create(const struct trace_setup *setup, const struct record *info,
                                      struct trace_source **result)
{
    static const struct trace_source_ops ops = {

        .observe = observe,
        .prepare = prepare,
        .destroy = destroy,
        .open = open_decoding,
        .close = close_decoding,
        .decoder = &cs_decoder_ops,
        .dump = dump,
    };
    struct coresight_source *source = xcalloc(1, sizeof(*source));
    source->base.ops = &ops;
    source->base.setup = source->trace.setup = setup;
    source->base.branch_entry_flags = BRANCH_PREDICTED;
    struct error *error = config_parse(info, &source->trace.config);
    if (!error)
        error = find_traced_event(source);
    if (!error)
        error = opencsd_load();
    if (error) {
        destroy(&source->base);
        return error_wrap(error, "%s", recording_name(setup->recording));
    }
    *result = &source->base;
    return NULL;
}
