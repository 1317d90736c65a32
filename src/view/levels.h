/*
 * The level of each instruction in its thread's call tree, so that a call is all that follows at its level or
 * deeper. A level is the depth of the true stack, with one more for each jump to another function, and one
 * less for each return to a caller that the trace has not shown.
 */
#pragma once

#include "flow/thread_stacks.h"

/* The blocks that have run, as a bit for each ID. */
typedef VEC(uint64_t) block_bits;

static inline void block_bits_add(block_bits *bits, uint32_t id)
{
    vec_reach(bits, id / 64);
    bits->items[id / 64] |= UINT64_C(1) << id % 64;
}

/* One that a follower fills. A zeroed one is empty. */
struct block_set {
    block_bits bits;
    uint32_t stamp;
};

/* What a thread has besides its stack. A zeroed one is at the start. */
struct level_state {
    /*
     * In each, the address follows the jump and `saver` is the stack's depth. `note` has the low halves of
     * the addresses of the function that jumped and, below that, of the target.
     */
    VEC(struct call_frame) jumpers;
    int32_t base;
    uint32_t depth; /* of the stack at the latest step */
    step_t jump;    /* that step, if it may have left its function by a jump; or 0 */
};

struct level_change {
    uint32_t offset; /* in instructions */
    int32_t level;   /* from there on; it may be as before */
};

struct run_levels {
    uint16_t offsets[RUN_MOST_STEPS + 1]; /* the instructions before each step, and those of all */
    size_t count;
    struct level_change changes[2 * RUN_MOST_STEPS + 1]; /* the first is at the start */
};

struct seen_block {
    step_t step;
    bool starts_function; /* which is no stub */
};

typedef VEC(struct seen_block) seen_blocks;

/* Set up the stacks, and zero the rest. */
struct level_follower {
    struct thread_stacks stacks;
    uint32_t last_stamp;
    VEC(uint32_t) facts;   /* by block */
    VEC(uint32_t) origins; /* by block: how far into its function it lies */
    seen_blocks *novices;  /* if it is set, gets each block when it first runs */
};

void level_follower_free(struct level_follower *follower);

/* Takes in RUN, which STACK has entered, and adds its blocks to RAN. */
void levels_follow(struct level_follower *follower, struct level_state *state, struct call_stack *stack,
                   const struct run *run, struct block_set *ran, struct run_levels *levels);

/* Takes in an item other than a run. STACK is its thread's. */
void levels_event(struct level_follower *follower, struct level_state *state, const struct call_stack *stack,
                  const struct flow_item *item);
