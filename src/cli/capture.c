/* The capture command. */
#include "capture/capture.h"
#include "base/text.h"
#include "base/vec.h"
#include "base/warnings.h"
#include "cli/commands.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    MOST_LAST = 100000000 /* they are held in memory */
};

enum {
    OPT_OUTPUT,
    OPT_PID,
    OPT_START_AT,
    OPT_COUNT,
    OPT_AFTER,
    OPT_LAST,
    OPT_LIMIT,
    OPT_SKIP,
    OPT_QUIET,
    OPT_BRANCH_STACK,
    OPT_SINGLE_STEP,
    OPT_NO_ASLR,
    OPT_PATH,
    /* The rest are about Intel PT. */
    OPT_CPUS,
    OPT_PER_THREAD,
    OPT_NO_TIME,
    OPT_NO_RETURN_COMPRESSION,
    OPT_CYCLES,
    OPT_PSB_PERIOD,
};

static const struct option_spec option_specs[] = {
    {OPT_OUTPUT, 'o', "output", "FILE", "write the recording here (default perf.data)"},
    {OPT_PID, 'p', "pid", "PID", "trace a running process, and leave it running"},
    {OPT_START_AT, 0, "start-at", "FUNCTION",
     "trace only a call of FUNCTION, or from FILE:LINE to the return"},
    {OPT_COUNT, 0, "count", "N", "with --start-at, trace N calls (default 1)"},
    {OPT_AFTER, 0, "after", "N", "with --start-at, pass over the first N calls"},
    {OPT_LAST, 0, "last", "N", "keep only the last N instructions"},
    {OPT_LIMIT, 'n', "limit", "N", "end after N instructions, such as 500000, 20M or 1e6"},
    {OPT_SKIP, 0, "skip", "N", "leave out the first N instructions; the limit counts from there"},
    {OPT_QUIET, 'q', "quiet", NULL, "show no progress and no summary"},
    {OPT_BRANCH_STACK, 'b', "branch-stack", "PERIOD",
     "sample branch stacks every PERIOD instructions instead"},
    {OPT_SINGLE_STEP, 0, "single-step", NULL, "let the program run each instruction itself; much slower"},
    {OPT_NO_ASLR, 0, "no-aslr", NULL, "load the program at the same addresses every time"},
    {OPT_PATH, 0, "path", "FILE", "also list the thread and address of each instruction"},
    {OPT_CPUS, 0, "cpus", "N", "spread the threads over N virtual CPUs (default 4)"},
    {OPT_PER_THREAD, 0, "per-thread", NULL, "write a trace for each thread, not for each CPU"},
    {OPT_NO_TIME, 0, "no-time", NULL, "write no times; implies --per-thread"},
    {OPT_NO_RETURN_COMPRESSION, 0, "no-return-compression", NULL, "write the target of every return"},
    {OPT_CYCLES, 0, "cycles", NULL, "write cycle counts (CYC packets)"},
    {OPT_PSB_PERIOD, 0, "psb-period", "BYTES", "write a sync point every BYTES of trace (default 16384)"},
};

struct capture_settings {
    struct capture_options options;
    VEC(char *) command;
    const char *pt_option;   /* the name of one that was given */
    const char *call_option; /* likewise, of those that need --start-at */
    bool quiet;
    bool progress_shown;
};

static struct error *option_u32(const struct option_use *use, uint32_t least, uint32_t most, uint32_t *value)
{
    uint64_t number = 0;
    struct error *error = option_number(use, least, most, &number);
    *value = (uint32_t)number;
    return error;
}

static struct error *handle_pt_option(struct capture_options *options, const struct option_use *use)
{
    switch (use->spec->id) {
    case OPT_CPUS:
        return option_u32(use, 1, CAPTURE_MAX_CPUS, &options->cpus);
    case OPT_PSB_PERIOD:
        return option_u32(use, 64, 64 << 20, &options->psb_period);
    case OPT_NO_TIME:
        /* Without times nothing could say which thread a CPU was running. */
        options->no_time = options->per_thread = true;
        break;
    case OPT_PER_THREAD:
        options->per_thread = true;
        break;
    case OPT_NO_RETURN_COMPRESSION:
        options->no_return_compression = true;
        break;
    case OPT_CYCLES:
        options->cycles = true;
        break;
    }
    return NULL;
}

static struct error *handle_option(void *context, const struct option_use *use)
{
    struct capture_settings *settings = context;
    struct capture_options *options = &settings->options;
    if (!use->spec) {
        vec_push(&settings->command, (char *)use->value);
        return NULL;
    }
    switch (use->spec->id) {
    case OPT_PID: {
        uint32_t pid;
        struct error *error = option_u32(use, 1, INT32_MAX, &pid);
        options->pid = (int32_t)pid;
        return error;
    }
    case OPT_START_AT:
        options->start_at = use->value;
        break;
    case OPT_COUNT:
        settings->call_option = use->spec->name;
        return option_number(use, 1, UINT64_MAX, &options->count);
    case OPT_AFTER:
        settings->call_option = use->spec->name;
        return option_number(use, 0, UINT64_MAX, &options->after);
    case OPT_LAST:
        return option_number(use, 1, MOST_LAST, &options->last);
    case OPT_LIMIT:
        return option_number(use, 1, UINT64_MAX, &options->limit);
    case OPT_SKIP:
        return option_number(use, 0, UINT64_MAX, &options->skip);
    case OPT_BRANCH_STACK:
        return option_number(use, 1, INT64_MAX, &options->branch_stack_period);
    case OPT_OUTPUT:
        options->output = use->value;
        break;
    case OPT_PATH:
        options->path_file = use->value;
        break;
    case OPT_QUIET:
        settings->quiet = true;
        break;
    case OPT_SINGLE_STEP:
        options->single_step = true;
        break;
    case OPT_NO_ASLR:
        options->no_aslr = true;
        break;
    default:
        settings->pt_option = use->spec->name;
        return handle_pt_option(options, use);
    }
    return NULL;
}

static struct error *parse(int argc, char **argv, struct capture_settings *settings)
{
    struct error *error = options_parse(&capture_command, argc, argv, handle_option, settings);
    if (error)
        return error;
    const struct capture_options *options = &settings->options;
    if (!settings->command.count && !options->pid)
        return error_new(ERROR_USAGE,
                         "name a program to trace, as in 'retread capture -- ls -l', or give -p PID");
    if (options->pid && (settings->command.count || options->no_aslr))
        return error_new(ERROR_USAGE, "-p traces a process that is already running, so it cannot go with %s",
                         options->no_aslr ? "--no-aslr" : "a program to start");
    if (settings->call_option && !options->start_at)
        return error_new(ERROR_USAGE, "--%s counts calls, so it needs --start-at FUNCTION",
                         settings->call_option);
    if (options->start_at && !*options->start_at)
        return error_new(ERROR_USAGE, "--start-at needs a function or FILE:LINE");
    if (options->no_time && options->count > 1)
        return error_new(ERROR_USAGE,
                         "--count cannot go with --no-time, as times tell which callers each call had");
    if (settings->options.branch_stack_period && settings->pt_option)
        return error_new(ERROR_USAGE, "--%s is about Intel PT and cannot go with --branch-stack",
                         settings->pt_option);
    vec_push(&settings->command, NULL);
    settings->options.command = settings->command.items;
    return NULL;
}

/* The cursor goes back to the start of the line, so the program's own output overwrites this. */
static void show_progress(void *context, uint64_t instructions)
{
    struct capture_settings *settings = context;
    settings->progress_shown = true;
    fprintf(stderr, "retread: %" PRIu64 " instructions so far; Ctrl-C ends the capture\033[K\r",
            instructions);
}

static void show_notice(void *context, const char *message)
{
    if (((const struct capture_settings *)context)->progress_shown)
        fputs("\033[K", stderr);
    report_message(message);
}

static void summarise(const struct capture_settings *settings, const struct capture_result *result)
{
    const struct capture_options *options = &settings->options;
    CLEANUP(text_free) struct text message = {0};
    if (!result->instructions) {
        text_printf(&message, "nothing was traced, so %s holds no instructions: ", options->output);
        if (result->left_out)
            text_printf(&message, "only %" PRIu64 " ran, and --skip left them out", result->left_out);
        else
            text_add_string(&message, "no thread ran while it was followed");
        report_message(text_string(&message));
        return;
    }
    if (options->branch_stack_period > result->instructions) {
        text_printf(&message,
                    "%s holds no samples, as fewer instructions ran than the period of --branch-stack",
                    options->output);
        report_message(text_string(&message));
    }
    if (result->lost_rounds) {
        message.size = 0;
        text_printf(&message,
                    "%s lacks %" PRIu64 " rounds of a jump to itself, as at 0x%" PRIx64
                    ", which Intel PT cannot count",
                    options->output, result->lost_rounds, result->lost_address);
        report_message(text_string(&message));
    }
    if (settings->quiet)
        return;
    message.size = 0;
    text_printf(&message, "captured %s%" PRIu64 " instructions",
                options->last && result->left_out > options->skip ? "the last " : "", result->instructions);
    if (options->start_at)
        text_printf(&message, " of %" PRIu64 " call%s", result->calls, result->calls == 1 ? "" : "s");
    text_printf(&message, " in %s%s", options->output,
                result->interrupted                                   ? " (interrupted)"
                : result->reached_limit                               ? " (reached the limit)"
                : options->start_at && result->calls < options->count ? " (there were no more)"
                                                                      : "");
    report_message(text_string(&message));
}

static int run(int argc, char **argv)
{
    struct capture_settings settings = {
        .options = {.output = "perf.data", .count = 1, .cpus = 4, .psb_period = 16384}};
    struct capture_result result = {0};
    struct error *error = parse(argc, argv, &settings);
    if (!error) {
        settings.options.progress = !settings.quiet && isatty(STDERR_FILENO) ? show_progress : NULL;
        settings.options.notice = show_notice;
        settings.options.context = &settings;
        error = capture_run(&settings.options, &result);
    }
    if (settings.progress_shown)
        fputs("\033[K", stderr);
    if (!error)
        summarise(&settings, &result);
    vec_free(&settings.command);
    int failed = error_report(error);
    return result.status ? result.status : failed;
}

const struct command capture_command = {
    .name = "capture",
    .summary = "Trace an x86-64 program in software and write an Intel PT recording",
    .synopsis = "[OPTIONS] {-- PROGRAM [ARGUMENTS] | -p PID}",
    .examples = "  retread capture -- ls -l\n"
                "  retread capture -o python.data --limit 5M -- python3 -c pass\n"
                "  retread capture --start-at sqlite3_step --after 2 --count 3 -- sqlite3 orders.db .dump\n"
                "  retread capture -p 4242 --start-at server.c:120\n"
                "  retread capture --last 1M -- ./crashes\n"
                "  retread capture --branch-stack 1000 -- gzip -k notes.txt\n",
    .options = option_specs,
    .option_count = ARRAY_SIZE(option_specs),
    .options_end_at_operand = true,
    .run = run,
};
