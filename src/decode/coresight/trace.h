/* What all streams of a CoreSight recording share. */
#pragma once

#include "base/hashmap.h"
#include "decode/coresight/config.h"
#include "flow/source.h"
#include "flow/timeline.h"

/* The source has one for what the first pass finds. Each decoding has a copy, which borrows all that. */
struct cs_trace {
    const struct trace_setup *setup;
    struct coresight_config config;
    struct time_conv_record conversion;  /* from timestamps to the recording's time */
    uint64_t last_aux_time;              /* what perf shows as the time if the trace does not give it */
    bool timed;                          /* timestamps order the streams */
    bool shows_trace_time;               /* and they can be turned into the recording's time */
    bool narrow_kernel;                  /* recorded under 32-bit Linux */
    struct timeline ordinals;            /* of the last record at each time; kept only if `timed` */
    const struct fragment_queue *queues; /* by stream */

    /* Only in a decoding. */
    const struct decoding *decoding;
    uint32_t *epochs;                 /* by stream */
    struct hashmap tasks;             /* those made up for the cores of a snapshot */
    struct waypoint_cache *waypoints; /* one for each thread */
    struct arena arena;
};
