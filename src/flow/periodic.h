/*
 * Samples at every Nth instruction, for sources whose runs hold all that such a sample shows. Their places
 * depend on the whole trace before them, so they are added to each batch in order, after it is decoded.
 */
#pragma once

#include "base/hashmap.h"
#include "flow/splice.h"

enum {
    /* With more samples than this gives, those of a chunk take too much memory, and showing them is the
     * limit. */
    SHORTEST_PERIOD_IN_CHUNKS = 128,
};

/* Whose instructions are counted together. */
enum period_scope {
    PERIOD_OF_STREAM,
    PERIOD_OF_CPU,
    PERIOD_OF_THREAD,
};

struct periodic_plan {
    uint64_t period; /* 0 if no samples are added */
    enum period_scope scope;
    bool shows_branch_flags; /* a sample of a branch instruction has its flags */
};

/* A zeroed one has counted nothing. */
struct periodic_counts {
    struct hashmap since_sample; /* of uint64_t, by scope */
    struct arena arena;
    struct splice splice;
};

/*
 * Adds the FLOW_INSTRUCTION items to BATCH. One that is there already ends a period early, and is given the
 * length that it had.
 */
void periodic_add_samples(struct periodic_counts *counts, const struct periodic_plan *plan,
                          struct block_cache *blocks, struct flow_batch *batch);

void periodic_counts_free(struct periodic_counts *counts);
