#include "pipeline/pipeline.h"

#include "pipeline/dispatch.h"
#include "session/gap_counts.h"

#include <errno.h>

struct error *pipeline_init(struct pipeline *pipeline, const struct pipeline_options *options)
{
    const struct itrace *itrace = &options->query.itrace;
    struct session_options session = options->session;
    session.ignores_trace = itrace->disabled;
    session.timeless = itrace->timeless;
    session.trace_time = itrace->trace_time;
    session.single_use = !(options->query.filter && options->query.filter->called);
    *pipeline = (struct pipeline){session_create(&session)};
    struct error *error = cursor_open(pipeline->session, &options->query, &pipeline->cursor);
    if (!error) {
        pipeline->decoding = cursor_decoding(pipeline->cursor);
        pipeline->events = cursor_events(pipeline->cursor);
    }
    return error;
}

void pipeline_free(struct pipeline *pipeline)
{
    cursor_close(pipeline->cursor);
    session_destroy(pipeline->session);
    *pipeline = (struct pipeline){0};
}

const struct event *pipeline_instruction_event(const struct pipeline *pipeline)
{
    const struct decoding *decoding = pipeline->decoding;
    return decoding && itrace_every_instruction(&decoding->itrace) && !decoding->samples_are_events
               ? pipeline->events->instructions
               : NULL;
}

static void feed(const struct pipeline *pipeline, const struct consumer *consumer, struct dispatch *dispatch)
{
    gap_counts gaps = {0};
    bool keeps_stacks = pipeline->decoding && pipeline->decoding->keeps_stacks;
    for (struct cursor_entry entry;;) {
        if (cursor_would_block(pipeline->cursor))
            dispatch_drain(dispatch);
        if (dispatch_stopped(dispatch) || !cursor_next(pipeline->cursor, &entry))
            break;
        const struct record *record = entry.record;
        if (record && keeps_stacks)
            dispatch_to_stacks(dispatch, record);
        if (!record) {
            count_gaps(&gaps, &entry);
            dispatch_items(dispatch, entry.batch, entry.first, entry.end);
        } else if (consumer->admit ? consumer->admit(consumer->context, record)
                                   : record->type == PERF_RECORD_SAMPLE) {
            dispatch_record(dispatch, record, session_record_task(pipeline->session, record));
        }
    }
    warn_of_gaps(&gaps, pipeline->session->setup.warnings);
    vec_free(&gaps);
}

static bool is_unchanged(void *recording)
{
    return !recording_has_changed(recording);
}

struct error *pipeline_run(struct pipeline *pipeline, const struct consumer *consumer, struct output *output)
{
    struct recording *recording = pipeline->session->setup.recording;
    if (output) {
        output->may_go_on = is_unchanged;
        output->context = recording;
    }
    struct dispatch *dispatch = dispatch_create(&(struct dispatch_setup){
        .consumer = consumer,
        .output = output,
        .pool = consumer->ordered ? NULL : cursor_pool(pipeline->cursor),
        .cursor = pipeline->cursor,
    });
    feed(pipeline, consumer, dispatch);
    bool stopped = dispatch_stopped(dispatch);

    struct error *error = dispatch_finish(dispatch);
    if (!stopped)
        error = error_first(cursor_take_error(pipeline->cursor), error);
    if (!output)
        return error;
    output->may_go_on = NULL;
    return error_first(
        output->failure == ECANCELED ? recording_change_error(recording) : output_error(output), error);
}
