/* Fills a profile's call paths from samples, branch stacks and the runs of a trace. */
#pragma once

#include "profile/paths.h"
#include "resolve/filter.h"
#include "resolve/resolver.h"

/* What is to be told apart, beside events, threads and functions. */
struct path_detail {
    bool cpus, lines;
    bool predictions, cycles;
    uint64_t interval; /* of time, in nanoseconds; or 0 */
};

struct path_counter_options {
    struct path_detail detail;
    struct resolver_options resolver;
    bool call_chains;   /* of samples and of a trace */
    bool branch_stacks; /* count their entries in place of the samples */
    /* What this refuses still counts towards the totals, as in perf. It judges threads and locations. */
    const struct filter *narrowing;
};

struct path_counter;

/* Counts in PATHS, and adds their functions to PROFILE. FILTER judges the runs, while the caller judges the
 * samples. */
struct path_counter *path_counter_create(struct profile *profile, struct paths *paths,
                                         const struct machine *machine, const struct filter *filter,
                                         const struct path_counter_options *options);
void path_counter_destroy(struct path_counter *counter);

void path_counter_sample(struct path_counter *counter, const struct sample *sample, const struct task *task);

/* The profile must be `traced`. RUN is cut at calls, or has no stack. */
void path_counter_run(struct path_counter *counter, const struct run *run);

/* ITEM is a gap, in which its thread has spent an unknown part of its time elsewhere. */
void path_counter_gap(struct path_counter *counter, const struct flow_item *item);
