/*
 * Samples at every Nth instruction, for a decoder that is ahead and so cannot know where they fall. It keeps
 * all its steps, and logs how a sample would look anywhere among them. The samples are added once the count
 * is known. If one falls where it would have changed what the decoder did next, the chunk is not used.
 */
#pragma once

#include "flow/splice.h"

struct pt_decoder;

/* Ties the count of instructions to the batch's steps. */
struct pt_anchor {
    uint64_t instructions; /* before the step */
    uint32_t step;
    bool is_unshown;   /* what follows is the one instruction at an error, which has no step */
    bool has_no_steps; /* those that follow are not kept */
};

/* What a sample would show, from one place on. */
struct pt_prospect {
    uint64_t ticks, order; /* it would move the order on to the ticks */
    const struct task *task;
    uint32_t place;       /* twice the index of a step, and one more for its last instruction */
    uint32_t item, tally; /* how many of each come before it */
    uint32_t epoch;
    uint16_t flags;
    bool disturbs;      /* it would change more than the time */
    bool disturbs_here; /* the same, but only at that very place */
};

/* A sample whose place has been found. */
struct pt_deferred_sample {
    const struct pt_prospect *prospect;
    size_t step;
    bool ends_step;
    struct flow_event event;
};

struct pt_sample_log {
    VEC(struct pt_anchor) anchors;
    VEC(struct pt_prospect) prospects;
    VEC(struct pt_deferred_sample) samples;
    struct splice splice;
    flow_steps spare; /* the array for steps that are kept only for the samples */
};

/* Forgets what is logged. The steps that follow go in the last batch, which is empty. */
void pt_log_restart(struct pt_decoder *decoder);

/* These log what holds before the next step, or before the instruction at an error. */
void pt_log_start(struct pt_decoder *decoder);
void pt_log_unshown(struct pt_decoder *decoder);

/* The flow has caught up at the end of STEP, in the batch's array. With DISTURBS a sample must not be there.
 */
void pt_log_exit(struct pt_decoder *decoder, const step_t *step, bool disturbs);

/* The next step's last instruction is being reported, with these FLAGS. */
void pt_log_moment(struct pt_decoder *decoder, uint32_t flags);

/* Adds the samples to the last batch, and applies the tally's log with them. False if that cannot be done. */
bool pt_add_deferred_samples(struct pt_decoder *decoder);

void pt_sample_log_free(struct pt_sample_log *log);
