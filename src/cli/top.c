/* retread top: report's browser on samples as they are taken. */
#include "annotate/browser/browser.h"
#include "cli/commands.h"
#include "cli/report_options.h"
#include "live/sampling.h"
#include "live/watch.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>

enum {
    EVENT,
    FREQUENCY,
    CALL_CHAINS,
    GRAPH,
    PID,
    ALL_CPUS,
    DELAY,
    ENTRIES,
    USUAL_FREQUENCY = 4000,
    USUAL_DELAY = 2,
    USUAL_ENTRIES = 20,
};

static const struct option_spec option_specs[] = {
    {PID, 'p', "pid", "PID", "sample this running process"},
    {ALL_CPUS, 'a', "all-cpus", NULL, "sample the whole machine (the default without a program)"},
    {EVENT, 'e', "event", "LIST", "the events to sample (cycles, or else cpu-clock)"},
    {FREQUENCY, 'F', "freq", "HZ", "how many samples to take a second (4000)"},
    {CALL_CHAINS, 'g', "call-chains", NULL, "take call chains, by the frame pointers"},
    {GRAPH, 0, "call-graph", "HOW", "the same, and how --stdio prints them, as in report"},
    {DELAY, 'd', "delay", "SECONDS", "the time between refreshes (2)"},
    {ENTRIES, 'E', "entries", "N", "how many entries --stdio prints each time (20)"},
    {INPUT_OPTION_PATH, 'i', "input", "FILE", "sample nothing, and read this pipe; - is standard input"},
    LOOKUP_OPTIONS,
    REPORT_OPTIONS,
    {REPORT_OPTION_COMMS, 0, "comms", "LIST", "only threads with these names"},
    {REPORT_OPTION_DSOS, 0, "dsos", "LIST", "only samples in these programs and libraries"},
    DEMANGLE_OPTIONS,
    QUIET_OPTION,
};

struct top {
    struct report_request request;
    struct sampling_options options;
    VEC(char *) command;
    uint64_t delay;
    const char *sampling_option; /* the last one that was given, or NULL */
    bool wants_all;
    struct sampling *sampling; /* or NULL */
    struct watch watch;
    struct warnings *warnings;
};

static volatile sig_atomic_t ending_signal;

static struct error *take_delay(const struct option_use *use, uint64_t *delay)
{
    char *end;
    double seconds = strtod(use->value, &end);
    if (*end || !(seconds >= 0.1 && seconds <= 1e6))
        return error_new(ERROR_USAGE, "option --delay needs from 0.1 to a million seconds, not '%s'",
                         use->value);
    *delay = (uint64_t)(seconds * NSEC_PER_SEC);
    return NULL;
}

/* perf top's --call-graph begins with the way in which chains are taken. */
static struct error *take_chains(struct top *top, const char *value)
{
    size_t first = strcspn(value, ",");
    top->options.rings.call_chains = true;
    if (!strncmp(value, "dwarf", 5) || !strncmp(value, "lbr", 3))
        return error_advise(
            error_new(ERROR_UNSUPPORTED, "top takes call chains only by the frame pointers"),
            "use 'perf record --call-graph %.*s --no-buffering -o - PROGRAM | retread top -i -'", (int)first,
            value);
    if (first == 2 && !strncmp(value, "fp", first))
        value += first + (value[first] == ',');
    return *value ? take_graph_option(&top->request, value) : NULL;
}

static struct error *take_option(void *context, const struct option_use *use)
{
    struct top *top = context;
    if (!use->spec) {
        vec_push(&top->command, (char *)use->value);
        return NULL;
    }
    struct error *error = NULL;
    uint64_t number = 0;
    int id = use->spec->id;
    if (id == EVENT || id == FREQUENCY || id == PID || id == ALL_CPUS)
        top->sampling_option = use->spec->name;
    switch (id) {
    case EVENT:
        return live_events_parse(use->value, &top->options.rings.events);
    case FREQUENCY:
        return option_number(use, 1, UINT32_MAX, &top->options.rings.frequency);
    case CALL_CHAINS:
    case GRAPH:
        return take_chains(top, use->value ? use->value : "");
    case PID:
        error = option_number(use, 1, INT32_MAX, &number);
        top->options.pid = (int32_t)number;
        return error;
    case ALL_CPUS:
        top->wants_all = true;
        return NULL;
    case DELAY:
        return take_delay(use, &top->delay);
    case ENTRIES:
        error = option_number(use, 1, UINT32_MAX, &number);
        top->request.look.most_entries = (size_t)number;
        return error;
    default:
        return take_report_option(&top->request, use);
    }
}

static struct error *complete(struct top *top)
{
    struct report_request *request = &top->request;
    const char *path = request->input.recording.path;
    if (path && (top->sampling_option || top->command.count))
        return error_new(ERROR_USAGE, "with --input nothing is sampled, so there is no use for %s%s",
                         top->sampling_option ? "--" : "",
                         top->sampling_option ? top->sampling_option : "a program");
    if (top->wants_all + (top->options.pid > 0) + (top->command.count > 0) > 1)
        return error_new(ERROR_USAGE, "choose only one of a program, --pid and --all-cpus");
    struct error *error = report_request_complete(request, "top", "dso,symbol");
    if (!error && sort_keys_need_branches(&request->ranking.keys))
        request->count.paths.branch_stacks = true;
    if (!error && request->count.paths.branch_stacks && !path)
        error = error_advise(error_new(ERROR_UNSUPPORTED, "top takes no branch stacks"),
                             "use 'perf record -b --no-buffering -o - PROGRAM | retread top -i -'");
    if (!top->options.rings.events.count)
        vec_push(&top->options.rings.events, (struct live_event){.is_default = true});
    if (top->command.count) {
        vec_push(&top->command, NULL);
        top->options.command = top->command.items;
    }
    top->options.silences_program = request->code.view == VIEW_BROWSER;
    request->count.paths.detail = sort_keys_detail(&request->ranking.keys, NSEC_PER_SEC);
    request->count.paths.call_chains = true;
    return error;
}

static void note_signal(int number)
{
    ending_signal = number;
}

static bool wants_end(UNUSED void *context)
{
    return ending_signal;
}

static bool update(void *context, int keyboard)
{
    struct top *top = context;
    bool has_refreshed = watch_update(&top->watch, keyboard);
    if (has_refreshed && top->watch.error && top->request.code.view == VIEW_BROWSER)
        warnings_add_error(top->warnings, "", top->watch.error);
    return has_refreshed;
}

static void clear(void *context)
{
    watch_clear(&((struct top *)context)->watch);
}

static void describe(void *context, struct text *out)
{
    const struct top *top = context;
    if (top->watch.has_ended)
        sampling_describe_end(top->sampling, out);
    else
        text_printf(out, "%" PRIu64 " samples a second", top->watch.rate);
    text_printf(out, ", %" PRIu64 " lost", top->watch.lost);
    if (top->sampling)
        sampling_describe(top->sampling, out);
    text_add_string(out, "  ");
}

static struct error *show_in_browser(struct top *top, struct opened_input *input)
{
    struct report_request *request = &top->request;
    CLEANUP(lister_free) struct lister lister;
    lister_init(&lister, &top->watch.profile, &request->code.listing, input->warnings);
    const struct browser_feed feed = {top, update, clear, describe, wants_end};
    struct error *error =
        browse(&(struct browser_setup){&lister, request->code.tables, &request->code.look,
                                       .ranking = &request->ranking, request->look.figures, &feed});
    input->quiet = !error;
    return error;
}

static struct error *show_as_text(struct top *top, struct opened_input *input)
{
    struct report_request *request = &top->request;
    struct output output = output_standard();
    CLEANUP(text_free) struct text title = {0};
    for (bool is_last = false; !is_last && !output.failure;) {
        if (!update(top, -1)) {
            if (!ending_signal)
                continue;
            watch_refresh(&top->watch);
        }
        is_last = ending_signal || top->watch.has_ended;
        CLEANUP(tables_free) struct tables tables = {0};
        tables_build(&tables, &top->watch.profile, &request->code.tables);
        text_add_string(&title, "# ");
        describe(top, &title);
        title.size -= 2;
        text_add_char(&title, '\n');
        output_flush(&output, &title);
        top->watch.shown.lost_samples = top->watch.lost;
        print_report(&top->watch.profile, &tables, &request->ranking, &request->look, &output);
    }
    input->quiet = output.failure == EPIPE;
    return output_error(&output);
}

static struct error *watch_input(struct top *top, struct opened_input *input)
{
    struct report_request *request = &top->request;
    const struct recording *recording = input->recording;
    CLEANUP(filter_free) struct filter narrowing = {0};
    CLEANUP(pipeline_free) struct pipeline pipeline = {0};
    const struct pipeline_options options = {{input->recording, input->images, input->warnings},
                                             {.itrace.disabled = true, .jobs = 1}};
    struct error *error =
        recording_has_aux_trace(recording)
            ? error_advise(error_new(ERROR_UNSUPPORTED,
                                     "%s holds a trace, which cannot be decoded before its end",
                                     recording_name(recording)),
                           "use 'retread report'")
            : filter_init(&narrowing, &request->narrowing, recording);
    if (error || (error = pipeline_init(&pipeline, &options)))
        return error;
    bool has_chains = false;
    for (size_t i = 0; i < recording_event_count(recording); i++)
        has_chains |= !!(recording_event(recording, i)->attr.sample_type & PERF_SAMPLE_CALLCHAIN);
    report_request_adapt(request, has_chains && !request->count.paths.branch_stacks);
    request->count.paths.narrowing = &narrowing;
    request->count.paths.resolver.recording = recording;
    top->watch = (struct watch){&pipeline, &request->count, top->delay};
    watch_start(&top->watch);
    /* The text has nothing to restore, and may be stuck in a write. So only its first Ctrl-C is put off. */
    bool browses = request->code.view == VIEW_BROWSER;
    const struct sigaction noting = {.sa_handler = note_signal, .sa_flags = browses ? 0 : (int)SA_RESETHAND};
    sigaction(SIGINT, &noting, NULL);
    if (browses) {
        sigaction(SIGTERM, &noting, NULL);
        sigaction(SIGHUP, &noting, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    error = browses ? show_in_browser(top, input) : show_as_text(top, input);
    return error_first(watch_finish(&top->watch), error);
}

static int run_sampled(struct top *top)
{
    struct input_options *options = &top->request.input;
    CLEANUP(text_free) struct text path = {0};
    struct warnings *notes = top->options.rings.warnings = warnings_create();
    int failure = 1;
    struct error *error =
        options->recording.path ? NULL : sampling_start(&top->options, &top->sampling, &failure);
    if (error) {
        warnings_destroy(notes);
        error_report(error);
        return failure;
    }
    if (top->sampling) {
        text_printf(&path, "/proc/self/fd/%d", sampling_stream(top->sampling));
        options->recording =
            (struct recording_options){.path = text_string(&path), .name = "the samples", .force = true};
    }
    struct opened_input input;
    error = open_input(options, &input);
    top->warnings = input.warnings;
    if (top->request.code.view == VIEW_STDIO)
        warnings_print(notes);
    for (size_t i = 0; top->request.code.view == VIEW_BROWSER && warnings_at(notes, i); i++)
        warnings_put(input.warnings, warnings_at(notes, i));
    warnings_destroy(notes);
    int status = close_input(&input, error ? error : watch_input(top, &input));
    int program_status = sampling_stop(top->sampling);
    return status ? status : ending_signal ? 0 : program_status;
}

static int run_top(int argc, char **argv)
{
    struct top top = {.options.rings.frequency = USUAL_FREQUENCY, .delay = USUAL_DELAY * NSEC_PER_SEC};
    report_request_init(&top.request, "top");
    top.request.look.most_entries = USUAL_ENTRIES;
    struct error *error = options_parse(&top_command, argc, argv, take_option, &top);
    int status = accept_command_line(error ? error : complete(&top)) ? run_sampled(&top) : 1;
    vec_free(&top.request.ranking.keys);
    vec_free(&top.options.rings.events);
    vec_free(&top.command);
    if (ending_signal && ending_signal != SIGINT) {
        signal(ending_signal, SIG_DFL);
        raise(ending_signal);
    }
    return status;
}

const struct command top_command = {
    .name = "top",
    .summary = "Show where a running program or the machine spends its time, live",
    .synopsis = "[OPTIONS] [-- PROGRAM [ARGUMENTS]]",
    .examples = "  retread top -g -- ./server                sample a program, with its call chains\n"
                "  retread top -p 4242                       sample a running process\n"
                "  retread top                               sample the whole machine\n"
                "  ssh board perf record -a --no-buffering -o - | retread top -i - --symfs sysroot\n",
    .options = option_specs,
    .option_count = ARRAY_SIZE(option_specs),
    .options_end_at_operand = true,
    .run = run_top,
};
