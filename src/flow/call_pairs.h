/*
 * The part of following call stacks that needs no stack, for the threads that decode ahead. Most calls return
 * within their run, and change nothing beyond it. Only the others are left to the one thread that has the
 * stacks, and the depths of all are then relative to the depth at the run's start.
 */
#pragma once

#include "flow/call_stack.h"

/* A call or a return that has no partner in its run, or any other branch that may move the stack. */
struct loose_call {
    uint64_t address; /* at which it returns */
    uint32_t call;    /* its number in the run's list of calls */
    int32_t move;     /* of the depth: 1, -1, or 0 if it is not ordinary */
};

/* For up to RUN_MOST_STEPS steps of an item. Its lists follow it. */
struct call_pairs {
    struct run_ends ends;
    uint32_t base; /* is to be added to the depths */
    uint16_t call_count, loose_count;
};

static inline uint32_t *call_pairs_depths(struct call_pairs *pairs)
{
    return (uint32_t *)(pairs + 1);
}

/* As `calls` in struct run. */
static inline uint8_t *call_pairs_calls(struct call_pairs *pairs)
{
    return (uint8_t *)(call_pairs_depths(pairs) + pairs->call_count);
}

static inline struct loose_call *call_pairs_loose(struct call_pairs *pairs)
{
    size_t size = pairs->call_count * (sizeof(uint32_t) + sizeof(uint8_t));
    return (struct loose_call *)((uint64_t *)(pairs + 1) + (size + sizeof(uint64_t) - 1) / sizeof(uint64_t));
}

/* Those for the first steps of ITEM, or NULL; and those for the steps after those of PAIRS. */
static inline struct call_pairs *call_pairs_first(const struct flow_batch *batch,
                                                  const struct flow_item *item)
{
    return item->pairs ? (struct call_pairs *)(batch->pairs.items + item->pairs - 1) : NULL;
}

static inline struct call_pairs *call_pairs_next(struct call_pairs *pairs)
{
    return pairs ? (struct call_pairs *)(call_pairs_loose(pairs) + pairs->loose_count) : NULL;
}

/* Gives the runs of BATCH their pairs, where that is worth it. AS_PERF is as for the stacks. */
void call_pairs_find(struct flow_batch *batch, bool as_perf);

/*
 * Takes in as many of the loose calls, from NEXT on, as are ordinary calls and returns to the innermost
 * caller, and returns the number of the first that is not.
 */
size_t call_pairs_follow(struct call_pairs *pairs, size_t next, struct call_stack *stack);

/* Gives RUN, whose pairs have been followed, its calls and their DEPTHS. */
void call_pairs_resolve(struct run *run, uint32_t depths[static RUN_MOST_STEPS]);
