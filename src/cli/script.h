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

    VEC(const char *) paths;      /* each that -i gave; only a profile reads more than the last */
    const char *rival_of_profile; /* the name of an option that no profile format can honour, or NULL */

    uint64_t last;             /* or 0 */
    const char *rival_of_last; /* the name of an option that cannot go with that, or NULL */

    bool ranges;
    const char *script_name;
    VEC(char *) script_arguments;
    bool runs_python;           /* for a script that is not built in, or for a starter */
    const char *starter;        /* the language of -g */
    struct text itrace_letters; /* all that were given */
    struct range_options range_options;
};

/* Returns the exit status. For Python it only looks whether the recording can be read. */
int script_request_run(struct script_request *request);

/* The same for a request whose format is that of a profile. */
struct profile_format;
int script_write_profile(const struct script_request *request, const struct profile_format *format);
