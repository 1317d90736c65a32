/* The events that samples made from a trace belong to. */
#pragma once

#include "flow/source.h"

struct synthetic_events {
    const struct event *branches, *instructions, *cycles, *transactions; /* NULL unless asked for */
    VEC(struct event *) all;                                             /* with the source's own */
    struct arena arena;
};

/* Describes the events that DECODING's itrace options call for, and numbers them from FIRST_INDEX. */
void synthetic_events_init(struct synthetic_events *events, const struct decoding *decoding,
                           uint32_t first_index);
void synthetic_events_free(struct synthetic_events *events);

/* The attributes that all of SOURCE's synthetic events start from. */
struct perf_event_attr synthetic_attr(const struct trace_source *source, const struct itrace *itrace);
