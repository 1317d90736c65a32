/* Turns the flow of a trace into samples like those that perf synthesizes. */
#pragma once

#include "flow/synthetic.h"
#include "resolve/filter.h"

struct sampler_setup {
    const struct decoding *decoding;
    const struct synthetic_events *events;
    const struct filter *filter; /* may be NULL; only --graph-function is applied */
    void (*emit)(void *context, const struct sample *sample, const struct task *task);
    void *context;
};

/* True if samples depend on those before them, so that one sampler must see the whole flow in order. */
bool sampler_needs_order(const struct decoding *decoding);

/* True if the sampler applies --graph-function. With perf's habits, and without a trace, a gate does. */
static inline bool sampler_applies_graph(const struct decoding *decoding)
{
    return decoding && !decoding->perf_habits;
}

struct sampler;

struct sampler *sampler_create(const struct sampler_setup *setup);
void sampler_destroy(struct sampler *sampler);

/* Emit the samples that a run or any other item stands for, unless it is hidden. */
void sampler_run(struct sampler *sampler, const struct run *run);
void sampler_event(struct sampler *sampler, const struct flow_item *item);

/* True if no run stands for any sample. */
bool sampler_only_follows(const struct sampler *sampler);

/*
 * Follows RUN without emitting samples, and sets its calls if they are wanted; valid until the next call. If
 * it has pairs, they are left in those.
 */
void sampler_follow(struct sampler *sampler, struct run *run);

/* Follows RUN without emitting samples, and hands it to TAKE in parts that each have one call stack. */
void sampler_cut(struct sampler *sampler, const struct run *run,
                 void (*take)(void *context, const struct run *part), void *context);

/* Must see every record if call stacks are kept. */
void sampler_record(struct sampler *sampler, const struct record *record);

/*
 * Gives a recorded sample the call chain, branch stack and call depth that were asked for from the trace.
 * False if --graph-function hides it.
 */
bool sampler_amend(struct sampler *sampler, struct sample *sample);

/* The sample for the branch at the end of STEP, which is one of ITEM. */
struct sample flow_branch_sample(const struct machine *machine, const struct event *event,
                                 const struct flow_item *item, step_t step, uint64_t target);

/* True if a FLOW_GAP item is among those that were asked for. */
bool sampler_shows_error(const struct sampler *sampler, const struct flow_item *item);
