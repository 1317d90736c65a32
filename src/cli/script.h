/* What the command line of retread script asks for, and doing it. */
#pragma once

#include "cli/input.h"
#include "fields/settings.h"
#include "script/ranges/ranges.h"

struct script_request {
    struct script_settings settings;
    struct input_options input;
    bool header_only;
    const char *trace_option; /* the name of an option that makes sense only with a trace, or NULL */
    bool xed;
    const char *format; /* NULL for text */

    bool ranges;
    const char *script_name;
    VEC(char *) script_arguments;
    struct range_options range_options;
};

/* Returns the exit status. */
int script_request_run(struct script_request *request);
