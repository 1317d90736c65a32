/* The commands of the program. */
#pragma once

#include "cli/options.h"

#define COMMAND extern const struct command __attribute__((weak))
COMMAND script_command;
COMMAND annotate_command;
COMMAND capture_command;
COMMAND check_command;
COMMAND bundle_command;
COMMAND buildid_list_command;
