/* Fits the chosen fields to a recording: defaults it cannot supply go, and demands it cannot meet are errors.
 */
#pragma once

#include "fields/choice.h"

struct recorded_events {
    const struct event *const *events; /* those of the recording, then those made from its trace */
    size_t recorded_count, count;
    bool pipe;         /* the recording is in pipe mode */
    bool has_trace;    /* then a field may come from samples that are yet to be made */
    bool has_clock;    /* it can tell the time of day */
    bool trace_chains; /* call chains are made from the trace */
};

/* Changes CHOICE. *CALL_CHAINS comes in false if they are hidden, and goes out true if they are printed. */
MUST_USE struct error *fields_fit(struct field_choice *choice, const struct recorded_events *events,
                                  bool *call_chains);
