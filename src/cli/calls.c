/* retread calls: how long each call in a trace took, and why one was slow. */
#include "answers/calls.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/pager.h"

#include <errno.h>
#include <signal.h>

enum {
    SLOWEST,
    EXPLAIN,
    FORMAT,
    TIME,
    CPU,
    PIDS,
    TIDS,
    COMMS,
};

static const struct option_spec option_specs[] = {
    INPUT_OPTIONS,
    {SLOWEST, 0, "slowest", "N", "list only the N slowest calls of the function"},
    {EXPLAIN, 0, "explain", NULL, "say where each of them leaves the usual path, and what it then ran"},
    {FORMAT, 0, "format", "jsonl", "write an object for each call, not text"},
    {TIME, 0, "time", "SPANS", "only calls that start in START,STOP in seconds, or 10%/2, or 0%-10%"},
    {CPU, 'C', "cpu", "LIST", "only calls that start on these CPUs, such as 0,2-3"},
    {PIDS, 0, "pid", "LIST", "only these processes"},
    {TIDS, 0, "tid", "LIST", "only these threads"},
    {COMMS, 'c', "comms", "LIST", "only threads with these names"},
    DEMANGLE_OPTIONS,
    JOBS_OPTION,
    QUIET_OPTION,
};

struct calls_run {
    struct input_options input;
    struct filter_options filter;
    struct calls_question question;
    struct progress progress;
    pid_t pager;
};

static struct error *take_option(void *context, const struct option_use *use)
{
    struct calls_run *run = context;
    if (!use->spec && run->question.function)
        return error_advise(error_new(ERROR_USAGE, "unexpected argument '%s'", use->value),
                            "name one function, and give the recording with -i");
    if (!use->spec) {
        run->question.function = use->value;
        return NULL;
    }
    const char **const lists[] = {[TIME] = &run->filter.time,
                                  [CPU] = &run->filter.cpus,
                                  [PIDS] = &run->filter.pids,
                                  [TIDS] = &run->filter.tids,
                                  [COMMS] = &run->filter.comms};
    switch (use->spec->id) {
    case SLOWEST:
        return option_number(use, 1, UINT32_MAX, &run->question.slowest);
    case EXPLAIN:
        run->question.explains = true;
        return NULL;
    case FORMAT:
        run->question.as_jsonl = true;
        return option_choice(use, (const char *const[]){"jsonl", NULL}, &(size_t){0});
    case INPUT_OPTION_JOBS:
        return take_jobs_option(&run->input, use);
    default:
        if (!take_input_option(&run->input, use))
            *lists[use->spec->id] = use->value;
        return NULL;
    }
}

static void start_output(void *context)
{
    struct calls_run *run = context;
    progress_finish(&run->progress);
    run->pager = pager_start();
    signal(SIGPIPE, SIG_IGN);
}

static struct error *answer(struct calls_run *run, struct opened_input *input)
{
    CLEANUP(filter_free) struct filter filter = {0};
    run->progress = progress_start("reading");
    struct pipeline_options options = input_pipeline(input, &run->progress);
    struct error *error = filter_init(&filter, &run->filter, input->recording);
    if (error)
        return error;
    struct session *session = session_create(&options.session);
    struct output output = output_standard();
    struct calls_question question = run->question;
    question.filter = &filter;
    error = answer_calls(&question, session, &options.query, &output);
    progress_finish(&run->progress);
    pager_finish(run->pager);
    filter_report(&filter, input->warnings);
    session_destroy(session);
    input->quiet = output.failure == EPIPE;
    return error;
}

static int run_calls(int argc, char **argv)
{
    struct calls_run run = {.input.keep_stream = true,
                            .question = {.before_output = start_output, .context = &run}};
    struct error *error = options_parse(&calls_command, argc, argv, take_option, &run);
    if (!error && !run.question.function && (run.question.slowest || run.question.explains))
        error = error_advise(error_new(ERROR_USAGE, "--slowest and --explain need a function"),
                             "'retread calls' alone lists the functions");
    if (!accept_command_line(error))
        return 1;
    struct opened_input input;
    error = open_input(&run.input, &input);
    return close_input(&input, error ? error : answer(&run, &input));
}

const struct command calls_command = {
    .name = "calls",
    .summary = "Tell how long the calls in a trace took, and why the slowest were slow",
    .synopsis = "[OPTIONS] [FUNCTION]",
    .examples =
        "  retread calls                               list each function's calls and their durations\n"
        "  retread calls parse                         show its histogram, callers and callees\n"
        "  retread calls parse --slowest 3 --explain   say why three of its calls were slow\n"
        "  retread calls parse --format jsonl          write an object for each of its calls\n",
    .options = option_specs,
    .option_count = ARRAY_SIZE(option_specs),
    .run = run_calls,
};
