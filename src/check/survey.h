/* Goes through a whole recording, its trace included, and counts what it holds and what it lacks. */
#pragma once

#include "base/hashmap.h"
#include "perfdata/capture_note.h"
#include "pipeline/pipeline.h"

/* How much of the recording falls in one image. */
struct image_use {
    struct image *image; /* NULL if none does */
    uint64_t instructions, unnamed_instructions, gaps;
    uint64_t samples, unnamed_samples;
    struct hashmap positions; /* a set, if they were asked for */
};

/* Where the trace breaks off. */
struct gap {
    uint64_t time, address;
    int32_t cpu, tid;
    const char *comm;
};

struct gap_cause {
    struct warning problem;
    uint64_t count;
    VEC(struct gap) listed; /* the first few */
};

/* A process that a capture saw die of a signal. */
struct death {
    int32_t pid;
    const char *comm;
    struct fatal_signal signal;
    const char *function; /* at its ip, or NULL */
    uint64_t offset;
};

struct survey {
    uint64_t record_count;
    uint64_t first_time, last_time; /* 0 if nothing has a time */
    VEC(uint64_t) event_samples;    /* by the index of the event */
    uint64_t samples, unmapped_samples, unnamed_samples;
    uint64_t throttles;
    struct hashmap threads, processes; /* sets of those that ran */

    uint32_t trace_type;   /* enum auxtrace_type, or 0 */
    bool trace_in_samples; /* each branch is a sample */
    bool trace_has_flow;   /* it gives every instruction; else its records count as samples */
    uint64_t trace_size, truncated_buffers;
    uint64_t instructions, gap_count;
    uint64_t lost_gaps; /* those that truncated buffers have caused */
    VEC(struct gap_cause) gap_causes;
    struct error *trace_error; /* why the trace cannot be decoded at all */

    VEC(struct death) deaths;
    VEC(struct image_use) images; /* by the index of the image */
    struct arena arena;
};

struct survey_options {
    struct pipeline_options pipeline; /* its input, threads and progress */
    size_t gaps_listed;               /* of each cause */
    bool wants_positions;
};

/*
 * Fills SURVEY, loading the symbols of every image that a command could need. If the recording is damaged, it
 * covers what is whole and the damage is returned. SURVEY must be freed either way.
 */
MUST_USE struct error *survey_run(const struct survey_options *options, struct survey *survey);
void survey_free(struct survey *survey);
