/*
 * Finds the calls that begin and end within one run, which most do. They take no time and leave the stack as
 * it was, so whoever follows it can pass over them.
 */
#pragma once

#include "flow/call_stack.h"
#include "session/entries.h"

/* A jump to another function begins one too, which lies within the jumper's unless that is a stub. */
struct brief_call {
    step_t step;         /* its first */
    uint16_t first, end; /* in instructions from the start of the run */
};

/*
 * A move or a jump that is part of no brief call. All moves between two of these are, and so are all entries
 * of `briefs` between theirs. During the search, those that may still return are among them.
 */
struct loose_stop {
    uint64_t return_address; /* of the call that it may begin; else UINT64_MAX */
    uint16_t move;           /* its index; or for a jump, that of the next */
    uint16_t brief;          /* the entry that it fills if it returns */
    bool is_jump;
    bool gave_way; /* it is a stub that has jumped */
};

enum {
    MOST_STOPS = 2 * RUN_MOST_STEPS + 2,
};

struct paired_run {
    size_t stop_count;
    uint8_t moves[RUN_MOST_STEPS];        /* the steps whose branch may move the stack */
    struct brief_call briefs[MOST_STOPS]; /* in order of their start */
    struct loose_stop stops[MOST_STOPS];  /* the first and the last are jumps that stand for the run's ends */
};

/* SUMS are those of entries_sum_run(). */
void brief_calls_find(const struct run *run, const uint32_t *sums, known_entries *entries,
                      struct paired_run *paired);
