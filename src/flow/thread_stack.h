/* What flow/thread_stacks.h keeps of each thread. */
#pragma once

#include "flow/call_stack.h"

struct thread_stack {
    struct call_stack stack;
    uint32_t epoch;
    int32_t cpu; /* kept only while the stacks are `unordered` */
    bool has_run, has_exited;
    /*
     * A fork shows in the trace as a system call, and in the records with the child's ID. Either can come
     * first, and then waits here for the other.
     */
    struct call_stack *at_fork;
    VEC(int32_t) children; /* -1 for one that does not take the stack along */
    size_t next_child;
};
