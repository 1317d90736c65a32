/* What the command line of retread script asks for. Strings belong to the command line. */
#pragma once

#include "disasm/disasm.h"
#include "fields/choice.h"
#include "resolve/filter.h"
#include "resolve/resolver.h"

enum time_style {
    TIME_ABSOLUTE,
    TIME_SINCE_FIRST,
    TIME_SINCE_PREVIOUS,
};

struct script_settings {
    struct field_choice fields;
    struct filter_options filter;
    struct itrace itrace;
    bool as_perf; /* keep perf's habits */

    /* Samples are shown from one of the first event to one of the second. */
    const char *switch_on, *switch_off;
    bool show_switches; /* and so are those two */

    uint64_t shown_records; /* bit N is set if records of type N are printed */
    bool show_rounds;
    bool dump;                /* -D */
    bool header, full_header; /* in pipe mode its parts are records */

    enum time_style time_style;
    bool nanoseconds;
    bool latency;   /* -L: narrow comm and cpu columns */
    bool wide_dsos; /* --call-trace gives the dso field a fixed width */
    bool full_source_path;
    bool mangled_names;
    bool verbose;
    enum disasm_syntax syntax;

    bool hide_call_chains;
    bool stitch_lbr;
    enum inline_frames inlines;
    unsigned max_stack;  /* frames in a call chain */
    unsigned max_blocks; /* of a branch stack's code; 0 is all */

    bool per_event_files;
    const char *dlfilter;
    VEC(char *) dlfilter_arguments;
};
