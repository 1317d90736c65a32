/*
 * The way that each thread of a run took, in terms that hold for another run of the same programs. It is the
 * series of its landings: the places at which it went on after each branch.
 */
#pragma once

#include "flow/call_stack.h"
#include "session/trace_reader.h"

enum {
    WINDOW_LANDINGS = 4096,
};

struct landing {
    uint64_t key;          /* of the place, whatever the load address */
    step_t step, branch;   /* that began there; and the one before it, or 0 */
    uint64_t instructions; /* of the thread before it */
    bool follows_gap;
};

/* What a pass keeps of a thread. */
struct thread_progress {
    uint64_t landings, instructions, hash;
    step_t latest;
    uint64_t next_address; /* after that, or 0 */
    bool has_started, has_branched;
    bool has_gap;  /* since the latest landing */
    bool has_lost; /* some trace, after which it may have come back in another round of a loop */
};

struct thread_route {
    const struct task *task; /* the latest; NULL if nothing of the thread is compared */
    struct thread_progress now;

    /* From route_survey(). */
    struct thread_progress whole;
    VEC(uint64_t) hashes; /* of all up to the end of each full window */
    uint64_t stray;       /* the unmapped address to which its last branch went, or 0 */
    bool has_exited;

    /* For and from route_fetch_windows(). */
    bool wants_window;
    uint64_t window;
    VEC(struct landing) landings;

    /* For and from route_fetch_stacks(). */
    step_t wanted_branch; /* or 0 */
    uint64_t wanted_instructions;
    uint64_t executions; /* of that branch up to there */
    const struct task *branch_task;
    VEC(struct call_frame) frames;
};

struct route_block {
    step_t step;  /* 0 if it has not run */
    uint64_t key; /* its low byte is 0 */
    bool is_left_out, starts;
};

/* All that the survey needs of most blocks, so that many fit the processor's cache. */
struct block_tally {
    /* Its key plus its instructions, if it is compared and ends in a branch; else 0. */
    uint64_t key_and_length;
    uint64_t executions;
};

struct route {
    /* Set these, and zero the rest. */
    const struct session *session;
    const struct query *query; /* as for trace_reader_open() */
    struct name_filter *from;  /* a thread's route starts where it first runs such a function; or NULL */

    VEC(struct thread_route *) threads; /* in order of their creation */
    VEC(struct route_block) blocks;     /* by ID */
    VEC(struct block_tally) tallies;    /* likewise */
};

/* Tells builds apart: by their IDs, or else by their names. */
uint64_t image_identity(struct image *image);

/* The first pass reads all. The others end once they have what the threads want. */
MUST_USE struct error *route_survey(struct route *route);
MUST_USE struct error *route_fetch_windows(struct route *route);
MUST_USE struct error *route_fetch_stacks(struct route *route);
void route_free(struct route *route);
