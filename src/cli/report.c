/* retread report: where the samples or the instructions of a recording are, with callers and callees. */
#include "annotate/browser/browser.h"
#include "cli/commands.h"
#include "cli/pager.h"
#include "cli/report_options.h"
#include "perfdata/features.h"

#include <errno.h>
#include <signal.h>

#define SAMPLE_KEYS "comm,dso,symbol"
#define BRANCH_KEYS "comm,dso_from,symbol_from,symbol_to,cycles"

enum {
    HTML,
    GRAPH,
    INVERTED,
    BRANCH_STACK,
    ITRACE,
    TIME,
    QUANTUM,
    CPU,
    PIDS,
    TIDS,
    CALL,
    STITCH_LBR,
    AS_PERF,
    REFUSED,
};

static const struct option_spec option_specs[] = {
    INPUT_OPTIONS,
    REPORT_OPTIONS,
    {HTML, 0, "html", "FILE", "write one self-contained web page, with a flame graph"},
    {GRAPH, 'g', "call-graph", "HOW", "graph, flat, folded or none; a threshold; caller or callee",
     OPTION_VALUE_OPTIONAL},
    {INVERTED, 'G', "inverted", NULL, "the same as -g caller"},
    {BRANCH_STACK, 'b', "branch-stack", NULL, "count the branches of samples (the default if they have any)",
     OPTION_NEGATABLE},
    {STITCH_LBR, 0, "stitch-lbr", NULL, "extend LBR call stacks from earlier samples"},
    {ITRACE, 0, "itrace", "LETTERS", "sample a trace as perf does, instead of following all its calls",
     OPTION_VALUE_OPTIONAL | OPTION_NEGATABLE},
    {TIME, 0, "time", "SPANS", "only START,STOP in seconds, or 10%/2, or 0%-10%"},
    {QUANTUM, 0, "time-quantum", "TIME", "the interval of -s time, in s, ms, us or ns (100ms)"},
    {CPU, 'C', "cpu", "LIST", "only these CPUs, such as 0,2-3"},
    {PIDS, 0, "pid", "LIST", "only these processes"},
    {TIDS, 0, "tid", "LIST", "only these threads"},
    {CALL, 0, "call", "FUNCTION:N", "only the Nth call of a function, as 'retread calls' numbers them",
     OPTION_WHOLE},
    {REPORT_OPTION_COMMS, 'c', "comms", "LIST", "only threads with these names"},
    {REPORT_OPTION_DSOS, 'd', "dsos", "LIST", "only samples in these programs and libraries"},
    {AS_PERF, 0, "as-perf", NULL, "keep perf's habits, also where they are wrong", OPTION_WHOLE},
    DEMANGLE_OPTIONS,
    JOBS_OPTION,
    QUIET_OPTION,
    {REFUSED, 0, "gtk", NULL, "use --html FILE", OPTION_REFUSED},
    {REFUSED, 'D', "dump-raw-trace", NULL, "use 'retread script -D'", OPTION_REFUSED},
    {REFUSED, 0, "header", NULL, "use 'retread script --header'", OPTION_REFUSED},
    {REFUSED, 0, "header-only", NULL, "use 'retread script --header-only'", OPTION_REFUSED},
    {REFUSED, 'F', "fields", "LIST", "choose columns with -s, -n and --show-total-period", OPTION_REFUSED},
    {REFUSED, 'H', "hierarchy", NULL, NULL, OPTION_REFUSED},
    {REFUSED, 0, "mem-mode", NULL, NULL, OPTION_REFUSED},
    {REFUSED, 0, "branch-history", NULL, NULL, OPTION_REFUSED},
};

struct report_run {
    struct report_request request;
    struct filter_options filter; /* what it refuses is no part of any total */
    struct itrace itrace;
    uint64_t quantum;
    bool wants_branches, refuses_branches, stitches;
    bool awaits_graph; /* the last word was a bare -g */
};

static struct error *take_quantum(const struct option_use *use, uint64_t *quantum)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    char *end;
    double value = strtod(use->value, &end), scale = 1;
    for (size_t i = 0; i < ARRAY_SIZE(units); i++, scale *= 1000) {
        if (!strcmp(end, units[i]) && value * scale >= 1 && value * scale < 1e18) {
            *quantum = (uint64_t)(value * scale);
            return NULL;
        }
    }
    return error_new(ERROR_USAGE, "option --time-quantum needs a time such as 10ms, not '%s'", use->value);
}

/* Takes an option that cannot be wrong. */
static void take_setting(struct report_run *run, const struct option_use *use)
{
    struct report_request *request = &run->request;
    switch (use->spec->id) {
    case HTML:
        request->code.view = VIEW_HTML;
        request->code.html_path = use->value;
        request->view_given = true;
        break;
    case INVERTED:
        request->look.graph.from_callee = false;
        request->order_given = true;
        break;
    case BRANCH_STACK:
        run->refuses_branches = use->negated;
        run->wants_branches = !use->negated;
        break;
    case TIME:
        request->look.times = run->filter.time = use->value;
        break;
    case CPU:
        run->filter.cpus = use->value;
        break;
    case PIDS:
        request->narrowing.pids = use->value;
        break;
    case TIDS:
        request->narrowing.tids = use->value;
        break;
    case CALL:
        run->filter.call = use->value;
        request->input.keep_stream = true;
        break;
    case STITCH_LBR:
        run->stitches = true;
        break;
    default:
        request->code.as_perf = true;
    }
}

static struct error *take_option(void *context, const struct option_use *use)
{
    struct report_run *run = context;
    bool awaited = run->awaits_graph;
    run->awaits_graph = use->spec && use->spec->id == GRAPH && !use->value;
    if (!use->spec && awaited)
        return take_graph_option(&run->request, use->value);
    if (!use->spec)
        return error_advise(error_new(ERROR_USAGE, "report takes no operand such as '%s'", use->value),
                            "name a recording with -i, or a function with --symbols");
    switch (use->spec->id) {
    case GRAPH:
        return use->value ? take_graph_option(&run->request, use->value) : NULL;
    case ITRACE:
        run->itrace.disabled = use->negated;
        return use->negated ? NULL
                            : itrace_parse(use->value && *use->value ? use->value : "i100us", &run->itrace);
    case QUANTUM:
        return take_quantum(use, &run->quantum);
    case INPUT_OPTION_JOBS:
        return take_jobs_option(&run->request.input, use);
    default:
        if (use->spec->id >= REPORT_OPTION_FIRST)
            return take_report_option(&run->request, use);
        take_setting(run, use);
        return NULL;
    }
}

static bool has_branch_stacks(const struct report_run *run, const struct recording *recording)
{
    for (size_t i = 0; i < recording_event_count(recording); i++) {
        const struct perf_event_attr *attr = &recording_event(recording, i)->attr;
        if ((attr->sample_type & PERF_SAMPLE_BRANCH_STACK) &&
            !(attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
            return true;
    }
    return run->itrace.last_branches || run->itrace.add_last_branches;
}

/* As in perf, branch stacks are counted if they were recorded with -b or -j. A page has no place for them. */
static struct error *choose_what_counts(struct report_run *run, const struct recording *recording)
{
    struct report_request *request = &run->request;
    struct path_counter_options *options = &request->count.paths;
    bool needs_branches = run->wants_branches || sort_keys_need_branches(&request->ranking.keys);
    if (needs_branches && (run->refuses_branches || !has_branch_stacks(run, recording)))
        return error_advise(
            error_new(ERROR_USAGE, "%s has no branch stacks to count", recording_name(recording)),
            "record with 'perf record -b', or make them of a trace with --itrace=i1000il");
    bool has_asked = needs_branches || run->itrace.last_branches || run->itrace.add_last_branches ||
                     features_has(recording_features(recording), FEATURE_BRANCH_STACK);
    options->branch_stacks = has_asked && !run->refuses_branches && request->code.view != VIEW_HTML &&
                             has_branch_stacks(run, recording);
    if (options->branch_stacks && !request->sort) {
        request->ranking.keys.count = 0;
        error_free(sort_keys_parse(BRANCH_KEYS, &request->ranking.keys));
    }
    options->detail = sort_keys_detail(&request->ranking.keys, run->quantum);
    options->call_chains = request->look.graph.layout != LAYOUT_NO_GRAPH || request->ranking.children ||
                           request->code.view != VIEW_STDIO;
    options->resolver.recording = recording;
    options->resolver.max_stack = itrace_max_stack(&run->itrace, options->resolver.max_stack);
    return NULL;
}

static struct error *configure_query(const struct report_run *run, const struct recording *recording,
                                     struct query *query)
{
    bool as_perf = run->request.code.as_perf;
    query->itrace = run->itrace;
    query->perf_habits = as_perf;
    /* perf takes samples of every branch for samples like any others. */
    query->ignores_trace = as_perf && !recording_has_aux_trace(recording);
    if (run->itrace.given || run->itrace.disabled) {
        query->only_counts = count_is_exact(&run->itrace) && !run->itrace.callchain &&
                             !run->itrace.last_branches && !run->filter.time &&
                             !run->request.count.paths.detail.interval;
        return NULL;
    }
    query->itrace = (struct itrace){ITRACE_EVERY_INSTRUCTION, .errors = true, .every_error = true};
    query->wants_stacks = true;
    query->perf_habits = false;
    return itrace_parse(as_perf ? NULL : "i1ifmtbaM", &query->flowless_itrace);
}

static struct error *show_page(struct report_request *request, struct profile *profile,
                               struct opened_input *input, struct output *output)
{
    request->code.tables.keeps_nameless = false;
    request->code.tables.narrowing = request->count.paths.narrowing;
    request->code.look.least_total = request->ranking.percent_limit / 100;
    return annotate_show(profile, input->recording, &request->code, input->warnings, output);
}

/* The browser has shown the warnings, so they are not printed after it. */
static struct error *show_browser(const struct report_request *request, struct profile *profile,
                                  struct opened_input *input, const struct error *damage)
{
    if (damage)
        warnings_add_error(input->warnings, "only a part is shown: ", damage);
    CLEANUP(lister_free) struct lister lister;
    lister_init(&lister, profile, &request->code.listing, input->warnings);
    struct error *error =
        browse(&(struct browser_setup){&lister, request->code.tables, &request->code.look,
                                       .ranking = &request->ranking, request->look.figures});
    input->quiet = !error;
    return error;
}

static struct error *show(struct report_run *run, struct profile *profile, struct opened_input *input,
                          const struct error *damage)
{
    struct report_request *request = &run->request;
    report_request_adapt(request, profile->paths->has_stacks);
    request->look.figures.samples |= profile->paths->has_calls && request->code.view == VIEW_STDIO;
    CLEANUP(tables_free) struct tables tables = {0};
    tables_build(&tables, profile, &request->code.tables);
    if (!tables.list.count)
        return error_new(
            ERROR_USAGE, "%s: there are no samples%s", recording_name(input->recording),
            profile->paths->left_out || run->filter.time || run->filter.cpus ? " that pass the filters" : "");
    if (request->code.view == VIEW_BROWSER)
        return show_browser(request, profile, input, damage);
    pid_t pager = request->code.view == VIEW_STDIO ? pager_start() : 0;
    signal(SIGPIPE, SIG_IGN);
    struct output output = output_standard();
    struct error *error = NULL;
    if (request->code.view == VIEW_HTML)
        error = show_page(request, profile, input, &output);
    else
        print_report(profile, &tables, &request->ranking, &request->look, &output);
    input->quiet = output.failure == EPIPE;
    pager_finish(pager);
    return error_first(error, output_error(&output));
}

static struct error *report(struct report_run *run, struct opened_input *input)
{
    struct report_request *request = &run->request;
    const struct recording *recording = input->recording;
    if (features_has(recording_features(recording), FEATURE_STAT))
        return stat_counts_error(recording);
    CLEANUP(filter_free) struct filter filter = {0};
    CLEANUP(filter_free) struct filter narrowing = {0};
    struct progress progress = progress_start("counting");
    struct pipeline_options options = input_pipeline(input, &progress);
    options.query.filter = &filter;
    CLEANUP(pipeline_free) struct pipeline pipeline = {0};
    struct error *error;
    if ((error = filter_init(&filter, &run->filter, recording)) ||
        (error = filter_init(&narrowing, &request->narrowing, recording)) ||
        (error = choose_what_counts(run, recording)) ||
        (error = configure_query(run, recording, &options.query)) ||
        (error = pipeline_init(&pipeline, &options)))
        return error;
    request->count.paths.narrowing = &narrowing;
    request->count.paths.resolver.stitch_depth =
        run->stitches ? find_stitch_depth(recording, input->warnings) : 0;

    struct paths paths = {0};
    struct profile profile = {.paths = &paths, .named_only = request->code.as_perf};
    struct error *damage = count_recording(&pipeline, &options.query, &request->count, &profile);
    progress_finish(&progress);
    if (!damage) {
        filter_report(&filter, input->warnings);
        filter_report(&narrowing, input->warnings);
    }
    error = show(run, &profile, input, damage);
    paths_free(&paths);
    profile_free(&profile);
    return error_first(damage, error);
}

static int run_report(int argc, char **argv)
{
    struct report_run run = {.quantum = NSEC_PER_SEC / 10};
    report_request_init(&run.request, "report");
    struct error *error = options_parse(&report_command, argc, argv, take_option, &run);
    int status = 1;
    if (accept_command_line(error ? error : report_request_complete(&run.request, "report", SAMPLE_KEYS))) {
        struct opened_input input;
        error = open_input(&run.request.input, &input);
        status = close_input(&input, error ? error : report(&run, &input));
    }
    vec_free(&run.request.ranking.keys);
    return status;
}

const struct command report_command = {
    .name = "report",
    .summary = "Show where the time goes, with the callers and callees of each function",
    .synopsis = "[OPTIONS]",
    .examples =
        "  retread report                            browse perf.data in the terminal\n"
        "  retread report --stdio --no-children      print each function's own share, with its callers\n"
        "  retread report -g none -s dso,srcline     print the shares of source lines\n"
        "  retread report --html profile.html        write a page with a flame graph\n",
    .options = option_specs,
    .option_count = ARRAY_SIZE(option_specs),
    .run = run_report,
};
