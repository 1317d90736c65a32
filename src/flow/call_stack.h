/* Each thread's open calls and latest branches, rebuilt from the branches of a trace. */
#pragma once

#include "base/hashmap.h"
#include "flow/flow.h"

struct call_frame {
    uint64_t return_address;
    uint64_t target;  /* where the call went */
    bool ended_trace; /* tracing stopped with this call, so its return will not be seen */
};

struct call_stack {
    VEC(struct call_frame) frames; /* outermost first */
    uint32_t epoch;                /* of the trace that it was built from */
    struct branch_entry *ring;     /* the latest branches, if they are kept */
    size_t ring_size;
    uint64_t branch_count; /* put in the ring so far */
};

/* The stacks of all threads. Set ring_size, which may be 0, and zero the rest. */
struct call_stacks {
    size_t ring_size;
    struct hashmap by_thread;
};

/* The stack of a thread; the idle task has one for each CPU. */
struct call_stack *call_stacks_get(struct call_stacks *stacks, int32_t tid, int32_t cpu);

/* The stack of ITEM's thread, emptied first if the trace has broken off since the stack was last used. */
struct call_stack *call_stacks_enter(struct call_stacks *stacks, const struct flow_item *item);

void call_stacks_free(struct call_stacks *stacks);

/* Takes in a branch with these enum branch_flag bits. LENGTH is that of its instruction, or 0. */
void call_stack_branch(struct call_stack *stack, uint32_t flags, uint64_t from, uint64_t to, size_t length);

/* Takes in the step at INDEX, or a FLOW_BRANCH item. */
void call_stack_step(struct call_stack *stack, const struct run *run, size_t index);
void call_stack_event(struct call_stack *stack, const struct flow_item *item);

/* Takes in the steps in RUN's list of calls, and stores the depth after each at its index in DEPTHS. */
void call_stack_follow(struct call_stack *stack, const struct run *run, uint32_t *depths);

/* The branch taken AGE branches before the latest, or NULL. */
const struct branch_entry *call_stack_past_branch(const struct call_stack *stack, size_t age);
