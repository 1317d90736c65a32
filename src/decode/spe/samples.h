/* The samples that a record stands for: one of each event that was asked for and that happened to it. */
#pragma once

#include "decode/spe/record.h"
#include "flow/source.h"

/* Turns the letters of DECODING into its events. */
void spe_plan_samples(struct decoding *decoding);
void spe_free_plan(struct decoding *decoding);

/* How many records make one instruction sample; 0 if none are made. */
uint64_t spe_instruction_period(const struct decoding *decoding);

/* perf has no lines for errors in SPE, so they appear only in place of samples. */
static inline bool spe_gaps_are_quiet(const struct decoding *decoding)
{
    return decoding->synth_events.count;
}

/* Where the records of one stream go. */
struct spe_sink {
    const struct decoding *decoding;
    struct flow_item place;     /* thread, CPU and time */
    uint64_t since_instruction; /* records since the last instruction sample */
    bool knows_data_sources;
};

void spe_add_samples(struct spe_sink *sink, const struct spe_record *record, struct flow_batch *batch);
