/*
 * How the flow of a piece meets its lowest level. The calls that outlast the piece begin and end there, so
 * this spares decoding a piece for each row of a screen of long calls.
 */
#pragma once

#include "base/arena.h"
#include "view/levels.h"

enum {
    MOST_CROSSINGS = 16,
    STEPS_AFTER_CROSSING = 3, /* enough to get through a stub */
    MOST_LANDMARKS = (MOST_CROSSINGS + 1) * (STEPS_AFTER_CROSSING + 1),
};

/* The place before an instruction, with the time of the one before that. */
struct trace_edge {
    uint64_t number, time;
};

struct call_span {
    uint64_t first, instructions, time;
};

static inline struct call_span span_between(struct trace_edge start, struct trace_edge end)
{
    return (struct call_span){start.number, end.number - start.number, end.time - MIN(start.time, end.time)};
}

/* Of several calls; the first wins a tie. A zeroed one has seen none. */
struct longest_calls {
    struct call_span by_time, by_instructions;
};

static inline void longest_offer(struct longest_calls *longest, struct call_span call)
{
    if (call.time > longest->by_time.time)
        longest->by_time = call;
    if (call.instructions > longest->by_instructions.instructions)
        longest->by_instructions = call;
}

/* One execution of a step. */
struct landmark {
    uint64_t number; /* of its first instruction */
    step_t step;
    uint64_t time;
    const struct task *task;
    uint64_t gaps;                /* of the thread before it */
    const struct gap_reason *gap; /* just before it, or NULL */
    int32_t level;
};

struct contour {
    int32_t lowest, highest;
    /* Where the first stretch at the lowest level begins, where the last ends, and the calls between. */
    struct trace_edge low_start, low_end;
    struct longest_calls longest;
    /* The instructions at which the flow comes to that level and leaves it, by turns; NULL if they are many.
     */
    const uint64_t *crossings;
    const struct landmark *landmarks; /* in order: around those, and at both ends */
    uint32_t crossing_count, landmark_count;
};

struct contour_maker {
    struct contour contour;
    bool is_low;     /* the latest instruction had the lowest level */
    unsigned wanted; /* so many steps more are landmarks */
    struct landmark latest;
    uint64_t crossings[MOST_CROSSINGS];
    struct landmark landmarks[MOST_LANDMARKS];
};

/* BEFORE is the time of the instruction before the piece. */
void contour_begin(struct contour_maker *maker, uint64_t before);

/* FIRST is RUN's first step, but for its level. */
void contour_add(struct contour_maker *maker, const struct run *run, const struct run_levels *levels,
                 const struct landmark *first);

/* Its lists are put in ARENA. */
struct contour contour_end(struct contour_maker *maker, struct arena *arena);

/* The one that holds the instruction NUMBER, or NULL. */
const struct landmark *contour_landmark(const struct contour *contour, uint64_t number);
