/* The filters that judge a sample by those before it. One set of gates must see each that passes the others.
 */
#pragma once

#include "resolve/filter.h"

struct gate_options {
    const struct machine *machine;
    const struct filter *graph; /* if perf's rule is to apply its --graph-function; else NULL */
    const struct event *switch_on, *switch_off; /* either may be NULL */
    bool shows_switches;                        /* the samples of those two pass as well */
};

static inline bool gates_are_needed(const struct gate_options *options)
{
    return options->graph || options->switch_on || options->switch_off;
}

struct gates {
    const struct gate_options *options;
    bool switched_off;
    struct hashmap graph_depths; /* by thread, if it is inside a chosen function: one more than its depth */
};

struct gates gates_make(const struct gate_options *options);
void gates_free(struct gates *gates);

/* --graph-function, then --switch-on and --switch-off. */
bool gates_pass(struct gates *gates, const struct sample *sample, const struct task *task);
