/* What the first pass learns about a recording of SPE, for all decoders to share. */
#pragma once

#include "decode/spe/config.h"
#include "flow/aux_buffers.h"
#include "flow/source.h"
#include "flow/timeline.h"
#include "flow/tsc.h"

/* Timelines count in ticks of the counter behind the timestamps. */
struct spe_trace {
    struct trace_source source;
    struct spe_config config;
    struct aux_queues queues; /* one for each stream */
    struct time_conv_record conversion;
    struct timeline ordinals; /* of the last record that changed a task */
    struct hashmap switches;  /* by CPU, a timeline of the thread that ran, as spe_thread() packs it */
    bool timed;
};

static inline struct spe_trace *spe_trace_of(const struct trace_source *source)
{
    return CONTAINER_OF(source, struct spe_trace, source);
}

static inline uint64_t spe_thread(int32_t pid, int32_t tid)
{
    return (uint64_t)(uint32_t)pid << 32 | (uint32_t)tid;
}

static inline uint64_t spe_ticks_at(const struct spe_trace *trace, uint64_t time)
{
    const struct time_conv_record *conversion = &trace->conversion;
    struct tsc_scale scale = tsc_scale_make(conversion->shift, conversion->multiplier, conversion->zero);
    /* The time at which the counter was zero may be negative. */
    return (int64_t)(time - scale.zero) < 0 ? 0 : tsc_from_time(&scale, time);
}

extern const struct decoder_ops spe_decoder_ops;
