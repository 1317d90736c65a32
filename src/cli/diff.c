/* retread diff: where two runs of the same programs part. */
#include "answers/diff.h"
#include "cli/commands.h"
#include "cli/input.h"

/* As for cmp. */
enum {
    STATUS_SAME,
    STATUS_DIFFERENT,
    STATUS_TROUBLE,
};

enum {
    FROM,
    SYNTAX,
};

static const struct option_spec option_specs[] = {
    {FROM, 0, "from", "FUNCTION", "compare each thread from where it first runs this function"},
    {SYNTAX, 'M', "disassembler-style", "att|intel", "the syntax of x86 instructions"},
    {INPUT_OPTION_FORCE, 'f', "force", NULL, "read files that belong to another user"},
    LOOKUP_OPTIONS,
    DEMANGLE_OPTIONS,
    JOBS_OPTION,
    QUIET_OPTION,
};

struct diff_run {
    struct input_options input;
    const char *paths[2];
    const char *from;
    size_t syntax; /* enum disasm_syntax */
};

static struct error *take_option(void *context, const struct option_use *use)
{
    struct diff_run *run = context;
    if (!use->spec && run->paths[1])
        return error_new(ERROR_USAGE, "diff takes two recordings, and '%s' is a third", use->value);
    if (!use->spec)
        run->paths[run->paths[0] != NULL] = use->value;
    else if (use->spec->id == FROM)
        run->from = use->value;
    else if (use->spec->id == SYNTAX)
        return option_choice(use, (const char *const[]){"att", "intel", NULL}, &run->syntax);
    else if (!take_input_option(&run->input, use))
        return take_jobs_option(&run->input, use);
    return NULL;
}

static struct error *compare(const struct diff_run *run, const struct opened_input inputs[static 2],
                             bool *differ)
{
    struct progress progress = progress_start("comparing");
    const struct pipeline_options first = input_pipeline(&inputs[0], &progress),
                                  second = input_pipeline(&inputs[1], &progress);
    struct session *a = session_create(&first.session), *b = session_create(&second.session);
    CLEANUP(text_free) struct text out = {0};
    struct error *error = answer_diff(
        &(struct diff_question){{a, b}, &first.query, run->from, (enum disasm_syntax)run->syntax}, &out);
    progress_finish(&progress);
    session_destroy(a);
    session_destroy(b);
    *differ = out.size;
    struct output output = output_standard();
    output_flush(&output, &out);
    return error_first(error, output_error(&output));
}

static int run_diff(int argc, char **argv)
{
    struct diff_run run = {.input.keep_stream = true};
    struct error *error = options_parse(&diff_command, argc, argv, take_option, &run);
    if (!error && !run.paths[1])
        error = error_advise(error_new(ERROR_USAGE, "diff needs two recordings"),
                             "try 'retread diff good.data bad.data'");
    if (!accept_command_line(error))
        return STATUS_TROUBLE;
    struct opened_input inputs[2] = {0};
    error = NULL;
    for (size_t i = 0; i < 2 && !error; i++) {
        run.input.recording.path = run.paths[i];
        error = open_input(&run.input, &inputs[i]);
    }
    bool differ = false;
    error = error ? error : compare(&run, inputs, &differ);
    close_input(&inputs[0], NULL);
    return close_input(&inputs[1], error) ? STATUS_TROUBLE : differ ? STATUS_DIFFERENT : STATUS_SAME;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Find the first branch at which two traced runs of a program part",
    .synopsis = "[OPTIONS] A B",
    .examples =
        "  retread diff good.data bad.data               exit with 0 if they are the same, 1 if not, 2 on "
        "trouble\n"
        "  retread diff --from main good.data bad.data   pass over the loader and the C library's start\n",
    .options = option_specs,
    .option_count = ARRAY_SIZE(option_specs),
    .run = run_diff,
};
