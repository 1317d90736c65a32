#include "cli/perf_link.h"

#include "cli/commands.h"
#include "cli/pager.h"
#include "image/name_filter.h"
#include "input/opened_input.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool is_perf_link(const char *program_path)
{
    return strcmp(base_name(program_path), "perf") == 0;
}

/* Another installation's link counts as ours too, or the two would start each other for ever. */
static bool is_real_perf(const char *path)
{
    struct stat file, self;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || access(path, X_OK) != 0)
        return false;
    if (stat("/proc/self/exe", &self) == 0 && self.st_dev == file.st_dev && self.st_ino == file.st_ino)
        return false;
    char *target = realpath(path, NULL);
    bool real = target && strcmp(base_name(target), "retread") != 0;
    free(target);
    return real;
}

/* Returns only if that fails: NULL if there is no other perf. */
static struct error *become_real_perf(char **argv)
{
    const char *next = getenv("PATH");
    for (next = next ? next : "/usr/bin:/bin";; next++) {
        size_t length = strcspn(next, ":");
        char *path = xasprintf("%.*s%sperf", (int)length, next, length ? "/" : "./");
        struct error *error = NULL;
        if (is_real_perf(path)) {
            argv[0] = path;
            execv(path, argv);
            error = error_errno(errno, "cannot run %s", path);
        }
        free(path);
        next += length;
        if (error || !*next)
            return error;
    }
}

static char **link_arguments; /* the whole command line, if the program was started as the link */

void perf_link_hand_over(const struct error *refusal)
{
    if (link_arguments && refusal && refusal->kind == ERROR_UNSUPPORTED) {
        signal(SIGPIPE, SIG_DFL);
        error_report(become_real_perf(link_arguments));
    }
}

bool perf_link_names_stream(void)
{
    bool found = false;
    for (char **word = link_arguments; word && *word; word++) {
        for (const char *next = *word; !found && (next = strstr(next, LIST_FILE_PREFIX));) {
            next += strlen(LIST_FILE_PREFIX);
            char *path = xstrndup(next, strcspn(next, ","));
            found = path_is_stream(path);
            free(path);
        }
    }
    return found;
}

/* Steps over those of perf's own options that matter to our commands, and returns the command's index. */
static int take_global_options(int argc, char **argv)
{
    int i = 1;
    for (; i < argc; i++) {
        if (strcmp(argv[i], "--no-pager") == 0)
            pager_choose(false);
        else if (strcmp(argv[i], "-p") == 0 || strcmp(argv[i], "--paginate") == 0)
            pager_choose(true);
        else if (strcmp(argv[i], "--buildid-dir") == 0 && i + 1 < argc)
            setenv("PERF_BUILDID_DIR", argv[++i], 1);
        else
            break;
    }
    return i;
}

int perf_link_main(int argc, char **argv)
{
    const struct command *const commands[] = {&script_command, &annotate_command, &buildid_list_command};
    int first = take_global_options(argc, argv);
    const char *word = first < argc ? argv[first] : "";
    if (first == argc - 1 &&
        (strcmp(word, "--version") == 0 || strcmp(word, "-v") == 0 || strcmp(word, "version") == 0)) {
        puts("perf version 6.12");
        return 0;
    }
    link_arguments = argv;
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (strcmp(commands[i]->name, word) == 0)
            return command_run(commands[i], argc - first, argv + first);
    struct error *absence =
        error_advise(error_new(ERROR_SYSTEM, "only perf's script, annotate and buildid-list are retread's, "
                                             "and there is no other perf on PATH for the rest"),
                     "install perf (Debian: linux-perf)");
    return error_report(error_first(become_real_perf(argv), absence));
}
