/* retread check */
#include "check/problems.h"
#include "check/report.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/progress.h"

enum {
    GAPS_LISTED = 3
};

enum check_option {
    OPTION_ALL = 1,
    OPTION_STRICT,
};

static const struct option_spec option_specs[] = {
    INPUT_OPTIONS,
    JOBS_OPTION,
    {OPTION_ALL, 'a', "all", NULL, "list every gap, not the first three of each cause"},
    {OPTION_STRICT, 0, "strict", NULL, "exit with status 1 if there is any problem"},
};

struct check_settings {
    struct input_options input;
    bool all, strict;
};

static struct error *take_option(void *context, const struct option_use *use)
{
    struct check_settings *settings = context;
    if (!use->spec)
        return error_advise(error_new(ERROR_USAGE, "unexpected argument '%s'", use->value),
                            "give the recording with -i");
    if (use->spec->id == INPUT_OPTION_JOBS)
        return take_jobs_option(&settings->input, use);
    take_input_option(&settings->input, use);
    settings->all |= use->spec->id == OPTION_ALL;
    settings->strict |= use->spec->id == OPTION_STRICT;
    return NULL;
}

static struct error *check(const struct check_settings *settings, const struct opened_input *input,
                           size_t *problems)
{
    struct progress progress = progress_start("checking");
    struct survey_options options = {input_pipeline(input, &progress),
                                     settings->all ? SIZE_MAX : GAPS_LISTED};
    struct survey survey;
    struct error *damage = survey_run(&options, &survey);
    progress_finish(&progress);
    if (damage)
        warnings_add_error(input->warnings, "", damage);

    CLEANUP(text_free) struct text report = {0};
    report_contents(&survey, input->recording, &report);
    *problems = report_problems(&survey, input->warnings, &report);
    survey_free(&survey);
    struct output output = output_standard();
    output_flush(&output, &report);
    return error_first(output_error(&output), damage);
}

static int run(int argc, char **argv)
{
    struct check_settings settings = {0};
    struct error *error = options_parse(&check_command, argc, argv, take_option, &settings);
    if (!accept_command_line(error))
        return 1;
    struct opened_input input;
    size_t problems = 0;
    error = open_input(&settings.input, &input);
    if (!error) {
        error = check(&settings, &input, &problems);
        input.quiet = true;
    }
    return close_input(&input, error) || (settings.strict && problems);
}

const struct command check_command = {
    .name = "check",
    .summary = "Tell what a recording holds, how much of it decodes, and how to mend the rest",
    .synopsis = "[OPTIONS]",
    .examples = "  retread check\n"
                "  retread check -i board.data --symfs rootfs\n"
                "  retread check --strict -i trace.tar.zst\n",
    .options = option_specs,
    .option_count = ARRAY_SIZE(option_specs),
    .run = run,
};
