/* Merges the streams of a trace with each other, and with the records, in order of time. */
#pragma once

#include "pipeline/dispatch.h"

struct merge;

struct merge *merge_create(struct trace_source *source, struct dispatch *dispatch,
                           const struct pipeline_options *options);

/* Also sums up the trace's errors in the warnings. */
void merge_destroy(struct merge *merge);

/* Dispatches the flow that RECORD stands for, if it is part of the trace; and says if it is. */
bool merge_translate(struct merge *merge, const struct record *record);

/* Dispatches all that comes before RECORD, or with NULL all that is left. */
void merge_until(struct merge *merge, const struct record *record);
