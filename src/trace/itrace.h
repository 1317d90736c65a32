/* What to make of a trace: the meaning of perf's --itrace letters. */
#pragma once

#include "base/error.h"

enum period_unit {
    PERIOD_INSTRUCTIONS,
    PERIOD_TICKS,
    PERIOD_NANOSECONDS,
};

struct itrace {
    bool given;    /* false: nobody chose, and each trace source uses perf's default for it */
    bool disabled; /* --no-itrace */
    bool instructions, cycles, branches, calls, returns, transactions, ptwrites, power, pebs, interrupts,
        errors;
    bool hide_overflows, hide_lost; /* e-o and e-l */
    uint64_t period;                /* between instruction samples */
    enum period_unit period_unit;
    bool callchain, add_callchain, last_branches, add_last_branches; /* g, G, l and L */
    unsigned callchain_size, last_branch_size;
    uint64_t skip;        /* s: samples to leave out at the start */
    unsigned quick;       /* q, qq */
    bool approximate_ipc; /* A */
    bool timeless;        /* Z */
};

/* Applies the letters in TEXT to ITRACE. NULL or "" chooses the default of perf script. */
MUST_USE struct error *itrace_parse(const char *text, struct itrace *itrace);

/* True if each executed instruction is a sample. */
static inline bool itrace_every_instruction(const struct itrace *itrace)
{
    return itrace->instructions && itrace->period <= (itrace->period_unit == PERIOD_INSTRUCTIONS ? 1 : 0);
}
