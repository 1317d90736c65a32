/* The call stack of each thread, on whichever CPUs it runs. It must see the whole flow, in order. */
#pragma once

#include "base/hashmap.h"
#include "flow/call_stack.h"
#include "flow/source.h"

enum {
    /* A thread's last instructions can come after the record of its exit, so its stack stays for a while. */
    EXITS_REMEMBERED = 64,
    RECENT_CPUS = 64,
};

/* The thread that a CPU whose flow is being seen ran last. Without a task it is none. */
struct recent_thread {
    const struct task *task;
    struct thread_stack *thread;
    int32_t cpu;
};

struct thread_stacks {
    const struct trace_source *source;
    const struct machine *machine;
    bool as_perf;
    bool may_pause; /* an event pauses the trace, and threads then run unseen */
    bool unordered; /* the CPUs' trace comes one after another, and no thread has yet been seen to move */
    size_t ring_size;
    struct hashmap by_thread;
    struct hashmap cpus; /* enum cpu_sight, by number */
    struct recent_thread recent[RECENT_CPUS];
    int32_t exits[EXITS_REMEMBERED];
    size_t exit_count;
    /* Whoever gives stacks a note sets this, and is given that of a thread that is gone. */
    void (*forget)(struct thread_stacks *stacks, void *note);
};

/* Each stack remembers the latest RING_SIZE branches, which may be 0. */
void thread_stacks_init(struct thread_stacks *stacks, const struct decoding *decoding, size_t ring_size);
void thread_stacks_free(struct thread_stacks *stacks);

/* The stack of a thread. The idle task has one for each CPU, and so have threads that are not known. */
struct call_stack *thread_stacks_get(struct thread_stacks *stacks, int32_t tid, int32_t cpu);

/* Takes in the start of RUN, and returns its stack, which must then be given each of its steps. */
struct call_stack *thread_stacks_enter(struct thread_stacks *stacks, const struct run *run);

/* Takes in the step at INDEX, if it is a branch. Returns the depth at which that is shown. */
size_t thread_stacks_step(struct thread_stacks *stacks, struct call_stack *stack, const struct run *run,
                          size_t index);

/* The same for all steps of RUN. Stores the depths of those in its list of calls in DEPTHS. */
void thread_stacks_follow(struct thread_stacks *stacks, struct call_stack *stack, const struct run *run,
                          uint32_t *depths);

/* The same for a RUN that has pairs, in which it leaves the depths. */
void thread_stacks_follow_pairs(struct thread_stacks *stacks, struct call_stack *stack,
                                const struct run *run);

/* Takes in an item other than a run. Returns the depth at which it is shown. */
size_t thread_stacks_event(struct thread_stacks *stacks, const struct flow_item *item);

/* Takes in a record, of which only those about threads matter. */
void thread_stacks_record(struct thread_stacks *stacks, const struct record *record);
