#include "cli/commands.h"

#include "cli/pager.h"
#include "cli/perf_config.h"
#include "cli/perf_link.h"

#include <stdlib.h>

int command_run(const struct command *command, int argc, char **argv)
{
    /* Nothing may change the environment that the traced program gets. */
    if (command == &capture_command)
        return command->run(argc, argv);

    perf_config_load();
    const char *cache = perf_config_text("buildid", "dir"), *chosen = getenv("PERF_BUILDID_DIR");
    if (cache && !(chosen && *chosen))
        setenv("PERF_BUILDID_DIR", cache, 1);
    pager_choose(perf_config_flag("pager", command->name, true));
    return command->run(argc, argv);
}

bool accept_command_line(struct error *error)
{
    perf_link_hand_over(error);
    setting_warnings_print();
    return !error_report(error);
}
