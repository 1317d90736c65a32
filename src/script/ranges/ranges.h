/* The range view: the instructions from each branch target to the next taken branch, and where they ran. */
#pragma once

#include "disasm/disasm.h"
#include "pipeline/pipeline.h"

/* How instructions are listed. */
enum range_style {
    LISTING_NONE,    /* only the line that follows each range */
    LISTING_OBJDUMP, /* the encoding in words, as GNU objdump shows it */
    LISTING_LLVM,    /* the encoding in bytes, as llvm-objdump shows it */
};

/* Both are included. An end of 0 is none. */
struct range_limits {
    uint64_t start, end;
};

struct range_options {
    enum range_style listing;
    enum disasm_syntax syntax;
    bool as_script;      /* arm-cs-trace-disasm.py's heading and last line, and addresses as in the files */
    bool verbose;        /* the script's -v */
    const char *vmlinux; /* the script's -k, for whoever opens the recording; or NULL */
    struct range_limits times, samples; /* the script's; it numbers the branch samples from 0 */
    bool has_limits;                    /* any of those was given */
    /* Judges a range by the branch sample at its end. NULL keeps all. */
    bool (*keep)(void *context, const struct sample *sample, const struct task *task);
    void *context;
};

/* True if the value of -s names arm-cs-trace-disasm.py, which this view stands in for. */
bool is_range_script(const char *script);

/* Sets OPTIONS for that script's ARGUMENTS. */
MUST_USE struct error *range_options_from_script(size_t count, char *const *arguments,
                                                 struct range_options *options);

void ranges_configure(const struct range_options *options, struct query *query);

/* Runs PIPELINE, whose query must have been configured. */
MUST_USE struct error *ranges_print(const struct range_options *options, struct pipeline *pipeline,
                                    struct warnings *warnings, struct output *output);
