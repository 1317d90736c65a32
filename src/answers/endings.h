/* Keeps the last steps of each thread, with its stack and with what the trace shows after them. */
#pragma once

#include "flow/call_stack.h"
#include "perfdata/capture_note.h"
#include "session/trace_reader.h"

/* A step, or else a gap. */
struct late_step {
    step_t step;
    const struct gap_reason *gap;
};

struct thread_ending {
    const struct task *task; /* of its last step */
    int32_t cpu;
    uint64_t time, sequence; /* of that */
    uint64_t instructions;   /* that passed the filter */
    VEC(struct late_step) steps;
    VEC(struct call_frame) frames; /* before the last step's branch */
    uint32_t restarts;             /* of the stack then */
    bool has_lost_frames;          /* at a gap */

    /* After the last step. */
    uint64_t next_address;        /* or 0 */
    const struct gap_reason *gap; /* or NULL */
    bool is_interrupted;          /* at the next address */
    bool runs_on;                 /* in what the filter hides */
    bool has_exited;
    struct fatal_signal killed_by; /* if a capture has noted one; else its number is 0 */
};

typedef VEC(struct thread_ending *) thread_endings;

/* Keeps COUNT instructions at least. The threads come in the order in which they last ran. */
thread_endings endings_find(struct trace_reader *reader, const struct filter *filter, uint64_t count);
void endings_free(thread_endings *endings);
