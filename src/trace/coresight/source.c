#include "trace/coresight/source.h"

#include "base/pool.h"
#include "perfdata/features.h"
#include "trace/branch_stack/branch_stack.h"
#include "trace/coresight/hops.h"
#include "trace/coresight/reader.h"
#include "trace/coresight/stream.h"

enum {
    OPTION_TIMESTAMPS = 1 << 28, /* in attr.config */
};

struct coresight_source {
    struct trace_source base;
    struct session session;
    struct piece_table pieces;
    struct hashmap exits;              /* from a thread's ID to the ordinal of its first EXIT record */
    VEC(struct flow_reader *) readers; /* one for each of the base's streams */
};

static struct coresight_source *from_base(const struct trace_source *base)
{
    return CONTAINER_OF(base, struct coresight_source, base);
}

static void observe_trace_id(struct session *session, const struct record *record)
{
    struct sample who;
    if (sample_parse_identity(record, &who) &&
        !config_announce(&session->config, who.cpu, record_aux_output_hw_id(record)))
        notes_add(session->setup.notes,
                  "%s: its trace IDs are in a newer format than retread knows; those of the header are used, "
                  "which may put trace on the wrong CPU",
                  recording_name(session->setup.recording));
}

static void observe(struct trace_source *base, const struct record *record)
{
    struct coresight_source *source = from_base(base);
    if (source->session.timed && record_changes_tasks(record))
        timeline_add(&source->session.ordinals, record->time, record->ordinal);
    if (record->type == PERF_RECORD_AUX || record->type == PERF_RECORD_AUXTRACE)
        pieces_observe(&source->pieces, record);
    if (record->type == PERF_RECORD_AUX && record->time)
        source->session.last_aux_time = record->time;
    else if (record->type == PERF_RECORD_AUX_OUTPUT_HW_ID)
        observe_trace_id(&source->session, record);
    else if (record->type == PERF_RECORD_TIME_CONV)
        source->session.conversion = record_time_conv(record);
    else if (record->type == PERF_RECORD_EXIT)
        hashmap_put(&source->exits, (uint32_t)record_task(record).tid, (void *)(uintptr_t)record->ordinal);
}

/* perf decodes a thread's buffer when the thread ends, and all others when the recording does. */
static uint64_t place_among_records(const struct coresight_source *source, const struct piece_queue *queue)
{
    if (source->session.timed)
        return 0;
    uintptr_t exit = queue->cpu == -1 ? (uintptr_t)hashmap_get(&source->exits, (uint32_t)queue->tid) : 0;
    return exit ? exit : UINT64_MAX;
}

/* False if the filters will drop all that QUEUE holds. Frames may hold the trace of any CPU. */
static bool is_wanted(const struct session *session, const struct piece_queue *queue)
{
    const struct trace_setup *setup = &session->setup;
    if (!setup->wants_stream || session->config.snapshot)
        return true;
    if (queue->cpu == -1)
        return setup->wants_stream(setup->context, -1, queue->tid);
    vec_for_each (piece, &queue->pieces)
        if (!piece->raw)
            return true;
    return setup->wants_stream(setup->context, queue->cpu, -1);
}

static struct error *prepare(struct trace_source *base)
{
    struct coresight_source *source = from_base(base);
    struct session *session = &source->session;
    const char *name = recording_name(session->setup.recording);
    pieces_arrange(&source->pieces);
    if (source->pieces.unmatched)
        notes_add(session->setup.notes, "%s: the trace that %zu AUX records announce is not in the file",
                  name, source->pieces.unmatched);
    const char *arch = recording_features(session->setup.recording)->arch;
    session->narrow_kernel = arch && !strncmp(arch, "armv", 4) && !session->config.snapshot;
    vec_for_each (queue, &source->pieces.queues)
        session->stream_count += is_wanted(session, queue);
    vec_for_each (queue, &source->pieces.queues) {
        if (!is_wanted(session, queue))
            continue;
        vec_push(&source->readers, flow_reader_create(session, queue));
        vec_push(&base->streams, (struct trace_stream){.timeless_before = place_among_records(source, queue),
                                                       .size = queue->size});
    }
    session->shows_trace_time =
        session->timed && (session->config.kernel_clock || session->setup.itrace.trace_time);
    if (session->timed && !session->shows_trace_time)
        notes_add(
            session->setup.notes,
            "%s: the trace's timestamps put it in order, but are not known to be the kernel's, so all of "
            "it is shown with one time; if they are, add T to --itrace",
            name);
    return NULL;
}

static bool fill(struct trace_source *base, size_t stream, struct flow_batch *batch)
{
    return flow_reader_fill(from_base(base)->readers.items[stream], batch,
                            &base->streams.items[stream].decoded);
}

static void dump(const struct trace_source *base, const struct record *record, struct text *out)
{
    const struct coresight_source *source = from_base(base);
    if (record->type == PERF_RECORD_AUXTRACE_INFO) {
        config_dump(record, out);
        return;
    }
    vec_for_each (queue, &source->pieces.queues)
        vec_for_each (piece, &queue->pieces)
            if (piece->container == record->offset)
                piece_dump(&source->session.config, piece, out);
}

static void destroy(struct trace_source *base)
{
    struct coresight_source *source = from_base(base);
    vec_for_each (reader, &source->readers)
        flow_reader_destroy(*reader);
    vec_free(&source->readers);
    vec_free(&base->streams);
    free(source->session.hops);
    hashmap_free(&source->exits);
    pieces_free(&source->pieces);
    hashmap_free(&source->session.tasks);
    timeline_free(&source->session.ordinals);
    arena_free(&source->session.arena);
    config_free(&source->session.config);
    free(source);
}

static struct error *find_traced_event(struct coresight_source *source)
{
    struct session *session = &source->session;
    for (size_t i = 0; i < recording_event_count(session->setup.recording); i++) {
        const struct event *event = recording_event(session->setup.recording, i);
        if (event->attr.type == session->config.pmu_type) {
            session->timed = event->attr.config & OPTION_TIMESTAMPS && !session->setup.itrace.timeless;
            source->base.traced_event = event;
            source->base.sample_type =
                (event->attr.sample_type & PERF_SAMPLE_CPU) | (session->timed ? PERF_SAMPLE_TIME : 0);
            return NULL;
        }
    }
    return error_new("it has a CoreSight header but no cs_etm event, so the trace cannot be decoded");
}

struct error *coresight_source_create(const struct trace_setup *setup, const struct record *info,
                                      struct trace_source **result)
{
    static const struct trace_source_ops ops = {
        .observe = observe, .prepare = prepare, .fill = fill, .dump = dump, .destroy = destroy};
    struct coresight_source *source = xcalloc(1, sizeof(*source));
    source->base.ops = &ops;
    source->session.setup = *setup;
    /* Unless told otherwise, perf shows every branch of a CoreSight trace. */
    if (!setup->itrace.given)
        source->base.itrace = source->session.setup.itrace = (struct itrace){.given = true, .branches = true};
    source->base.branch_entry_flags = BRANCH_PREDICTED;
    unsigned threads = setup->pool ? pool_size(setup->pool) : 1;
    source->session.hops = xcalloc(threads, sizeof(*source->session.hops));
    for (unsigned i = 0; i < threads; i++)
        source->session.hops[i].blocks = setup->blocks;
    struct error *error = config_parse(info, &source->session.config);
    if (!error)
        error = find_traced_event(source);
    if (error) {
        destroy(&source->base);
        return error_wrap(error, "%s", recording_name(setup->recording));
    }
    *result = &source->base;
    return NULL;
}
