/* Samples a program, a process or the machine, and writes a perf.data stream into a pipe, on a thread of its
 * own. */
#pragma once

#include "live/rings.h"

struct sampling_options {
    struct ring_options rings; /* its threads are chosen here */
    char *const *command;      /* the program to start, or NULL */
    int32_t pid;               /* else the process, or 0 for the whole machine */
    bool silences_program;     /* it gets /dev/null in place of the terminal */
};

struct sampling;

/* On failure STATUS is what a shell would report. */
MUST_USE struct error *sampling_start(struct sampling_options *options, struct sampling **sampling,
                                      int *status);

/* The end of the pipe from which the stream is to be read. It ends with the program or the process. */
int sampling_stream(const struct sampling *sampling);

/* Appends what could not be had, such as " (user space only)". */
void sampling_describe(const struct sampling *sampling, struct text *out);

/* Appends "Ended", with the program's status if it has failed. SAMPLING may be NULL. */
void sampling_describe_end(const struct sampling *sampling, struct text *out);

/*
 * Other readers of the pipe must have closed it. Ends a program that still runs, and then returns 0; or else
 * its exit status, as a shell reports it. SAMPLING may be NULL.
 */
int sampling_stop(struct sampling *sampling);
