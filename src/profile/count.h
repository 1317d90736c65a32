/* Fills a profile from a recording's samples, branch stacks and trace. */
#pragma once

#include "pipeline/pipeline.h"
#include "profile/path_counter.h"
#include "profile/profile.h"

/* True if ITRACE asks for every instruction and no other samples that runs of blocks stand for. */
bool count_is_exact(const struct itrace *itrace);

struct count_options {
    bool only_paths;                   /* no view will show the instructions, so they need not be counted */
    struct path_counter_options paths; /* if the profile has any */
};

/* For whoever reads the samples itself. */
struct sample_counter {
    struct profile *profile;
    const struct machine *machine;
    struct path_counter *paths;     /* or NULL */
    const struct filter *narrowing; /* that of the paths */
    bool only_paths;
};

void count_list_events(struct profile *profile, const struct pipeline *pipeline);
void count_sample(const struct sample_counter *counter, const struct sample *sample, const struct task *task,
                  bool is_recorded);

/*
 * Runs PIPELINE, which was made with QUERY, which has a filter. With `wants_stacks`, a trace gives its paths
 * their calls and times. After an error PROFILE has all that came before it.
 */
MUST_USE struct error *count_recording(struct pipeline *pipeline, const struct query *query,
                                       const struct count_options *options, struct profile *profile);
