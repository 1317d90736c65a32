/*
 * What the index keeps of some consecutive instructions of one thread: enough to decode them again, and to
 * pass over them without that. It never changes. Instructions are numbered from 0 in each thread.
 */
#pragma once

#include "session/query.h"
#include "view/contour.h"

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
    struct time_range time;
    const struct time_range *spells; /* the parts of that time in which it ran */
    const struct piece_turn *turns;
    uint8_t spell_count, turn_count;

    bool starts_section;          /* no call goes on from before it */
    const struct gap_reason *gap; /* just before it, or NULL */
    uint64_t gaps;                /* of the thread so far, with that one */
    bool has_gap;                 /* before it or in it */
    struct trace_edge first_gap;  /* with the time after it */

    struct contour contour;

    /* If there are any: the blocks that have run since the last piece that has some. */
    const struct block_word *words;
    size_t word_count;

    /* At its start. The lists are in the last two. */
    struct call_stack stack;
    struct level_state state;
    struct kept_frames frames, jumpers;
};
