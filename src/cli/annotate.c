/* retread annotate: the code of each function, with what the recording says about each instruction. */
#include "annotate/annotate.h"
#include "annotate/browser/browser.h"
#include "cli/code_settings.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/pager.h"
#include "cli/perf_config.h"
#include "cli/perf_link.h"
#include "cli/progress.h"
#include "profile/count.h"

#include <errno.h>
#include <signal.h>

enum {
    STDIO,
    STDIO2,
    TUI,
    HTML,
    SYMBOL,
    DSOS,
    CPU,
    TIME,
    PIDS,
    TIDS,
    COMMS,
    CALL,
    PERCENT_LIMIT,
    PERCENT_TYPE,
    NR_SAMPLES,
    TOTAL_PERIOD,
    GROUP,
    SKIP_EMPTY,
    ITRACE,
    SOURCE,
    PRINT_LINE,
    FULL_PATHS,
    PREFIX,
    PREFIX_STRIP,
    ASM_RAW,
    SYNTAX,
    COLOR,
    AS_PERF,
    NOT_NEEDED,
    REFUSED,
};

static const struct option_spec option_specs[] = {
    INPUT_OPTIONS,
    {TUI, 0, "tui", NULL, "browse in the terminal (the default on one)"},
    {STDIO, 0, "stdio", NULL, "print text with addresses (the default otherwise)"},
    {STDIO2, 0, "stdio2", NULL, "print text in the browser's layout"},
    {HTML, 0, "html", "FILE", "write one self-contained web page"},
    {SYMBOL, 's', "symbol", "SYMBOL", "only this function, or those that match"},
    {DSOS, 'd', "dsos", "LIST", "only samples in these programs and libraries"},
    {CPU, 'C', "cpu", "LIST", "only samples from these CPUs, such as 0,2-3"},
    {TIME, 0, "time", "SPANS", "only START,STOP in seconds, or 10%/2, or 0%-10%", OPTION_WHOLE},
    {PIDS, 0, "pid", "LIST", "only these processes", OPTION_WHOLE},
    {TIDS, 0, "tid", "LIST", "only these threads", OPTION_WHOLE},
    {COMMS, 'c', "comms", "LIST", "only threads with these names", OPTION_WHOLE},
    {CALL, 0, "call", "FUNCTION:N", "only the Nth call of a function, as 'retread calls' numbers them",
     OPTION_WHOLE},
    {PERCENT_LIMIT, 0, "percent-limit", "PERCENT", "leave out functions with a smaller share"},
    {PERCENT_TYPE, 0, "percent-type", "TYPE",
     "local-period (default), local-hits, global-period, global-hits"},
    {NR_SAMPLES, 'n', "show-nr-samples", NULL, "show numbers of samples instead of percentages"},
    {TOTAL_PERIOD, 0, "show-total-period", NULL, "show sums of periods instead of percentages"},
    {GROUP, 0, "group", NULL, "show all events side by side, or none", OPTION_NEGATABLE},
    {SKIP_EMPTY, 0, "skip-empty", NULL, "no columns for events without samples"},
    {ITRACE, 0, "itrace", "LETTERS", "sample a trace as perf does, instead of counting it all",
     OPTION_VALUE_OPTIONAL | OPTION_NEGATABLE},
    {SOURCE, 0, "source", NULL, "show source and mark inlined code (the default)", OPTION_NEGATABLE},
    {PRINT_LINE, 'l', "print-line", NULL, "sum up by source line, and name the lines of hot code"},
    {FULL_PATHS, 'P', "full-paths", NULL, "name files with their directories"},
    {PREFIX, 0, "prefix", "DIR", "put this before absolute source paths"},
    {PREFIX_STRIP, 0, "prefix-strip", "N", "after taking this many directories off them"},
    {ASM_RAW, 0, "asm-raw", NULL, "show the bytes of each instruction", OPTION_NEGATABLE},
    {SYNTAX, 'M', "disassembler-style", "STYLE", "att (the default) or intel, for x86"},
    {COLOR, 0, "stdio-color", "WHEN", "colour the text: always, never or auto (the default)"},
    {AS_PERF, 0, "as-perf", NULL, "keep perf's habits, also where they are wrong", OPTION_WHOLE},
    DEMANGLE_OPTIONS,
    JOBS_OPTION,
    QUIET_OPTION,
    {NOT_NEEDED, 0, "objdump", "PATH", "accepted and not needed"},
    {NOT_NEEDED, 0, "addr2line", "PATH", NULL, OPTION_HIDDEN},
    {NOT_NEEDED, 'm', "modules", NULL, NULL, OPTION_HIDDEN},
    {NOT_NEEDED, 0, "skip-missing", NULL, NULL, OPTION_HIDDEN},
    {REFUSED, 0, "gtk", NULL, "use --html FILE", OPTION_REFUSED},
    {REFUSED, 'D', "dump-raw-trace", NULL, "use 'retread script -D'", OPTION_REFUSED},
    {REFUSED, 'v', "verbose", NULL, "-n shows the samples of each instruction", OPTION_REFUSED},
    {REFUSED, 0, "data-type", NULL, NULL, OPTION_REFUSED},
    {REFUSED, 0, "type-stat", NULL, NULL, OPTION_REFUSED},
    {REFUSED, 0, "insn-stat", NULL, NULL, OPTION_REFUSED},
};

struct request {
    struct input_options input;
    struct filter_options filter;
    struct annotate_options annotate;
    struct itrace itrace, flowless_itrace;
    bool view_given, source_given;
};

static bool wants_color_by_default(void)
{
    const char *refusal = getenv("NO_COLOR");
    return browser_is_usable() && !(refusal && *refusal);
}

static struct error *take_choice(struct annotate_options *options, const struct option_use *use)
{
    static const char *const types[] = {"local-period", "local-hits", "global-period", "global-hits", NULL};
    static const char *const colors[] = {"always", "never", "auto", NULL};
    int id = use->spec->id;
    size_t index = 0;
    struct error *error = option_choice(use, id == PERCENT_TYPE ? types : colors, &index);
    if (id == PERCENT_TYPE) {
        options->look.measure.by_hits = index & 1;
        options->look.measure.global = index & 2;
    } else {
        options->look.color = index == 0 || (index == 2 && wants_color_by_default());
    }
    return error;
}

static struct error *take_symbol(struct table_options *options, const char *symbol)
{
    if (options->symbol)
        return error_new(ERROR_USAGE, "annotate takes one symbol, not both '%s' and '%s'", options->symbol,
                         symbol);
    options->symbol = symbol;
    return NULL;
}

static struct error *take_shown(struct measure *measure, bool samples)
{
    if (measure->shown == (samples ? SHOW_PERIOD : SHOW_SAMPLES))
        return error_new(ERROR_USAGE,
                         "options --show-nr-samples and --show-total-period cannot be used together");
    measure->shown = samples ? SHOW_SAMPLES : SHOW_PERIOD;
    return NULL;
}

/* Takes an option that cannot be wrong. */
static void take_setting(struct request *request, const struct option_use *use)
{
    static const enum view views[] = {
        [STDIO] = VIEW_STDIO, [STDIO2] = VIEW_STDIO2, [TUI] = VIEW_BROWSER, [HTML] = VIEW_HTML};
    struct annotate_options *options = &request->annotate;
    switch (use->spec->id) {
    case STDIO:
    case STDIO2:
    case TUI:
    case HTML:
        options->view = views[use->spec->id];
        options->html_path = use->value;
        request->view_given = true;
        break;
    case DSOS:
        request->filter.dsos = use->value;
        break;
    case CPU:
        request->filter.cpus = use->value;
        break;
    case TIME:
        request->filter.time = use->value;
        break;
    case PIDS:
        request->filter.pids = use->value;
        break;
    case TIDS:
        request->filter.tids = use->value;
        break;
    case COMMS:
        request->filter.comms = use->value;
        break;
    case CALL:
        request->filter.call = use->value;
        request->input.keep_stream = true;
        break;
    case GROUP:
        options->tables.grouping = use->negated ? GROUP_NONE : GROUP_ALL;
        break;
    case AS_PERF:
        options->as_perf = true;
        break;
    case SKIP_EMPTY:
        options->tables.skip_empty = true;
        break;
    case SOURCE:
        options->look.hide_source = use->negated;
        request->source_given = true;
        break;
    case PRINT_LINE:
        options->look.print_lines = true;
        break;
    case FULL_PATHS:
        options->look.full_paths = true;
        break;
    case PREFIX:
        options->listing.prefix = use->value;
        break;
    case ASM_RAW:
        options->look.raw_code = !use->negated;
        break;
    default:
        break;
    }
}

static struct error *take_option(void *context, const struct option_use *use)
{
    struct request *request = context;
    struct annotate_options *options = &request->annotate;
    if (take_input_option(&request->input, use))
        return NULL;
    switch (use->spec ? use->spec->id : SYMBOL) {
    case SYMBOL:
        return take_symbol(&options->tables, use->value);
    case PERCENT_LIMIT:
        return option_percent(use, &options->tables.percent_limit);
    case PERCENT_TYPE:
    case COLOR:
        return take_choice(options, use);
    case NR_SAMPLES:
    case TOTAL_PERIOD:
        return take_shown(&options->look.measure, use->spec->id == NR_SAMPLES);
    case ITRACE:
        request->itrace.disabled = use->negated;
        return use->value && *use->value ? itrace_parse(use->value, &request->itrace) : NULL;
    case PREFIX_STRIP:
        return take_prefix_strip_option(&options->listing, use);
    case SYNTAX:
        return take_syntax_option(&options->listing, use);
    case INPUT_OPTION_JOBS:
        return take_jobs_option(&request->input, use);
    default:
        take_setting(request, use);
        return NULL;
    }
}

/* Takes those that depend on the view or on other options. */
static void take_late_defaults(struct request *request)
{
    struct view_options *look = &request->annotate.look;
    enum view view = request->annotate.view;
    look->labels.line_numbers = perf_config_flag("annotate", "show_linenr", view == VIEW_BROWSER);
    if (!request->source_given && (view == VIEW_BROWSER || view == VIEW_STDIO2))
        look->hide_source = perf_config_flag("annotate", "hide_src_code", false);
    if (look->measure.shown == SHOW_PERCENT && perf_config_flag("annotate", "show_total_period", false))
        look->measure.shown = SHOW_PERIOD;
    if (look->measure.shown == SHOW_PERCENT && perf_config_flag("annotate", "show_nr_samples", false))
        look->measure.shown = SHOW_SAMPLES;
}

/* Checks the options against each other, and works out those that follow from them. */
static struct error *complete(struct request *request)
{
    struct annotate_options *options = &request->annotate;
    struct error *error = check_prefix_options(&options->listing);
    if (error)
        return error;
    if (!request->view_given)
        options->view =
            browser_is_usable() && perf_config_flag("tui", "annotate", true) ? VIEW_BROWSER : VIEW_STDIO;
    else if (options->view == VIEW_BROWSER && !browser_is_usable())
        return error_advise(error_new(ERROR_USAGE, "option --tui needs a terminal"),
                            "use --stdio, --stdio2 or --html");
    take_late_defaults(request);

    bool text = options->view == VIEW_STDIO || options->view == VIEW_STDIO2;
    options->tables.totals_of_symbol = text;
    options->listing.wants_source = !options->look.hide_source || options->view == VIEW_BROWSER;
    if (options->look.hide_source)
        options->listing.need = SOURCE_NOT_NEEDED;
    else if (request->source_given || options->listing.prefix)
        options->listing.need = SOURCE_NEEDED;
    options->listing.wants_lines = options->look.print_lines || !text;
    options->listing.demangle = !request->input.images.no_demangle;
    request->filter.as_perf = options->as_perf;
    const struct filter_options *filter = &request->filter;
    options->filtered = filter->time || filter->pids || filter->tids || filter->comms || filter->call
                            ? " that pass the filters"
                        : filter->cpus || filter->dsos ? " that pass --cpu and --dsos"
                                                       : NULL;
    if (request->itrace.given || request->itrace.disabled)
        return NULL;
    request->itrace = (struct itrace){ITRACE_EVERY_INSTRUCTION};
    return itrace_parse(options->as_perf ? NULL : "i1ifmtbaM", &request->flowless_itrace);
}

static struct error *show(const struct request *request, struct profile *profile, struct opened_input *input)
{
    enum view view = request->annotate.view;
    pid_t pager = view == VIEW_STDIO || view == VIEW_STDIO2 ? pager_start() : 0;
    signal(SIGPIPE, SIG_IGN);
    struct output output = output_standard();
    struct error *error =
        annotate_show(profile, input->recording, &request->annotate, input->warnings, &output);
    input->quiet = !error && output.failure == EPIPE;
    pager_finish(pager);
    return error;
}

static struct error *annotate(const struct request *request, struct opened_input *input)
{
    CLEANUP(filter_free) struct filter filter = {0};
    struct error *error = annotate_check_architecture(input->recording);
    input_hand_over(input, error);
    if (error || (error = filter_init(&filter, &request->filter, input->recording)))
        return error;

    struct progress progress = progress_start("counting");
    struct pipeline_options options = input_pipeline(input, &progress);
    options.query.itrace = request->itrace;
    options.query.flowless_itrace = request->flowless_itrace;
    options.query.filter = &filter;
    options.query.only_counts = count_is_exact(&request->itrace) && !request->filter.time;
    options.query.perf_habits = request->annotate.as_perf;
    /* perf takes samples of every branch for samples like any others. */
    options.query.ignores_trace = request->annotate.as_perf && !recording_has_aux_trace(input->recording);
    CLEANUP(pipeline_free) struct pipeline pipeline = {0};
    error = pipeline_init(&pipeline, &options);
    input_hand_over(input, error);
    if (error)
        return error;
    struct profile profile = {.named_only = request->annotate.as_perf};
    struct error *damage = count_recording(&pipeline, &options.query, &(struct count_options){0}, &profile);
    progress_finish(&progress);
    if (!damage)
        filter_report(&filter, input->warnings);
    error = error_first(damage, show(request, &profile, input));
    profile_free(&profile);
    return error;
}

static int run(int argc, char **argv)
{
    struct request request = {.annotate.as_perf = is_perf_link(program_invocation_name)};
    request.annotate.look.color = wants_color_by_default();
    take_code_settings(&request.annotate.look, &request.annotate.listing, &request.input.images);
    struct error *error = options_parse(&annotate_command, argc, argv, take_option, &request);
    struct table_options *tables = &request.annotate.tables;
    if (!error && !(error = complete(&request)))
        error = name_filter_create("--symbol", tables->symbol,
                                   request.annotate.as_perf ? NAMES_OF_SYMBOLS : NAMES_OF_FUNCTIONS,
                                   &tables->names);
    if (!accept_command_line(error))
        return 1;
    if (tables->names && strchr(tables->symbol, ','))
        name_filter_add_whole(tables->names, tables->symbol);
    struct opened_input input;
    error = open_input(&request.input, &input);
    input_hand_over(&input, error);
    int status = close_input(&input, error ? error : annotate(&request, &input));
    name_filter_destroy(tables->names);
    return status;
}

const struct command annotate_command = {
    .name = "annotate",
    .summary = "Show the code of each function, with the samples or counts of each instruction",
    .synopsis = "[OPTIONS] [SYMBOL]",
    .examples = "  retread annotate                          browse perf.data in the terminal\n"
                "  retread annotate --stdio main             print one function\n"
                "  retread annotate --html report.html       write a page to attach to a bug report\n"
                "  retread annotate -i board.data --symfs sysroot   read a recording from another machine\n",
    .options = option_specs,
    .option_count = ARRAY_SIZE(option_specs),
    .run = run,
};
