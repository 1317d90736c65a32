/* What the decoders of an Intel PT recording share. What they read does not change once decoding has begun.
 */
#pragma once

#include "decode/pt/config.h"
#include "flow/aux_buffers.h"
#include "flow/pt_synth.h"
#include "flow/source.h"
#include "flow/timeline.h"

/* A record that tells which thread a CPU runs. */
struct pt_switch {
    uint64_t order;
    int32_t pid, tid;
    /* It was written before the kernel changed threads, so a trace of the kernel can tell the moment better.
     */
    bool early;
};

struct pt_cpu {
    VEC(struct pt_switch) switches;
    const struct event *pebs_events[64]; /* by hardware counter */
};

/* What the decoders make of the trace. */
struct pt_plan {
    uint64_t period;        /* between FLOW_INSTRUCTION events; 0 if there are none */
    bool period_in_ticks;   /* then it is a power of two */
    bool defers_samples;    /* see deferred_samples.h */
    bool every_instruction; /* runs stand for instruction samples */
    bool steps;
    bool coarse_times;  /* as in struct decoding */
    bool splits_blocks; /* a branch gets a step of its own where its time or cycles are not its block's */
    bool marks_cycles, times_only_calls; /* see marks.h */
    bool counts_cycles, approximates_ipc, runs_have_ipc;
    uint32_t branch_filter; /* of the branch samples that tell of cycles; 0 if there are none */
    bool hides;             /* the flow outside the ranges of time is followed too, as hidden items */
    unsigned ip_only;       /* 1: follow no code; 2: read only the sync points */
    /* Two places in the kernel's context switch; 0 unless thread changes are tied to them. */
    uint64_t switch_address, switch_record_address;
};

/* What the first pass has found. */
struct pt_source {
    struct trace_source base;
    struct pt_config config;
    struct aux_queues queues;
    VEC(const struct aux_queue *) streams;
    struct timeline machine_changes;     /* the ordinal of the latest record that changed a thread or map */
    struct hashmap cpus;                 /* of struct pt_cpu, by number; without per-CPU buffers, by thread */
    VEC(const struct task *) vdso_users; /* as they were when they mapped it */
    struct hashmap first_samples;        /* by image, one more than the order of its first recorded sample */
    struct arena arena;
};

/* One decoding of it. */
struct pt_trace {
    const struct pt_source *source;
    const struct trace_setup *setup;
    const struct decoding *decoding;
    struct pt_config config; /* the source's, where the hot loops find it sooner */
    struct pt_plan plan;
    const struct event *synth_events[PT_SYNTH_COUNT]; /* NULL for those that are not wanted */
    const struct event *pebs_event;                   /* the first that writes into the trace, if wanted */
    struct pt_lookup *lookups;                        /* one for each thread */
    atomic_uchar *failed_reads;   /* for each image, how often its absence has been shown */
    struct hashmap first_samples; /* as the source's, of the trace's samples; grows on the query's thread */
    struct arena arena;
};

/* The place of RECORD among the items of the trace: in TSC ticks, or without time its ordinal. */
uint64_t pt_record_order(const struct pt_source *source, const struct record *record);
