/*
 * Running sums of the weights of a run's steps. They tell how many instructions and starts of functions lie
 * between any two steps, so a consumer needs to visit only those that matter to it.
 */
#pragma once

#include "flow/flow.h"

/* A block's weight is its count of instructions. These are added once its symbol has been looked up. */
enum {
    WEIGHT_STARTS_FUNCTION = 1 << 14,
    WEIGHT_IS_LEARNT = 1 << 23,
};

_Static_assert(WEIGHT_STARTS_FUNCTION / RUN_MOST_STEPS > BLOCK_MAX_INSTRUCTIONS &&
                   WEIGHT_IS_LEARNT / RUN_MOST_STEPS > WEIGHT_STARTS_FUNCTION,
               "the totals in a sum do not overlap");

/* Stores in SUMS that of the steps before each of RUN's, and then that of all. */
void run_sum(const struct run *run, uint32_t sums[static RUN_MOST_STEPS + 1]);

static inline uint32_t sum_instructions(uint32_t sum)
{
    return sum % WEIGHT_STARTS_FUNCTION;
}

static inline bool sum_starts_function(uint32_t sum)
{
    return sum % WEIGHT_IS_LEARNT >= WEIGHT_STARTS_FUNCTION;
}

/* Of how many steps it is known whether they start a function. */
static inline uint32_t sum_learnt_steps(uint32_t sum)
{
    return sum / WEIGHT_IS_LEARNT;
}

/* All who learn this of a block must agree. */
static inline void step_learn_weight(step_t step, bool starts_function)
{
    atomic_store_explicit(&step_summary(step)->weight,
                          step_block(step)->count + (starts_function ? WEIGHT_STARTS_FUNCTION : 0U) +
                              WEIGHT_IS_LEARNT,
                          memory_order_relaxed);
}
