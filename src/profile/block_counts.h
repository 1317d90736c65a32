/* How often each block of a trace ran, which becomes the exact counts of a profile. */
#pragma once

#include "code/step.h"
#include "profile/profile.h"
#include "resolve/filter.h"

struct block_count {
    uint64_t steps[2]; /* by whether its branch was taken */
};

/* Where a block first ran. */
struct first_run {
    step_t step;
    const struct task *task;
    size_t image;
    uint64_t position;
};

/* A zeroed one is empty. */
struct block_counts {
    VEC(struct block_count) blocks; /* by the block's ID */
    VEC(struct first_run) first_runs;
};

void block_counts_add(struct block_counts *counts, const struct task *task, const step_t *steps,
                      size_t count);

/* Gives each instruction its count, as samples of the profile's `traced` too. FILTER may be NULL. */
void block_counts_spread(struct block_counts *counts, const struct filter *filter, struct profile *profile);
void block_counts_free(struct block_counts *counts);
