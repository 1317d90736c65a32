/* The options that report and top have in common. */
#pragma once

#include "annotate/annotate.h"
#include "cli/input.h"
#include "profile/count.h"
#include "report/print.h"

enum report_option_id {
    REPORT_OPTION_FIRST = 500, /* a command's own ids stay below this */
    REPORT_OPTION_STDIO = REPORT_OPTION_FIRST,
    REPORT_OPTION_TUI,
    REPORT_OPTION_SORT,
    REPORT_OPTION_CHILDREN,
    REPORT_OPTION_SAMPLES,
    REPORT_OPTION_PERIOD,
    REPORT_OPTION_PERCENT_LIMIT,
    REPORT_OPTION_PERCENTAGE,
    REPORT_OPTION_GROUP,
    REPORT_OPTION_INLINE,
    REPORT_OPTION_MAX_STACK,
    REPORT_OPTION_COMMS,
    REPORT_OPTION_DSOS,
    REPORT_OPTION_SYMBOLS,
    REPORT_OPTION_SOURCE,
    REPORT_OPTION_SYNTAX,
};

/* Rows for a command's table of options. --comms and --dsos have letters only in report, so each command adds
 * them. */
/* clang-format off */
#define REPORT_OPTIONS                                                                                       \
    {REPORT_OPTION_TUI, 0, "tui", NULL, "browse in the terminal (the default on one)"},                      \
    {REPORT_OPTION_STDIO, 0, "stdio", NULL, "print text (the default otherwise)"},                           \
    {REPORT_OPTION_SORT, 's', "sort", "KEYS", "what tells entries apart, such as comm,dso,sym or srcline"},  \
    {REPORT_OPTION_CHILDREN, 0, "children", NULL, "add callees to their callers (the default with stacks)",  \
     OPTION_NEGATABLE},                                                                                      \
    {REPORT_OPTION_SAMPLES, 'n', "show-nr-samples", NULL, "add a column with the numbers of samples"},       \
    {REPORT_OPTION_PERIOD, 0, "show-total-period", NULL, "add a column with the sums of periods"},           \
    {REPORT_OPTION_PERCENT_LIMIT, 0, "percent-limit", "PERCENT", "leave out entries with a smaller share"},  \
    {REPORT_OPTION_PERCENTAGE, 0, "percentage", "HOW",                                                       \
     "absolute (the default), or relative to what passes the filters"},                                      \
    {REPORT_OPTION_GROUP, 0, "group", NULL, "show all events side by side, or none", OPTION_NEGATABLE},      \
    {REPORT_OPTION_INLINE, 0, "inline", NULL, "show inlined functions in DWARF stacks and in traces",        \
     OPTION_NEGATABLE},                                                                                      \
    {REPORT_OPTION_MAX_STACK, 0, "max-stack", "N", "the most frames in a call chain (127)"},                 \
    {REPORT_OPTION_SYMBOLS, 'S', "symbols", "LIST", "only samples in these functions"},                      \
    {REPORT_OPTION_SOURCE, 0, "source", NULL, "show source with the code (the default)", OPTION_NEGATABLE},  \
    {REPORT_OPTION_SYNTAX, 'M', "disassembler-style", "STYLE", "att (the default) or intel, for x86"}
/* clang-format on */

struct report_request {
    struct input_options input;
    struct annotate_options code; /* with the view and the tables */
    struct ranking_options ranking;
    struct report_look look;
    struct count_options count;
    struct filter_options narrowing;
    const char *sort; /* or NULL */
    bool view_given, order_given;
};

/* The defaults, with perf's settings for COMMAND. */
void report_request_init(struct report_request *request, const char *command);

/* Takes any of REPORT_OPTIONS, INPUT_OPTIONS and DEMANGLE_OPTIONS. */
MUST_USE struct error *take_report_option(struct report_request *request, const struct option_use *use);

/* Takes perf's description of call graphs, such as "graph,0.5,caller". */
MUST_USE struct error *take_graph_option(struct report_request *request, const char *value);

/* Checks the options against each other, and chooses the view and the keys, which are DEFAULT_SORT unless
 * given. */
MUST_USE struct error *report_request_complete(struct report_request *request, const char *command,
                                               const char *default_sort);

/* Decides what depends on whether the profile has stacks. */
void report_request_adapt(struct report_request *request, bool has_stacks);
