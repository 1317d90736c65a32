/*
 * Steps. A block belongs to a file, which each process may have mapped at another address. A step is one word
 * that names a block, the place where it ran, and how it was left.
 */
#pragma once

#include "code/links.h"

/* From the top down: the block's address in memory, the index of its placement, and these bits. Or 0. */
typedef uint64_t step_t;

enum {
    STEP_TAKEN = 1, /* the last instruction branched */
    STEP_QUIET = 2, /* the source reports this step's branch as an event, or not at all */
    STEP_FLAG_BITS = 2,
    STEP_PLACEMENT_BITS = 20,
    /* A block's address has 48 bits, of which its alignment leaves the lowest free for the other fields. */
    STEP_BLOCK_SHIFT = 16,
    STEP_PLACEMENT_MASK = ((1 << STEP_PLACEMENT_BITS) - 1) << STEP_FLAG_BITS,
};

_Static_assert(sizeof(struct block) << STEP_BLOCK_SHIFT == 1 << (STEP_PLACEMENT_BITS + STEP_FLAG_BITS) &&
                   offsetof(struct block_page, blocks) % sizeof(struct block) == 0,
               "the fields of a step do not overlap");

/* Where a segment lies in one process. The first is for segments that are mappings themselves. */
struct placement {
    const struct mapping *mapping; /* NULL in the first */
    uint64_t bias;                 /* from addresses in the segment to those at run time */
};

static inline const struct block *step_block(step_t step)
{
    return (const struct block *)(uintptr_t)(step >> STEP_BLOCK_SHIFT & -(uint64_t)sizeof(struct block));
}

/* The part of STEP that says where it ran. */
static inline step_t step_place(step_t step)
{
    return step & STEP_PLACEMENT_MASK;
}

/* PLACE is a step_place() of the same segment. */
static inline step_t step_make(const struct block *block, step_t place)
{
    return ((step_t)(uintptr_t)block << STEP_BLOCK_SHIFT) + place;
}

/* BLOCK, of the same segment, in the place of STEP. */
static inline step_t step_beside(step_t step, const struct block *block)
{
    return step_make(block, step_place(step));
}

/* STEP without the bits that say how it was left. */
static inline step_t step_plain(step_t step)
{
    return step & ~(step_t)(STEP_TAKEN | STEP_QUIET);
}

/* True if STEP stands for a branch sample. */
static inline bool step_is_branch(step_t step)
{
    return (step & (STEP_TAKEN | STEP_QUIET)) == STEP_TAKEN;
}

static inline const struct placement *step_placement(step_t step)
{
    return &block_page(step_block(step))->placements[step_place(step) >> STEP_FLAG_BITS];
}

static inline const struct mapping *step_mapping(step_t step)
{
    return step_place(step) ? step_placement(step)->mapping : step_block(step)->segment;
}

/* The addresses at run time: of the first instruction, of what follows the last, and of the last. */

static inline uint64_t step_address(step_t step)
{
    return step_block(step)->start + step_placement(step)->bias;
}

static inline uint64_t step_end(step_t step)
{
    return step_address(step) + step_block(step)->size;
}

static inline uint64_t step_last_address(step_t step)
{
    return step_end(step) - block_last_instruction(step_block(step)).size;
}

uint64_t step_decode_target(step_t step);

/* Where the last instruction leads, if it is a direct branch. */
static inline uint64_t step_target(step_t step)
{
    const struct block *block = step_block(step);
    return UNLIKELY(block->target_may_wrap) ? step_decode_target(step)
                                            : block->target + step_placement(step)->bias;
}

/* The step that a link of STEP's block leads to, or 0. */
static inline step_t step_link(step_t step, size_t link)
{
    const struct block *block = block_link(step_block(step), link);
    return block ? step_beside(step, block) : 0;
}

/* The block that starts at ADDRESS in MAPPING, or 0 if no instruction can be read and decoded there. */
step_t step_find(struct block_cache *cache, const struct mapping *mapping, uint64_t address, enum isa isa);

/* What a link of ORIGIN would lead to; 0 if that lies outside its segment or is no code. */
step_t step_successor(struct block_cache *cache, step_t origin, size_t link);

/* block_prefix() in the place of STEP. */
static inline step_t step_prefix(struct block_cache *cache, step_t step, unsigned count)
{
    return step_beside(step, block_prefix(cache, step_block(step), count));
}
