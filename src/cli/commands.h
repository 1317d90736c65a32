/* The commands of the program. */
#pragma once

#include "cli/options.h"

extern const struct command script_command, annotate_command, calls_command, view_command, diff_command,
    report_command, top_command, capture_command, check_command, bundle_command, buildid_list_command;

/* Runs COMMAND with the settings in perf's configuration. Returns the exit status. */
int command_run(const struct command *command, int argc, char **argv);

/*
 * A command calls this once it has read its command line, with the ERROR in that or NULL. Prints what there
 * is to say, and returns whether the work can start. As the perf link, it may become the next perf instead.
 */
bool accept_command_line(struct error *error);
