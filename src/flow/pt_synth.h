/*
 * The raw data of the samples that Intel PT's events become. Plug-ins see it, so it is laid out as in perf:
 * a word of 32 bits, then for most kinds one of 64.
 */
#pragma once

#include "base/util.h"

/* attr.config of events whose type is PERF_TYPE_SYNTH. */
enum pt_synth {
    PT_SYNTH_PTWRITE, /* 1 if the address is exact; the operand */
    PT_SYNTH_MWAIT,   /* 0; the packet's payload */
    PT_SYNTH_PWRE,    /* 0; the packet's payload */
    PT_SYNTH_EXSTOP,  /* 1 if the address is exact */
    PT_SYNTH_PWRX,    /* 0; the packet's payload */
    PT_SYNTH_CBR,     /* the packet's payload, and the nominal ratio from bit 16; the frequency in kHz */
    PT_SYNTH_PSB,     /* 0; the offset in the trace */
    PT_SYNTH_EVENT,   /* type, exact address in bit 7, vector from bit 8, count from bit 16; pt_event_data */
    PT_SYNTH_IFLAG,   /* the new flag, and in bit 1 whether a branch changed it; that branch's target */
    PT_SYNTH_COUNT,
};

/* An EVD packet. */
struct pt_event_data {
    uint64_t type, payload;
};
