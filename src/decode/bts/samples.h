/* Intel BTS as `perf record -e branches:u -c 1 -d` records it: one sample for each branch. */
#pragma once

#include "flow/source.h"

/* The event whose samples are every branch with its target, or NULL. */
const struct event *bts_sampled_event(const struct recording *recording);

/* A source without streams, which turns those samples into flow as they come. NULL if there are none. */
struct trace_source *bts_samples_create(const struct trace_setup *setup);
