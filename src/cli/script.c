#include "cli/script.h"

#include "cli/pager.h"
#include "cli/progress.h"
#include "decode/bts/samples.h"
#include "script/formats/format.h"
#include "script/records/records.h"
#include "script/script.h"

#include <errno.h>
#include <signal.h>

/* All that is open while a recording is printed. */
struct script_run {
    struct script_request *request;
    struct opened_input input;
    struct filter filter;
    struct pipeline *pipeline;
    struct plan plan;
    struct progress progress;
    pid_t pager;
    struct output output;
};

static struct error *check_for_trace(const struct script_run *session)
{
    const char *option = session->request->trace_option, *name = recording_name(session->input.recording);
    if (!option || recording_has_aux_trace(session->input.recording) ||
        bts_sampled_event(session->input.recording))
        return NULL;
    for (size_t i = 0; i < recording_event_count(session->input.recording); i++)
        if (recording_event(session->input.recording, i)->attr.branch_sample_type & PERF_SAMPLE_BRANCH_ANY)
            return error_new(ERROR_USAGE,
                             "%s holds no trace, which --%s needs, but its samples have branch stacks: -F "
                             "+brstackdisasm prints the instructions before each",
                             name, option);
    return error_new(
        ERROR_USAGE,
        "%s holds no trace, which --%s needs, only samples: -F +disasm prints the instruction of each. To "
        "get a trace, use 'perf record -e intel_pt//', '-e cs_etm//' or 'retread capture'",
        name, option);
}

static struct error *create_pipeline(struct script_run *session)
{
    const struct script_request *request = session->request;
    struct pipeline_options options = input_pipeline(&session->input, &session->progress);
    script_configure_pipeline(&request->settings, &session->filter, &options);
    options.follows_branch_samples =
        !options.dump_only && (request->trace_option || options.itrace.instructions);
    if (request->format)
        format_configure(request->format, &options);
    if (request->ranges) {
        options.itrace = (struct itrace){.given = true};
        options.wants_runs = true;
    }
    return pipeline_create(&options, &session->pipeline);
}

static bool keeps_range(void *filter, const struct sample *sample, const struct task *task)
{
    return filter_passes(filter, sample, task);
}

static struct error *print_recording(struct script_run *session)
{
    struct script_request *request = session->request;
    struct error *error = check_for_trace(session);
    if (!error)
        error = filter_init(&session->filter, &request->settings.filter, session->input.recording);
    if (!error)
        error = create_pipeline(session);
    if (error)
        return error;
    if (request->ranges) {
        request->range_options.keep = session->filter.selective ? keeps_range : NULL;
        request->range_options.context = &session->filter;
        return ranges_print(&request->range_options, session->pipeline, session->input.warnings,
                            &session->output);
    }
    error = plan_init(&session->plan, &request->settings, &session->filter, session->input.recording,
                      session->pipeline, session->input.warnings);
    if (!error && request->format)
        return format_run(request->format, &session->plan, session->pipeline, &session->output);
    return error ? error : script_run(&session->plan, session->pipeline, &session->output);
}

static void print_header(struct script_run *session)
{
    const struct script_settings *settings = &session->request->settings;
    CLEANUP(text_free) struct text text = {0};
    if (settings->dump)
        dump_start_text(session->input.recording, &text);
    if (settings->header || session->request->header_only)
        header_text(session->input.recording, settings->full_header, &text);
    output_flush(&session->output, &text);
}

static struct error *open_and_print(struct script_run *session)
{
    struct script_request *request = session->request;
    struct error *error = open_input(&request->input, &session->input);
    if (error)
        return error;

    session->progress = progress_start("reading");
    /* A pager would hold back the lines of a live recording. */
    if (recording_can_rewind(session->input.recording))
        session->pager = pager_start();
    signal(SIGPIPE, SIG_IGN);
    session->output = output_standard();
    print_header(session);
    if (request->header_only)
        return error_first(output_error(&session->output), recording_header_error(session->input.recording));
    return print_recording(session);
}

int script_request_run(struct script_request *request)
{
    struct script_run session = {.request = request};
    struct error *error = open_and_print(&session);
    progress_finish(&session.progress);
    pager_finish(session.pager);

    plan_free(&session.plan);
    if (session.pipeline)
        pipeline_destroy(session.pipeline);
    filter_free(&session.filter);
    session.input.quiet = session.output.failure == EPIPE;
    return close_input(&session.input, error);
}
