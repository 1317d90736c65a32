/* Fills a profile from a recording's samples, branch stacks and trace. */
#pragma once

#include "annotate/profile.h"
#include "pipeline/pipeline.h"
#include "resolve/filter.h"

/* True if ITRACE asks for every instruction and no other samples that runs of blocks stand for. */
bool count_is_exact(const struct itrace *itrace);

/* Runs PIPELINE, which was made with QUERY, which has a filter. After an error PROFILE has all that came
 * before it. */
MUST_USE struct error *count_recording(struct pipeline *pipeline, const struct query *query,
                                       struct profile *profile);
