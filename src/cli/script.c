#include "cli/script.h"

#include "answers/last.h"
#include "cli/pager.h"
#include "cli/perf_link.h"
#include "cli/progress.h"
#include "decode/bts/samples.h"
#include "export/format.h"
#include "perfdata/features.h"
#include "script/records/records.h"
#include "script/script.h"

#include <errno.h>
#include <signal.h>

/* All that is open while a recording is printed. */
struct script_run {
    struct script_request *request;
    struct opened_input input;
    struct filter filter;
    struct pipeline pipeline;
    struct plan plan;
    struct progress progress;
    pid_t pager;
    struct output output;
    bool has_printed; /* or may have */
};

static struct error *check_for_trace(const struct script_run *run)
{
    const char *option = run->request->trace_option, *name = recording_name(run->input.recording);
    if (!option || recording_has_aux_trace(run->input.recording) || bts_sampled_event(run->input.recording))
        return NULL;
    for (size_t i = 0; i < recording_event_count(run->input.recording); i++)
        if (recording_event(run->input.recording, i)->attr.branch_sample_type & PERF_SAMPLE_BRANCH_ANY)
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

static struct error *check_for_samples(const struct script_run *run)
{
    if (run->request->settings.dump || !features_has(recording_features(run->input.recording), FEATURE_STAT))
        return NULL;
    return stat_counts_error(run->input.recording);
}

static struct error *create_pipeline(struct script_run *run)
{
    const struct script_request *request = run->request;
    struct pipeline_options options = input_pipeline(&run->input, &run->progress);
    struct query *query = &options.query;
    plan_configure_query(&request->settings, &run->filter, query);
    query->wants_trace = request->trace_option;
    query->flowless_itrace.given = query->wants_trace; /* nothing, as it is refused */
    if (request->format)
        format_configure(request->format, query);
    if (request->ranges)
        ranges_configure(&request->range_options, query);
    return pipeline_init(&run->pipeline, &options);
}

static bool keeps_range(void *filter, const struct sample *sample, const struct task *task)
{
    return filter_passes(filter, sample, task);
}

/* As the perf link, this may hand the command line to the next perf because of ERROR. */
static void leave_pager(struct script_run *run, const struct error *error)
{
    progress_finish(&run->progress);
    pager_finish(run->pager);
    run->pager = 0;
    if (!run->has_printed)
        input_hand_over(&run->input, error);
}

static struct error *print_last(struct script_run *run)
{
    const struct script_settings *settings = &run->request->settings;
    const struct pipeline_options options = input_pipeline(&run->input, &run->progress);
    run->pipeline.session = session_create(&options.session);
    run->has_printed = true;
    return answer_last(
        &(struct last_question){run->request->last, &run->filter, settings->max_stack, settings->syntax},
        run->pipeline.session, &options.query, &run->output);
}

static struct error *print_recording(struct script_run *run)
{
    struct script_request *request = run->request;
    struct error *error = error_first(check_for_samples(run), check_for_trace(run));
    if (!error)
        error = filter_init(&run->filter, &request->settings.filter, run->input.recording);
    if (!error && request->last)
        return print_last(run);
    if (!error)
        error = create_pipeline(run);
    if (error)
        return error;
    if (request->trace_option && run->pipeline.decoding && !decoding_has_flow(run->pipeline.decoding))
        return error_advise(error_new(ERROR_USAGE,
                                      "%s holds no trace, which --%s needs, only the samples of Arm SPE",
                                      recording_name(run->input.recording), request->trace_option),
                            "--itrace=i1i -F +disasm prints the instruction of each");
    /* retread would print the samples beside a trace that it cannot decode, and then fail. */
    const struct error *refusal = run->pipeline.session->trace_error;
    if (refusal && !request->settings.itrace.disabled && is_perf_link(program_invocation_name))
        leave_pager(run, refusal);
    if (request->runs_python)
        return NULL;
    run->has_printed = true;
    if (request->ranges) {
        request->range_options.keep = run->filter.selective ? keeps_range : NULL;
        request->range_options.context = &run->filter;
        return ranges_print(&request->range_options, &run->pipeline, run->input.warnings, &run->output);
    }
    error = plan_init(&run->plan, &request->settings, &run->filter, &run->pipeline);
    if (!error && request->format)
        return format_run(request->format, &(struct export_job){&run->plan, &run->pipeline, &run->output,
                                                                &script_branch_code});
    return error ? error : script_run(&run->plan, &run->pipeline, &run->output);
}

static void print_header(struct script_run *run)
{
    const struct script_settings *settings = &run->request->settings;
    CLEANUP(text_free) struct text text = {0};
    if (settings->dump)
        dump_start_text(run->input.recording, &text);
    if (settings->header || run->request->header_only)
        header_text(run->input.recording, settings->full_header, &text);
    run->has_printed = text.size;
    output_flush(&run->output, &text);
}

static struct error *open_and_print(struct script_run *run)
{
    struct script_request *request = run->request;
    struct error *error = open_input(&request->input, &run->input);
    if (error)
        return error;

    run->progress = progress_start("reading");
    /* A pager would hold back the lines of a live recording. */
    if (recording_can_rewind(run->input.recording) && !request->runs_python)
        run->pager = pager_start();
    signal(SIGPIPE, SIG_IGN);
    run->output = output_standard();
    print_header(run);
    if (request->header_only)
        return error_first(output_error(&run->output), recording_header_error(run->input.recording));
    error = print_recording(run);
    if (!error)
        filter_report(&run->filter, run->input.warnings);
    return error;
}

int script_request_run(struct script_request *request)
{
    struct script_run run = {.request = request};
    struct error *error = open_and_print(&run);
    leave_pager(&run, error);

    plan_free(&run.plan);
    pipeline_free(&run.pipeline);
    filter_free(&run.filter);
    run.input.quiet = run.output.failure == EPIPE || request->runs_python;
    return close_input(&run.input, error);
}
