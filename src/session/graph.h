/* --graph-function on true stacks: finds where the flow enters a chosen function, by whatever branch. */
#pragma once

#include "flow/call_stack.h"
#include "resolve/filter.h"

/* Set the first two fields, and zero the rest. */
struct graph {
    const struct filter *filter; /* NULL if no function is chosen */
    const struct machine *machine;
    VEC(uint8_t) blocks; /* enum graph_place, by ID */
};

void graph_free(struct graph *graph);

/* True if what STACK's thread does is shown. STACK may be NULL if no function is chosen. */
static inline bool graph_shows(const struct graph *graph, const struct call_stack *stack)
{
    return !graph->filter || !stack || stack->scope;
}

/* True if STEP lies in a chosen function. */
bool graph_holds(struct graph *graph, step_t step);

/* The same while nothing is shown. It asks even if something is, so that the filter sees all that ran. */
static inline bool graph_opens_at(struct graph *graph, const struct call_stack *stack, step_t step)
{
    return stack && graph->filter && graph_holds(graph, step) && !stack->scope;
}

/* True if one starts at ADDRESS. STEP is the one that is there, or 0. */
bool graph_starts_at(struct graph *graph, const struct task *task, uint64_t address, step_t step);

/* Shows all that STACK's thread does until the function that it is in has returned. */
static inline void graph_open(struct call_stack *stack)
{
    stack->scope = stack->frames.count + 1;
}
