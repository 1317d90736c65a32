#include "cli/input.h"

#include "cli/janitor.h"
#include "cli/perf_link.h"
#include "tui/terminal.h"

#include <sys/stat.h>
#include <unistd.h>

bool take_input_option(struct input_options *options, const struct option_use *use)
{
    switch (use->spec ? use->spec->id : 0) {
    case INPUT_OPTION_PATH:
        options->recording.path = use->value;
        return true;
    case INPUT_OPTION_FORCE:
        options->recording.force = true;
        return true;
    case INPUT_OPTION_SYMFS:
        options->images.symfs = use->value;
        return true;
    case INPUT_OPTION_VMLINUX:
        options->images.vmlinux = use->value;
        return true;
    case INPUT_OPTION_IGNORE_VMLINUX:
        options->images.ignore_vmlinux = true;
        return true;
    case INPUT_OPTION_KALLSYMS:
        options->images.kallsyms = use->value;
        return true;
    case INPUT_OPTION_BUILDID_DIR:
        options->images.buildid_dir = use->value;
        return true;
    case INPUT_OPTION_DEMANGLE:
        options->images.no_demangle = use->negated;
        return true;
    case INPUT_OPTION_DEMANGLE_KERNEL:
        options->images.demangle_kernel = !use->negated;
        return true;
    default:
        return false;
    }
}

struct error *take_jobs_option(struct input_options *options, const struct option_use *use)
{
    const uint64_t most_jobs = 1024;
    uint64_t jobs;
    struct error *error = option_number(use, 1, most_jobs, &jobs);
    options->jobs = error ? 0 : (unsigned)jobs;
    return error;
}

const char *default_input_path(void)
{
    struct stat status;
    return fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) ? "-" : "perf.data";
}

static void tell_of_waiting(void *context UNUSED, const char *what)
{
    CLEANUP(text_free) struct text message = {0};
    text_printf(&message, "waiting for %s", what);
    report_message(text_string(&message));
    terminal_note_other_output();
}

struct error *open_input(const struct input_options *given, struct opened_input *input)
{
    struct input_options options = *given;
    if (!options.recording.path)
        options.recording.path = default_input_path();
    options.images.waiting = tell_of_waiting;
    options.on_temporary = janitor_start;
    return opened_input_init(input, &options);
}

struct pipeline_options input_pipeline(const struct opened_input *input, struct progress *progress)
{
    return (struct pipeline_options){
        .session = {input->recording, input->images, input->warnings},
        .query = {.jobs = input->options.jobs, .progress = progress_update, .progress_context = progress},
    };
}

void input_hand_over(const struct opened_input *input, const struct error *refusal)
{
    if (refusal && !input->options.images.bundle && !input->options.images.raw_memory &&
        !path_is_stream(input->options.recording.path) && !perf_link_names_stream())
        perf_link_hand_over(refusal);
}

int close_input(struct opened_input *input, struct error *error)
{
    opened_input_close(input);
    janitor_dismiss();
    if (input->warnings && !input->quiet)
        warnings_print(input->warnings);
    warnings_destroy(input->warnings);
    return error_report(error);
}

int close_inputs(struct opened_input *inputs, size_t count, struct error *error)
{
    for (struct opened_input *input = inputs + 1; input < inputs + count; input++) {
        opened_input_close(input);
        const struct warning *warning;
        for (size_t i = 0; input->warnings && (warning = warnings_at(input->warnings, i)); i++)
            warnings_put(inputs->warnings, warning);
        warnings_destroy(input->warnings);
    }
    return close_input(inputs, error);
}
