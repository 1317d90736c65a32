/* retread bundle */
#include "bundle/pack.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/progress.h"

#include <inttypes.h>

enum bundle_option {
    OPTION_OUTPUT = 1,
    OPTION_SOURCE,
    OPTION_QUIET,
};

static const struct option_spec option_specs[] = {
    {OPTION_OUTPUT, 'o', "output", "FILE", "the .tar.zst file to write; - is standard output"},
    INPUT_OPTIONS,
    JOBS_OPTION,
    {OPTION_SOURCE, 0, "source", NULL, "add the source files of the functions that ran"},
    {OPTION_QUIET, 'q', "quiet", NULL, "print no warnings, and do not say what was written"},
};

struct bundle_settings {
    struct input_options input;
    const char *output;
    bool with_source, quiet;
};

static struct error *take_option(void *context, const struct option_use *use)
{
    struct bundle_settings *settings = context;
    if (!use->spec)
        return error_advise(error_new(ERROR_USAGE, "unexpected argument '%s'", use->value),
                            "give the recording with -i and the bundle with -o");
    if (use->spec->id == INPUT_OPTION_JOBS)
        return take_jobs_option(&settings->input, use);
    take_input_option(&settings->input, use);
    if (use->spec->id == OPTION_OUTPUT)
        settings->output = use->value;
    settings->with_source |= use->spec->id == OPTION_SOURCE;
    settings->quiet |= use->spec->id == OPTION_QUIET;
    return NULL;
}

static struct error *pack(const struct bundle_settings *settings, const struct opened_input *input,
                          struct pack_result *result)
{
    struct progress progress = progress_start("bundling");
    struct pack_options options = {
        .output = settings->output,
        .pipeline = input_pipeline(input, &progress),
        .origin = input->options.recording,
        .raw_memory = input->options.images.raw_memory,
        .with_source = settings->with_source,
    };
    struct error *error = bundle_pack(&options, result);
    progress_finish(&progress);
    return error;
}

static int run(int argc, char **argv)
{
    struct bundle_settings settings = {.input.keep_stream = true};
    struct error *error = options_parse(&bundle_command, argc, argv, take_option, &settings);
    if (!error && (!settings.output || !*settings.output))
        error = error_new(ERROR_USAGE, "name the bundle with -o, as in 'retread bundle -o trace.tar.zst'");
    if (settings.quiet)
        warnings_hide();
    if (!accept_command_line(error))
        return 1;
    struct opened_input input;
    struct pack_result result = {0};
    error = open_input(&settings.input, &input);
    int status = close_input(&input, error ? error : pack(&settings, &input, &result));
    if (status == 0 && !settings.quiet) {
        CLEANUP(text_free) struct text summary = {0};
        text_printf(&summary, "wrote %s: the recording and %zu file%s, %" PRIu64 " bytes", settings.output,
                    result.file_count, result.file_count == 1 ? "" : "s", result.size);
        report_message(text_string(&summary));
    }
    return status;
}

const struct command bundle_command = {
    .name = "bundle",
    .summary = "Pack a recording with the programs and symbols that it needs, for use on any machine",
    .synopsis = "-o FILE [OPTIONS]",
    .examples = "  retread bundle -o trace.tar.zst\n"
                "  retread bundle -i board.data --symfs rootfs --vmlinux vmlinux --source -o board.tar.zst\n"
                "  retread script --insn-trace -i trace.tar.zst\n",
    .options = option_specs,
    .option_count = ARRAY_SIZE(option_specs),
    .run = run,
};
