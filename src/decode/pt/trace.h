/* What all decoders of one Intel PT recording share. What they read does not change once decoding has begun.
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
    bool every_instruction; /* runs stand for instruction samples */
    bool steps;
    bool branch_events; /* report each branch as an event */
    bool counts_cycles;
    unsigned ip_only; /* 1: follow no code; 2: read only the sync points */
    /* Two places in the kernel's context switch; 0 unless thread changes are tied to them. */
    uint64_t switch_address, switch_record_address;
};

struct pt_trace {
    struct trace_source source;
    const struct trace_setup *setup;
    struct pt_config config;
    struct pt_plan plan;
    struct aux_queues queues;
    struct timeline machine_changes; /* the ordinal of the latest record that changed a thread or map */
    struct hashmap cpus;             /* of struct pt_cpu, by number; without per-CPU buffers, by thread */
    const struct event *synth_events[PT_SYNTH_COUNT]; /* NULL for those that are not wanted */
    const struct event *pebs_event;                   /* the first that writes into the trace, if wanted */
    struct arena arena;
    VEC(const struct task *) vdso_users; /* as they were when they mapped it */
    struct hashmap first_samples; /* by image, the order of its first sample; grows on the main thread */
};

/* The place of RECORD among the items of the trace: in TSC ticks, or without time its ordinal. */
uint64_t pt_record_order(const struct pt_trace *trace, const struct record *record);
