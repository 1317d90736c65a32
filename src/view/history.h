/*
 * All that each thread ran, as far as it has been indexed, by the numbers of its instructions. It is made of
 * sections, between which the stack was lost.
 */
#pragma once

#include "resolve/place.h"
#include "session/excerpt.h"
#include "view/index.h"
#include "view/replay.h"

struct trace_section {
    uint64_t first;
    int32_t lowest;
};

struct thread_history {
    struct history *history;
    VEC(const struct trace_piece *) pieces;
    VEC(struct trace_section) sections;
    uint64_t first, end; /* of the instructions that can be shown */
};

struct history {
    const struct session *session;
    struct checkpoints *checkpoints;
    struct trace_index *index;
    struct replayer replayer;
    struct excerpt excerpt; /* zeroed for the whole trace */
    struct index_news news; /* the latest */

    VEC(struct thread_history *) threads; /* NULL for one of which nothing can be shown yet */
    size_t thread_count;                  /* of the others */
    flow_steps blocks;                    /* by ID */
    flow_steps entries;                   /* the first blocks of functions */
    struct time_range time;
};

/* QUERY gives the threads and perhaps --call. HISTORY must be closed even if this fails. */
MUST_USE struct error *history_open(struct history *history, const struct session *session,
                                    const struct query *query);
MUST_USE struct error *history_close(struct history *history);

/* Takes in what has been indexed since the last time. */
void history_update(struct history *history);

/* One execution of an instruction. */
struct moment {
    step_t step;
    unsigned index; /* in that */
    uint64_t address;
    int32_t level;
    uint64_t time;
    const struct task *task;
    uint64_t gaps;                /* of the thread before it */
    const struct gap_reason *gap; /* just before it, or NULL */
};

/* NUMBER lies between the thread's `first` and `end`, here and below. */
struct moment history_at(const struct thread_history *thread, uint64_t number);

static inline struct place moment_place(struct moment moment)
{
    return function_place(step_mapping(moment.step), moment.address);
}

struct bytes moment_code(struct moment moment);
size_t history_piece_of(const struct thread_history *thread, uint64_t number);
const struct trace_section *history_section(const struct thread_history *thread, uint64_t number);

/* The index of the step that holds the instruction at OFFSET. */
size_t replayed_step_at(const struct replayed_piece *replayed, uint64_t offset);

/* The first instruction from NUMBER on that lies outside the levels from LOW to HIGH, or its section. */
uint64_t history_stretch_end(const struct thread_history *thread, uint64_t number, int32_t low, int32_t high);

/* The same backwards: the first of the instructions up to NUMBER that all lie within those. */
uint64_t history_stretch_start(const struct thread_history *thread, uint64_t number, int32_t low,
                               int32_t high);

/* The first instruction at TIME or later, or else the last. */
uint64_t history_at_time(const struct thread_history *thread, uint64_t time);

struct history_call {
    uint64_t first, end;
    int32_t level;
};

/* The call at LEVEL that holds NUMBER. */
struct history_call history_call(const struct thread_history *thread, uint64_t number, int32_t level);

/*
 * Where its own instructions begin, past any stub, with the NUMBER of that one. If it has none, the place has
 * no mapping, and the number is its first.
 */
struct place history_callee(const struct thread_history *thread, struct history_call call, uint64_t *number);

/* Sets TIME to its duration, and returns whether it was seen whole. */
bool history_measure(const struct thread_history *thread, struct history_call call, uint64_t *time);

/* The first instruction of the longest call that CALL made, or else its end. */
uint64_t history_longest_callee(const struct thread_history *thread, struct history_call call);

/* Stores up to MOST addresses of the calls in which NUMBER lies, innermost first, and returns how many. */
size_t history_callers(const struct thread_history *thread, uint64_t number, uint64_t *addresses,
                       size_t most);
