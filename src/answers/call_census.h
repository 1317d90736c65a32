/* One pass over a trace, which measures the calls of every function and keeps those of a chosen one. */
#pragma once

#include "answers/clock_step.h"
#include "resolve/place.h"
#include "session/calls.h"
#include "session/trace_reader.h"

struct call_cost {
    uint64_t time, instructions;
};

/* Some complete calls, summed. */
struct call_sum {
    uint64_t calls;
    struct call_cost cost;
};

/* Only calls that are complete and pass the filters are in the figures. */
struct call_figures {
    struct unfinished_call *latest; /* of those that are open, in any thread */
    struct call_cost total;         /* a recursion counts once */
    uint64_t brief_count;           /* of the calls that are still to be tallied with a time of 0 */
    uint64_t brief_end;             /* where its latest outermost brief call ends: see `brief_start` */
    struct number_tally times;
    struct number_tally instructions; /* only of the chosen function, or if the clock stands */
    uint64_t cut;
};

struct called_function {
    bool is_chosen, is_stub;
    struct call_figures figures;
    struct place place;
    struct call_sum as_caller, as_callee; /* of the chosen function */
    uint64_t numbered;                    /* for the user of the census */
};

struct chosen_call {
    uint64_t id, number, start;
    struct call_cost cost;
    const struct task *task;
    step_t step;
    bool is_cut, passes;
};

struct call_census {
    /* Set these, and zero the rest. */
    const struct filter *filter; /* judges a call by its start */
    struct name_filter *names;   /* of the chosen function; or NULL */
    bool keeps_all;              /* every function is chosen */

    VEC(struct called_function *) functions;
    struct call_figures chosen;
    VEC(struct chosen_call) calls; /* in order of their start */
    uint64_t tick;                 /* the usual step of the clock; 0 if it never moves */
    bool has_times, has_switches;

    const struct machine *machine;
    struct hashmap by_symbol;
    VEC(struct called_function *) by_block;
    VEC(bool) is_passed_over; /* by block: it is known to be of no chosen function */
    struct hashmap absences;  /* by thread */
    struct number_tally steps;
    uint64_t brief_start; /* is added to the offsets of brief calls, so that they only grow */
    struct arena arena;
    struct unfinished_call *spare; /* a list of those in the arena that are not in use */
};

/* Reads all that READER has. */
void census_take(struct call_census *census, struct trace_reader *reader);
void census_free(struct call_census *census);

/* The function in which STEP begins. */
struct called_function *census_function(struct call_census *census, step_t step);

/* How much of CALL's time its thread was switched out. */
uint64_t census_time_off_cpu(const struct call_census *census, const struct chosen_call *call);
