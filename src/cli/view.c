/* retread view: browse a trace like a debugger that can go backwards. */
#include "view/view.h"
#include "cli/code_settings.h"
#include "cli/commands.h"
#include "cli/input.h"

enum {
    CALL,
    SYNTAX,
    PREFIX,
    PREFIX_STRIP,
};

static const struct option_spec option_specs[] = {
    INPUT_OPTIONS,
    {CALL, 0, "call", "FUNCTION:N", "only the Nth call of a function, as 'retread calls' numbers them"},
    {SYNTAX, 'M', "disassembler-style", "STYLE", "att (the default) or intel, for x86"},
    {PREFIX, 0, "prefix", "DIR", "put this before absolute source paths"},
    {PREFIX_STRIP, 0, "prefix-strip", "N", "after taking this many directories off them"},
    DEMANGLE_OPTIONS,
    JOBS_OPTION,
    QUIET_OPTION,
};

struct view_run {
    struct input_options input;
    struct filter_options filter;
    struct viewer_setup setup;
};

static struct error *take_option(void *context, const struct option_use *use)
{
    struct view_run *run = context;
    if (!use->spec)
        return error_advise(error_new(ERROR_USAGE, "unexpected argument '%s'", use->value),
                            "give the recording with -i");
    switch (use->spec->id) {
    case CALL:
        run->filter.call = use->value;
        return NULL;
    case SYNTAX:
        return take_syntax_option(&run->setup.listing, use);
    case PREFIX:
        run->setup.listing.prefix = use->value;
        return NULL;
    case PREFIX_STRIP:
        return take_prefix_strip_option(&run->setup.listing, use);
    case INPUT_OPTION_JOBS:
        return take_jobs_option(&run->input, use);
    default:
        take_input_option(&run->input, use);
        return NULL;
    }
}

static struct error *view(const struct view_run *run, struct opened_input *input)
{
    CLEANUP(filter_free) struct filter filter = {0};
    struct error *error = filter_init(&filter, &run->filter, input->recording);
    if (error)
        return error;
    struct pipeline_options options = input_pipeline(input, &(struct progress){0});
    options.query.filter = &filter;
    struct session *session = session_create(&options.session);
    struct viewer_setup setup = run->setup;
    setup.session = session;
    setup.query = &options.query;
    setup.listing.demangle = !run->input.images.no_demangle;
    bool has_shown = false;
    error = view_trace(&setup, &has_shown);
    input->quiet = has_shown && !error;
    session_destroy(session);
    return error;
}

static int run_view(int argc, char **argv)
{
    struct view_run run = {.input.keep_stream = true,
                           .setup = {.listing.need = SOURCE_NOT_NEEDED, .look.labels.line_numbers = true}};
    take_code_settings(&run.setup.look, &run.setup.listing, &run.input.images);
    struct error *error = options_parse(&view_command, argc, argv, take_option, &run);
    if (!accept_command_line(error ? error : check_prefix_options(&run.setup.listing)))
        return 1;
    struct opened_input input;
    error = open_input(&run.input, &input);
    return close_input(&input, error ? error : view(&run, &input));
}

const struct command view_command = {
    .name = "view",
    .summary = "Browse a trace in the terminal, like a debugger that can go backwards",
    .synopsis = "[OPTIONS]",
    .examples = "  retread view                    browse the calls in perf.data; ? lists the keys\n"
                "  retread view -i crash.data      then G goes to the last instruction, and S steps back\n"
                "  retread view --call parse:500   browse one call that 'retread calls parse' has listed\n",
    .options = option_specs,
    .option_count = ARRAY_SIZE(option_specs),
    .run = run_view,
};
