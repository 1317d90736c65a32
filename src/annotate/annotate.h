/* The whole job of the annotate command: count, rank, and show in one of the views. */
#pragma once

#include "annotate/listing_view.h"
#include "base/output.h"
#include "perfdata/recording.h"

enum view {
    VIEW_STDIO,
    VIEW_STDIO2,
    VIEW_BROWSER,
    VIEW_HTML,
};

struct annotate_options {
    enum view view;
    const char *html_path; /* "-" is standard output */
    const char
        *filtered; /* " that pass --cpu" or the like, if some samples were left out on request; or NULL */
    bool as_perf;  /* keep perf's habits, such as leaving out the functions of stripped programs */
    struct table_options tables;
    struct listing_options listing;
    struct view_options look;
};

/* Refuses a recording whose header names an architecture that cannot be disassembled. */
MUST_USE struct error *annotate_check_architecture(const struct recording *recording);

/* Shows PROFILE, which was counted from RECORDING. Text goes to STANDARD. It is an error if there is no
 * function to show. */
MUST_USE struct error *annotate_show(struct profile *profile, const struct recording *recording,
                                     const struct annotate_options *options, struct warnings *warnings,
                                     struct output *standard);
