#include "export/format.h"

#include "export/profile_format.h"
#include "export/writers.h"

#include <unistd.h>

static const struct format {
    const char *name;
    struct error *(*write)(const struct export_job *job);
    bool follows_calls; /* of a trace, instead of taking samples from it */
    bool is_binary;
} formats[] = {
    {"jsonl", write_jsonl},
    {"folded", write_folded, .follows_calls = true},
    {"perfetto", write_perfetto, .follows_calls = true, .is_binary = true},
};

static const struct format *find_format(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    return NULL;
}

/* The first option in SETTINGS that only makes sense for text, or NULL. */
static const char *text_option(const struct script_settings *settings)
{
    const struct {
        bool given;
        const char *name;
    } options[] = {
        {settings->dump, "-D"},
        {settings->header || settings->full_header, "--header"},
        {settings->shown_records || settings->show_rounds, "--show-*-events"},
        {settings->time_style != TIME_ABSOLUTE, "--reltime or --deltatime"},
        {settings->per_event_files, "--per-event-dump"},
        {settings->dlfilter, "--dlfilter"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(options); i++)
        if (options[i].given)
            return options[i].name;
    return NULL;
}

struct error *format_check(const char *name, const struct script_settings *settings)
{
    const struct format *format = find_format(name);
    const struct profile_format *profile = profile_format_find(name);
    if (!format && !profile)
        return error_advise(error_new(ERROR_USAGE, "there is no format '%s'", name),
                            "choose jsonl, folded, perfetto, lcov, bolt, llvm or drcov");
    const char *option = text_option(settings);
    if (option)
        return error_new(ERROR_USAGE, "--format %s cannot be used with %s", name, option);
    if ((format ? format->is_binary : profile->is_binary) && isatty(STDOUT_FILENO))
        return error_advise(error_new(ERROR_USAGE, "--format %s is binary", name),
                            "redirect it to a file, as in '> trace.%s'", format ? "pftrace" : name);
    return NULL;
}

void format_configure(const char *name, struct query *query)
{
    struct itrace asked = query->itrace;
    if (!find_format(name)->follows_calls || asked.disabled)
        return;
    query->flowless_itrace = asked.given ? asked : (struct itrace){ITRACE_EVERY_INSTRUCTION};
    /* With runs wanted, the only branch samples are those that no step stands for. */
    query->itrace = (struct itrace){
        .given = true,
        .branches = true,
        .errors = true,
        .every_error = true,
        .timeless = asked.timeless,
        .trace_time = asked.trace_time,
    };
    query->wants_runs = query->wants_stacks = true;
    query->wants_ipc = query->perf_habits = false;
}

struct error *format_run(const char *name, const struct export_job *job)
{
    struct error *error = find_format(name)->write(job);
    return error_first(error, output_error(job->output));
}
