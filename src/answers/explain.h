/* Why a call was slow: two more passes hold its path against those of the function's other calls. */
#pragma once

#include "answers/call_census.h"

struct explainer;

/* CENSUS has been taken, and CALLS are COUNT of its own. */
struct explainer *explainer_create(struct call_census *census, const struct chosen_call *const *calls,
                                   size_t count);
void explainer_destroy(struct explainer *explainer);

/* Each reads all that a new READER has, in this order. */
void explainer_learn_paths(struct explainer *explainer, struct trace_reader *reader);
void explainer_follow_calls(struct explainer *explainer, struct trace_reader *reader);

/* Appends a phrase about CALL, which is one of those, such as "leaves the usual path at ...". */
void explainer_say(const struct explainer *explainer, const struct chosen_call *call, struct text *out);
