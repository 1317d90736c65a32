/* What to make of a trace: the meaning of perf's --itrace letters. */
#pragma once

#include "base/error.h"
#include "perfdata/sample.h"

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
    bool first_level_cache, last_level_cache, tlb, remote_accesses, memory; /* f, m, t, a and M */
    bool hide_overflows, hide_lost;                                         /* e-o and e-l */
    bool every_error; /* with `errors`: also those for which perf prints no line */
    uint64_t period;  /* between instruction samples */
    enum period_unit period_unit;
    bool callchain, add_callchain, last_branches, add_last_branches; /* g, G, l and L */
    unsigned callchain_size, last_branch_size;
    uint64_t skip;        /* s: samples to leave out at the start */
    unsigned quick;       /* q, qq */
    bool approximate_ipc; /* A */
    bool timeless;        /* Z */
    bool trace_time;      /* T: the time stamps of a CoreSight trace are the kernel's time */
};

/* Applies the letters in TEXT to ITRACE. NULL or "" chooses the default of perf script. */
MUST_USE struct error *itrace_parse(const char *text, struct itrace *itrace);

/* ITRACE, or the default of perf script if it was not given. */
struct itrace itrace_or_default(struct itrace itrace);

/* A sample of each instruction, and nothing else: i1i. */
#define ITRACE_EVERY_INSTRUCTION                                                                             \
    .given = true, .instructions = true, .period = 1, .period_unit = PERIOD_INSTRUCTIONS

/* True if each executed instruction is a sample. */
static inline bool itrace_every_instruction(const struct itrace *itrace)
{
    return itrace->instructions && itrace->period <= (itrace->period_unit == PERIOD_INSTRUCTIONS ? 1 : 0);
}

/* The most frames of a call chain, which ITRACE may raise above LIMIT. */
static inline unsigned itrace_max_stack(const struct itrace *itrace, unsigned limit)
{
    return MAX(limit, itrace->callchain || itrace->add_callchain ? itrace->callchain_size : 0);
}

/* The branch flags of which a branch must have one to be a sample; all bits if every branch is one. */
uint32_t itrace_branch_filter(const struct itrace *itrace);

static inline bool branch_passes(uint32_t filter, uint32_t flags)
{
    return filter == UINT32_MAX || (filter & flags);
}
