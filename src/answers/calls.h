/* The answer of retread calls, as text or as JSON lines. */
#pragma once

#include "base/output.h"
#include "session/cursor.h"

struct calls_question {
    const char *function; /* or NULL for all */
    const struct filter *filter;
    uint64_t slowest; /* or 0 */
    bool explains, as_jsonl;
    void (*before_output)(void *context);
    void *context;
};

/* QUERY is as for trace_reader_open(). Of a damaged recording it answers what it can, and then fails. */
MUST_USE struct error *answer_calls(const struct calls_question *question, const struct session *session,
                                    const struct query *query, struct output *output);
