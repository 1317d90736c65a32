/*
 * What the index keeps of some consecutive instructions of one thread: enough to decode them again, and to
 * pass over them without that. It never changes. Instructions are numbered from 0 in each thread.
 */
#pragma once

#include "session/query.h"
#include "view/levels.h"

enum {
    MOST_TURNS = 8,
    MOST_SPELLS = 8,
};

/* An element is an instruction or an event. */
struct piece_turn {
    uint64_t stream, offset; /* of a cut */
    uint64_t skipped;        /* elements of any thread from there on */
    uint64_t count;          /* the thread's own elements after those */
};

/* Pieces share the frames that they have in common. */
struct kept_frame {
    struct call_frame frame;
    const struct kept_frame *outer;
};

struct kept_frames {
    const struct kept_frame *innermost;
    size_t count;
};

/* The place before an instruction, with the time of the one before that. */
struct trace_edge {
    uint64_t number, time;
};

struct call_span {
    uint64_t first, instructions, time;
};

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

static inline struct call_span span_between(struct trace_edge start, struct trace_edge end)
{
    return (struct call_span){start.number, end.number - start.number, end.time - MIN(start.time, end.time)};
}

/* Some of a block_bits. */
struct block_word {
    uint64_t bits;
    uint32_t index;
} __attribute__((packed));

struct trace_piece {
    size_t thread; /* counted in the order of their first instructions */
    const struct task *task;
    int32_t cpu;
    uint64_t first, count;
    step_t first_step;
    struct time_range time;
    const struct time_range *spells; /* the parts of that time in which it ran */
    const struct piece_turn *turns;
    uint8_t spell_count, turn_count;

    bool starts_section;          /* no call goes on from before it */
    const struct gap_reason *gap; /* just before it, or NULL */
    uint64_t gaps;                /* of the thread so far, with that one */
    bool has_gap;                 /* before it or in it */
    struct trace_edge first_gap;  /* with the time after it */

    int32_t lowest, highest; /* levels */
    /* Where the first stretch at the lowest level begins, where the last ends, and the calls between. */
    struct trace_edge low_start, low_end;
    struct longest_calls longest;

    /* If there are any: the blocks that have run since the last piece that has some. */
    const struct block_word *words;
    size_t word_count;

    /* At its start. The lists are in the last two. */
    struct call_stack stack;
    struct level_state state;
    struct kept_frames frames, jumpers;
};
