/* Cuts the flow of a trace at its taken branches, and counts the ranges between them. */
#pragma once

#include "flow/source.h"
#include "profile/edges.h"

struct range_counter;

struct range_counter *range_counter_create(struct edge_profile *profile, const struct trace_setup *setup);

/* Counts those items of BATCH from FIRST up to END that pass the profile's filter. */
void range_counter_add(struct range_counter *counter, const struct flow_batch *batch, size_t first,
                       size_t end);

/* Puts all that was counted in the profile, and frees COUNTER. */
void range_counter_finish(struct range_counter *counter);
