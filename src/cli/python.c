#include "cli/python.h"

#include "cli/perf_link.h"

#include <errno.h>
#include <inttypes.h>
#include <retread.h>
#include <unistd.h>

#define LAUNCHER "retread/perf_script/launch.py"

typedef VEC(char *) word_list;

static bool is_python(const char *language, size_t length)
{
    return (length == 2 && !strncasecmp(language, "py", 2)) ||
           (length == 6 && !strncasecmp(language, "python", 6));
}

static const char *option_for_text(const struct script_request *request)
{
    const struct script_settings *settings = &request->settings;
    return settings->dump                                     ? "-D"
           : settings->dlfilter                               ? "--dlfilter"
           : settings->header || request->header_only         ? "--header"
           : settings->shown_records || settings->show_rounds ? "--show-*-events"
           : settings->per_event_files                        ? "--per-event-dump"
           : settings->filter.call                            ? "--call"
           : request->ranges                                  ? "--ranges"
           : request->format                                  ? "--format"
                                                              : NULL;
}

struct error *choose_python(struct script_request *request)
{
    const char *name = request->script_name, *option = option_for_text(request);
    if (request->starter && !is_python(request->starter, strlen(request->starter)))
        return error_advise(error_new(ERROR_UNSUPPORTED, "-g takes python, not '%s'", request->starter),
                            "retread runs no scripts in other languages");
    if (!request->starter) {
        const char *colon = strchr(name, ':'), *dot = strrchr(name, '.');
        if (colon && is_python(name, (size_t)(colon - name)))
            request->script_name = colon + 1;
        else if (!dot || !is_python(dot + 1, strlen(dot + 1)))
            return error_advise(error_new(ERROR_UNSUPPORTED,
                                          "cannot run the script '%s': retread runs Python, and no Perl",
                                          name),
                                "use perf for it; a Python script ends in .py, or is given as python:FILE");
    }
    if (option)
        return error_advise(error_new(ERROR_UNSUPPORTED, "%s cannot be used with a Python script", option),
                            "run the two apart");
    request->runs_python = true;
    return NULL;
}

/* In a build directory the package lies beside the program. */
static char *find_launcher(void)
{
    char *program = realpath("/proc/self/exe", NULL), *found = NULL;
    const char *const directories[] = {"python", PYTHON_FROM_PROGRAM};
    for (size_t i = 0; program && !found && i < ARRAY_SIZE(directories); i++) {
        found = xasprintf("%.*s%s/" LAUNCHER, (int)(basename(program) - program), program, directories[i]);
        if (access(found, R_OK) != 0) {
            free(found);
            found = NULL;
        }
    }
    free(program);
    return found;
}

/* Scripts look for perf's modules there. Ours come first, but an installed perf has more, and scripts. */
static void set_exec_path(const char *launcher)
{
    static const char *const of_perf[] = {"/usr/lib/perf-core", "/usr/libexec/perf-core"};
    for (size_t i = 0; i < ARRAY_SIZE(of_perf); i++)
        if (access(of_perf[i], R_OK) == 0)
            setenv("PERF_EXEC_PATH", of_perf[i], 0);
    char *own = xstrndup(launcher, (size_t)(basename(launcher) - launcher - 1));
    setenv("PERF_EXEC_PATH", own, 0);
    free(own);
}

static struct error *add_script(word_list *words, const struct script_request *request)
{
    const char *name = request->script_name;
    char *path = access(name, F_OK) == 0 ? xstrdup(name)
                                         : xasprintf("%s/scripts/python/%s", getenv("PERF_EXEC_PATH"), name);
    vec_push(words, path);
    if (access(path, R_OK) != 0)
        return error_advise(
            error_errno(errno, "cannot read the script %s", name),
            "give its path, or set PERF_EXEC_PATH to the directory that has perf's scripts/python");
    vec_for_each (argument, &request->script_arguments)
        vec_push(words, xstrdup(*argument));
    return NULL;
}

static void add_numbers(word_list *words, const struct script_request *request)
{
    const struct script_settings *settings = &request->settings;
    const struct image_options *images = &request->input.images;
    int open_flags = RETREAD_OPEN_ONCE | (request->input.recording.force ? RETREAD_OPEN_FORCE : 0) |
                     (images->no_demangle ? RETREAD_OPEN_NO_DEMANGLE : 0) |
                     (images->ignore_vmlinux ? RETREAD_OPEN_IGNORE_VMLINUX : 0) |
                     (images->demangle_kernel ? RETREAD_OPEN_DEMANGLE_KERNEL : 0) |
                     (images->show_kernel_path ? RETREAD_OPEN_KERNEL_PATH : 0);
    int flags = RETREAD_QUERY_SCRIPT | RETREAD_QUERY_AS_PERF |
                (settings->itrace.disabled || request->starter ? RETREAD_QUERY_NO_TRACE : 0) |
                (settings->inlines == INLINES_IN_TRACES_TOO ? RETREAD_QUERY_INLINE : 0) |
                (settings->inlines == INLINES_NEVER ? RETREAD_QUERY_NO_INLINE : 0) |
                (settings->stitch_lbr ? RETREAD_QUERY_STITCH_LBR : 0) |
                (settings->show_switches ? RETREAD_QUERY_SHOW_SWITCHES : 0) |
                (settings->filter.relative_time ? RETREAD_QUERY_RELATIVE_TIME : 0) |
                (settings->hide_call_chains || !settings->max_stack ? RETREAD_QUERY_NO_CALL_CHAINS : 0);
    vec_push(words, xasprintf("open_flags=%d", open_flags));
    vec_push(words, xasprintf("flags=%d", flags));
    vec_push(words, xasprintf("threads=%u", request->input.jobs));
    vec_push(words, xasprintf("max_stack=%u", settings->max_stack));
    vec_push(words, xasprintf("addr_range=%" PRIu64, settings->filter.address_range));
    vec_push(words, xasprintf("quiet=%d", warnings_are_hidden()));
}

static void add_strings(word_list *words, struct script_request *request)
{
    const struct script_settings *settings = &request->settings;
    const struct image_options *images = &request->input.images;
    const struct filter_options *filter = &settings->filter;
    const char *const strings[][2] = {
        {"input", request->input.recording.path},
        {"symfs", images->symfs},
        {"vmlinux", images->vmlinux},
        {"kallsyms", images->kallsyms},
        {"buildid_dir", images->buildid_dir},
        {"time", filter->time},
        {"cpus", filter->cpus},
        {"pids", filter->pids},
        {"tids", filter->tids},
        {"comms", filter->comms},
        {"dsos", filter->dsos},
        {"symbols", filter->symbols},
        {"graph_function", filter->graph_functions},
        {"switch_on", settings->switch_on},
        {"switch_off", settings->switch_off},
        {"itrace", settings->itrace.given ? text_string(&request->itrace_letters) : NULL},
    };
    for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
        if (strings[i][1])
            vec_push(words, xasprintf("%s=%s", strings[i][0], strings[i][1]));
}

static struct error *become_python(word_list *words, struct script_request *request)
{
    const char *chosen = getenv("RETREAD_PYTHON"), *python = chosen && *chosen ? chosen : "python3";
    char *launcher = find_launcher();
    if (!launcher)
        return error_advise(
            error_new(ERROR_SYSTEM, "this retread was built or installed without its Python package"),
            "install Python's headers (Debian: python3-dev), and build it again");
    set_exec_path(launcher);
    vec_push(words, xstrdup(python));
    vec_push(words, launcher);
    add_numbers(words, request);
    add_strings(words, request);
    vec_push(words, xstrdup("--"));
    struct error *error = request->starter ? NULL : add_script(words, request);
    if (error)
        return error;
    vec_push(words, NULL);
    execvp(python, words->items);
    return error_advise(error_errno(errno, "scripts need Python 3.9 or later, but %s cannot be run", python),
                        "install the package python3, or name another Python in RETREAD_PYTHON");
}

int run_python(struct script_request *request)
{
    struct recording_options *recording = &request->input.recording;
    recording->path = recording->path ? recording->path : default_input_path();
    /* Once it is Python, the link can no longer hand over to perf what only that can read. */
    bool may_hand_over = is_perf_link(program_invocation_name);
    if (may_hand_over && !path_is_stream(recording->path) && !perf_link_names_stream() &&
        script_request_run(request) != 0)
        return 1;
    word_list words = {0};
    bool had_exec_path = getenv("PERF_EXEC_PATH");
    struct error *error = become_python(&words, request);
    vec_for_each (word, &words)
        free(*word);
    vec_free(&words);
    if (!had_exec_path)
        unsetenv("PERF_EXEC_PATH");
    error->kind = ERROR_UNSUPPORTED;
    perf_link_hand_over(error);
    return error_report(error);
}
