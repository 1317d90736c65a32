/* The commands of the program. */
#pragma once

#include "cli/options.h"

extern const struct command script_command, annotate_command, capture_command, check_command, bundle_command,
    buildid_list_command;
