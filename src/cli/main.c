/* Chooses the command. */
#include "base/spelling.h"
#include "cli/commands.h"
#include "cli/perf_link.h"
#include "perfdata/recording.h"
#include "tui/terminal.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const struct command *const commands[] = {
    &script_command, &report_command, &top_command,          &annotate_command,
    &view_command,   &calls_command,  &diff_command,         &capture_command,
    &check_command,  &bundle_command, &buildid_list_command,
};

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

static struct error *unknown_command(const char *word)
{
    static const char *const of_perf[][2] = {
        {"record", "record with 'perf record', or with 'retread capture' where there is no trace hardware"},
        {"archive", "'retread bundle' packs a recording with its programs"},
        {"inject", "'retread script' reads traces and jitdump files as they are"},
    };
    struct error *error = error_new(ERROR_USAGE, "unknown command '%s'", word);
    for (size_t i = 0; i < ARRAY_SIZE(of_perf); i++)
        if (strcmp(word, of_perf[i][0]) == 0)
            return error_advise(error, "%s", of_perf[i][1]);
    struct near_names near = {word + strspn(word, "-")};
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        near_names_offer(&near, commands[i]->name, commands[i]->name);
    near_names_offer(&near, "help", "help");
    near_names_offer(&near, "version", "version");
    error->remedy = near_names_question(&near);
    if (error->remedy)
        return error;
    if (access(word, F_OK) == 0)
        return error_advise(error, "to read a recording, use 'retread script -i %s'", word);
    return error_advise(error, "see 'retread --help'");
}

static void print_usage(FILE *stream)
{
    fputs("usage: retread COMMAND [OPTIONS]\n\n"
          "Turn a perf.data recording into the instructions that ran.\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        fprintf(stream, "  %-14s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExamples:\n"
          "  retread capture -- ls\n"
          "  retread script --insn-trace\n"
          "  retread script --help\n",
          stream);
}

static void report_no_memory(void)
{
    terminal_restore();
    fputs("retread: out of memory; raise the memory limit, or use fewer threads (-j 1)\n", stderr);
    _Exit(1);
}

/* A recording that is cut while it is being read ends with an error. Any other cause stays fatal. */
static void on_bus_error(int number, siginfo_t *info, UNUSED void *interrupted)
{
    int saved = errno;
    if (info->si_code != BUS_ADRERR || !recording_take_fault(info->si_addr)) {
        terminal_restore();
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = saved;
}

/* Page faults are a tenth of a short run, so the start of the heap is put in huge pages. */
static void prepare_heap(void)
{
    enum {
        HUGE_HEAP = 32 << 20,
        LARGEST_IN_HEAP = 8 << 20,
        DEFAULT_PAD = 128 << 10,
    };
    mallopt(M_MMAP_THRESHOLD, LARGEST_IN_HEAP);
    mallopt(M_TRIM_THRESHOLD, 2 * HUGE_HEAP);
    char *start = sbrk(0);
    mallopt(M_TOP_PAD, HUGE_HEAP);
    void *volatile grown = malloc(DEFAULT_PAD * 2);
    mallopt(M_TOP_PAD, DEFAULT_PAD);
    madvise(start, (size_t)((char *)sbrk(0) - start), MADV_HUGEPAGE);
    free(grown);
}

int main(int argc, char **argv)
{
    prepare_heap();
    on_out_of_memory(report_no_memory);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, NULL);
    if (argc > 0 && is_perf_link(argv[0]))
        return perf_link_main(argc, argv);
    if (argc < 2) {
        print_usage(stderr);
        return 1;
    }
    const char *word = argv[1];
    if (strcmp(word, "--version") == 0 || strcmp(word, "version") == 0) {
        puts("retread " RETREAD_VERSION);
        return 0;
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        const struct command *topic = argc > 2 ? find_command(argv[2]) : NULL;
        if (argc > 2 && !topic && argv[2][0] != '-')
            return error_report(unknown_command(argv[2]));
        if (topic)
            options_print_help(topic, stdout);
        else
            print_usage(stdout);
        return 0;
    }
    const struct command *command = find_command(word);
    return command ? command_run(command, argc - 1, argv + 1) : error_report(unknown_command(word));
}
