/* The answer of script --last: how each thread of a trace ended. */
#pragma once

#include "base/output.h"
#include "disasm/disasm.h"
#include "session/cursor.h"

struct last_question {
    uint64_t count;              /* of instructions */
    const struct filter *filter; /* the end is that of what passes it */
    unsigned max_stack;
    enum disasm_syntax syntax;
};

/* QUERY is as for trace_reader_open(). Of a damaged recording it answers what it can, and then fails. */
MUST_USE struct error *answer_last(const struct last_question *question, const struct session *session,
                                   const struct query *query, struct output *output);
