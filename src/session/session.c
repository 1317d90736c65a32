#include "session/session.h"

#include "decode/bts/samples.h"
#include "decode/sources.h"
#include "perfdata/records.h"

static void create_source(struct session *session)
{
    struct recording *recording = session->setup.recording;
    if (!recording_has_aux_trace(recording)) {
        session->source = bts_samples_create(&session->setup);
        return;
    }
    for (struct record record; recording_next(recording, &record);) {
        if (record.type == PERF_RECORD_AUXTRACE_INFO) {
            session->trace_error = trace_source_create(&session->setup, &record, &session->source);
            break;
        }
    }
    recording_rewind(recording);
}

/* The first pass: gives the machine, and SOURCE if it is not NULL, every record. */
static void scan(struct session *session, struct trace_source *source)
{
    struct recording *recording = session->setup.recording;
    for (struct record record; recording_next(recording, &record); session->record_count++) {
        machine_apply(session->setup.machine, &record);
        if (source)
            source->ops->observe(source, &record);
    }
    machine_finish(session->setup.machine);
    /* Each cursor meets the same damage, and reports it after all that precedes it. */
    recording_rewind(recording);
    session->scanned = true;
    if (source && (session->trace_error = source->ops->prepare(source))) {
        source->ops->destroy(source);
        session->source = NULL;
    }
}

struct session *session_create(const struct session_options *options)
{
    struct session *session = xcalloc(1, sizeof(*session));
    session->setup = (struct trace_setup){
        .recording = options->recording,
        .machine = machine_create(options->recording, options->images, options->warnings),
        .images = options->images,
        .blocks = block_cache_create(),
        .warnings = options->warnings,
        .timeless = options->timeless,
        .trace_time = options->trace_time,
    };
    if (!options->ignores_trace)
        create_source(session);
    struct trace_source *observer = session->source && session->source->ops->observe ? session->source : NULL;
    if (observer || !options->single_use)
        scan(session, observer);
    return session;
}

void session_destroy(struct session *session)
{
    if (!session)
        return;
    if (session->source)
        session->source->ops->destroy(session->source);
    block_cache_destroy(session->setup.blocks);
    machine_destroy(session->setup.machine);
    error_free(session->trace_error);
    free(session);
}

const struct task *session_record_task(const struct session *session, const struct record *record)
{
    struct machine *machine = session->setup.machine;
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
        /* Whoever uses the record parses it again, and reports it if it is malformed. */
        struct sample identity;
        if (!sample_parse_identity(record, &identity))
            identity.pid = identity.tid = -1;
        return machine_task(machine, identity.pid, identity.tid, record->ordinal);
    }
    }
}
