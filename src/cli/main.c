/* Chooses the command. */
#include "cli/commands.h"
#include "cli/perf_link.h"

#include <string.h>

static const struct command *const commands[] = {
    &script_command, &annotate_command, &capture_command,
    &check_command,  &bundle_command,   &buildid_list_command,
};

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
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

int main(int argc, char **argv)
{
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
        if (topic)
            options_print_help(topic, stdout);
        else
            print_usage(stdout);
        return 0;
    }
    const struct command *command = find_command(word);
    if (!command)
        return error_report(
            error_advise(error_new(ERROR_USAGE, "unknown command '%s'", word), "see 'retread --help'"));
    return command->run(argc - 1, argv + 1);
}
