/* Lanes for drawing the jumps of a listing beside it, so that their lines do not overlap. */
#pragma once

#include "annotate/listing.h"

struct arrow {
    uint32_t from, to; /* indexes of instructions */
    unsigned lane;     /* 0 is nearest to the code */
};

struct arrows {
    VEC(struct arrow) list;
    unsigned lane_count;
};

/*
 * Gives each jump the first of at most MAX_LANES lanes that is free, short jumps first. Jumps to
 * one place may share a lane. Those that fit in none are left out.
 */
void arrows_lay_out(struct arrows *arrows, const struct listing *listing, unsigned max_lanes);
void arrows_free(struct arrows *arrows);

static inline uint32_t arrow_top(const struct arrow *arrow)
{
    return MIN(arrow->from, arrow->to);
}

static inline uint32_t arrow_bottom(const struct arrow *arrow)
{
    return MAX(arrow->from, arrow->to);
}
