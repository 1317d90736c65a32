/* retread script with a format that adds recordings up into one profile. */
#include "base/pool.h"
#include "cli/script.h"
#include "export/profile_format.h"
#include "profile/edge_count.h"

#include <signal.h>

struct profile_run {
    const struct script_request *request;
    const struct profile_format *format;
    struct filter filter;
    struct edge_profile profile;
    VEC(struct opened_input) inputs;
    unsigned threads;
    struct error *damage; /* why the first recording that ended early did */
};

static struct error *check_source(const struct profile_run *run, const struct pipeline *pipeline)
{
    const struct recording *recording = pipeline->session->setup.recording;
    if (decoding_has_flow(pipeline->decoding))
        return NULL;
    bool takes_stacks = run->format->takes_branch_stacks;
    for (size_t i = 0; takes_stacks && i < recording_event_count(recording); i++)
        if (event_has_whole_branch_stack(recording_event(recording, i)))
            return NULL;
    return error_advise(error_new(ERROR_USAGE, "%s holds no trace%s, which --format %s needs",
                                  recording_name(recording),
                                  takes_stacks ? " and no stacks of all branches" : "", run->format->name),
                        "record with %s'perf record -e intel_pt//u', '-e cs_etm//u' or 'retread capture'",
                        takes_stacks ? "'perf record -b', " : "");
}

/* All recordings share one filter, which thus knows the names that match in none. Only times are their own.
 */
static struct error *prepare_filter(struct profile_run *run, const struct recording *recording)
{
    const struct filter_options *options = &run->request->settings.filter;
    if (run->inputs.count == 1)
        return filter_init(&run->filter, options, recording);
    CLEANUP(filter_free) struct filter own = {0};
    struct error *error =
        filter_init(&own, &(struct filter_options){.time = options->time, .cpus = options->cpus}, recording);
    SWAP(own.times, run->filter.times);
    return error;
}

static struct error *count_input(struct profile_run *run, const struct opened_input *input)
{
    struct error *error = prepare_filter(run, input->recording);
    if (error)
        return error;
    struct progress progress = progress_start("counting");
    struct pipeline_options options = input_pipeline(input, &progress);
    options.query.filter = &run->filter;
    options.query.itrace = run->request->settings.itrace;
    edge_count_configure(&options.query);
    CLEANUP(pipeline_free) struct pipeline pipeline = {0};
    error = pipeline_init(&pipeline, &options);
    run->threads = !error && cursor_pool(pipeline.cursor) ? pool_size(cursor_pool(pipeline.cursor)) : 1;
    error = error ? error : check_source(run, &pipeline);
    if (!error)
        run->damage =
            error_first(run->damage, edge_count_recording(&run->profile, pipeline.session, pipeline.cursor));
    progress_finish(&progress);
    return error;
}

static struct error *add_recording(struct profile_run *run, const char *path)
{
    struct input_options options = run->request->input;
    options.recording.path = path;
    struct opened_input *input = &run->inputs.items[run->inputs.count++];
    struct error *error = open_input(&options, input);
    error = error ? error : count_input(run, input);
    if (!error && !run->profile.needs_recording) {
        opened_input_close(input);
        *input = (struct opened_input){.warnings = input->warnings};
    }
    return error;
}

static struct error *write_profile(struct profile_run *run)
{
    edge_profile_settle(&run->profile);
    filter_report(&run->filter, run->inputs.items[0].warnings);
    CLEANUP(text_free) struct text text = {0};
    struct error *error = run->format->write(&(struct profile_job){&run->profile, run->threads}, &text);
    if (error)
        return error;
    signal(SIGPIPE, SIG_IGN);
    struct output output = output_standard();
    output_flush(&output, &text);
    return output_error(&output);
}

int script_write_profile(const struct script_request *request, const struct profile_format *format)
{
    struct profile_run run = {request, format, .profile = {&run.filter, format->by_default}};
    size_t count = MAX(request->paths.count, 1);
    vec_reach(&run.inputs, count - 1);
    run.inputs.count = 0;
    struct error *error = NULL;
    for (size_t i = 0; i < count && !error; i++)
        error = add_recording(&run, request->paths.count ? request->paths.items[i] : NULL);
    error = error ? error : write_profile(&run);
    error = error_first(run.damage, error);
    edge_profile_free(&run.profile);
    filter_free(&run.filter);
    int status = close_inputs(run.inputs.items, run.inputs.count, error);
    vec_free(&run.inputs);
    return status;
}
