/* The answer of retread diff: where two runs of the same programs part. */
#pragma once

#include "base/text.h"
#include "disasm/disasm.h"
#include "session/cursor.h"

struct diff_question {
    const struct session *sessions[2];
    const struct query *query; /* as for trace_reader_open() */
    const char *from;          /* a function, or NULL */
    enum disasm_syntax syntax;
};

/* Appends nothing if the runs are the same. It fails, too, if only gaps make them differ. */
MUST_USE struct error *answer_diff(const struct diff_question *question, struct text *out);
