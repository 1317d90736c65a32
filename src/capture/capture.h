/* Traces an x86-64 program in software and writes what trace hardware would have recorded. */
#pragma once

#include "base/error.h"

enum {
    CAPTURE_MAX_CPUS = 1024
};

struct capture_options {
    char **command;        /* the program and its arguments, ending in NULL */
    int32_t pid;           /* or a running process, if this is not 0 */
    const char *output;    /* the recording */
    const char *path_file; /* where to list the instructions that ran, or NULL */
    uint64_t skip;         /* instructions to leave out at the start */
    uint64_t limit;        /* end the program after this many instructions; 0 for no limit */
    uint64_t last;         /* keep only so many instructions, from the end; 0 for all */
    bool single_step;      /* step every instruction, rather than do most on the program's behalf */
    bool no_aslr;

    const char *start_at;  /* a function or FILE:LINE, whose calls are all that is traced; or NULL */
    uint64_t after, count; /* calls to pass over, and then to trace */

    /* If not 0, sample branch stacks once in so many instructions. Otherwise write Intel PT: */
    uint64_t branch_stack_period;
    uint32_t cpus;       /* virtual CPUs, each with a buffer */
    uint32_t psb_period; /* bytes between sync points */
    bool per_thread;     /* a buffer for each thread instead */
    bool no_time;        /* needs per_thread */
    bool no_return_compression;
    bool cycles; /* CYC packets */

    /* Called a few times a second, if set. */
    void (*progress)(void *context, uint64_t instructions);
    /* Is given each thing that the user should know, when it happens. */
    void (*notice)(void *context, const char *message);
    void *context;
};

struct capture_result {
    uint64_t instructions; /* in the recording */
    uint64_t left_out;     /* that ran before those */
    uint64_t calls;        /* of start_at that were traced */
    uint64_t lost_rounds;  /* of those in the recording: jumps to themselves, which do not decode */
    uint64_t lost_address; /* of the last of those */
    int status;            /* as a shell would report it; 0 at the limit */
    bool reached_limit;
    bool interrupted; /* by SIGINT, SIGTERM, SIGHUP, SIGQUIT or SIGXCPU */
};

/*
 * Runs the program and all its children to their end, or leaves a running process to go on. The recording is
 * whole even if they are cut short.
 */
MUST_USE struct error *capture_run(const struct capture_options *options, struct capture_result *result);
