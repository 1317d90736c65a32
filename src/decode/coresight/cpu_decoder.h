/* The way from OpenCSD to the flow for one CPU, or for one thread on whichever CPU it ran. */
#pragma once

#include "decode/coresight/builder.h"
#include "decode/coresight/clock.h"
#include "decode/coresight/decoder.h"
#include "decode/coresight/locator.h"

typedef VEC(struct cpu_decoder *) cpu_decoder_list;

/* A field that is added here, to the locator or to the clock belongs in cpu_decoder_describe() too. */
struct cpu_decoder {
    struct cs_trace *trace;
    const cpu_decoder_list *peers; /* all that share its buffer, itself included */
    const struct etm_config *etm;  /* whose trace is being decoded */
    struct locator locator;
    struct trace_clock clock;
    struct builder builder;
    bool draining; /* the fragment has ended, so a packet that is cut short is not damage */
};

struct cpu_decoder *cpu_decoder_create(struct cs_trace *trace, const cpu_decoder_list *peers);
void cpu_decoder_destroy(struct cpu_decoder *cpu_decoder);

/* What connects CPU_DECODER to a decoder that follows the code itself. */
struct decoder_client cpu_decoder_client(struct cpu_decoder *cpu_decoder);

/* Takes in what a decoder reports. */
void cpu_decoder_accept(struct cpu_decoder *cpu_decoder, const ocsd_generic_trace_elem *element);

void cpu_decoder_add_timed(struct cpu_decoder *cpu_decoder, struct element *element);

/* Takes in ELEMENT, and gives it the present thread, CPU and time. */
static inline void cpu_decoder_add(struct cpu_decoder *cpu_decoder, struct element *element)
{
    element->task = cpu_decoder->locator.task;
    element->cpu = cpu_decoder->etm->cpu;
    if (cpu_decoder->trace->timed)
        cpu_decoder_add_timed(cpu_decoder, element);
    else
        builder_add(&cpu_decoder->builder, element);
}

/* Adds a gap because the code at ADDRESS cannot be read. */
void cpu_decoder_lacks_code(struct cpu_decoder *cpu_decoder, uint64_t address);

/* ADDRESS is where the gap begins, or 0. */
void cpu_decoder_add_gap(struct cpu_decoder *cpu_decoder, enum cs_gap cause, uint64_t address);

/* Passes on the elements that are waiting for a timestamp. */
void cpu_decoder_release(struct cpu_decoder *cpu_decoder);

/* Gives TO the state of FROM, without the elements that are waiting. */
void cpu_decoder_copy(struct cpu_decoder *to, const struct cpu_decoder *from);

void cpu_decoder_describe(const struct cpu_decoder *cpu_decoder, struct text *out);
