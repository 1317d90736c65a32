/*
 * Steps. A block belongs to a file, which each process may have mapped at another address. A step is one word
 * that names a block, the place where it ran, and how it was left.
 */
#pragma once

#include "code/links.h"

/* From the top down: the address of the block's links, the index of its placement, and these bits. Or 0. */
typedef uint64_t step_t;

enum {
    STEP_TAKEN = 1,                     /* the last instruction branched */
    STEP_QUIET = 2,                     /* the source reports this step's branch as an event, or not at all */
    STEP_MOVES_STACK = REF_MOVES_STACK, /* as its block does */
    STEP_FLAG_BITS = 3,
    /* An address has 48 bits, of which the alignment of links leaves the lowest free for the other fields. */
    STEP_PLACEMENT_BITS = 17,
    STEP_PLACEMENT_MASK = ((1 << STEP_PLACEMENT_BITS) - 1) << STEP_FLAG_BITS,
};

_Static_assert(sizeof(block_links) << REF_LINKS_SHIFT == 1 << (STEP_PLACEMENT_BITS + STEP_FLAG_BITS),
               "the fields of a step do not overlap");

/* Where a segment lies in one process. The first is for segments that are mappings themselves. */
struct placement {
    const struct mapping *mapping; /* NULL in the first */
    uint64_t bias;                 /* from addresses in the segment to those at run time */
};

static inline _Atomic(block_ref) *step_links(step_t step)
{
    return (_Atomic(block_ref) *)(uintptr_t)(step >> REF_LINKS_SHIFT & -(uint64_t)sizeof(block_links));
}

static inline const struct block *step_block(step_t step)
{
    return block_of_links(step_links(step));
}

static inline struct block_summary *step_summary(step_t step)
{
    return summary_of_links(step_links(step));
}

/* The block of a step that may be 0. */
static inline const struct block *step_block_if_any(step_t step)
{
    return step ? step_block(step) : NULL;
}

static inline const struct block_page *step_page(step_t step)
{
    return block_page(step_links(step));
}

/* The index of STEP's block in its page. */
static inline uint32_t step_slot(step_t step)
{
    return (uint32_t)((step >> REF_LINKS_SHIFT) % HUGE_PAGE / sizeof(block_links));
}

/* Numbers the blocks from zero, so that users can keep their own data in an array. */
static inline uint32_t step_block_id(step_t step)
{
    return (uint32_t)((step >> REF_LINKS_SHIFT) / sizeof(block_links)) + step_page(step)->id_bias;
}

/* The part of STEP that says where it ran. */
static inline step_t step_place(step_t step)
{
    return step & STEP_PLACEMENT_MASK;
}

/* PLACE is a step_place() of the same segment. */
static inline step_t step_make(block_ref block, step_t place)
{
    return (block & ~(step_t)(STEP_PLACEMENT_MASK | STEP_TAKEN | STEP_QUIET)) + place;
}

/* BLOCK, of the same segment, in the place of STEP. */
static inline step_t step_beside(step_t step, const struct block *block)
{
    return step_make(block_to_ref(block), step_place(step));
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
    return &step_page(step)->placements[step_place(step) >> STEP_FLAG_BITS];
}

static inline const struct mapping *step_mapping(step_t step)
{
    return step_place(step) ? step_placement(step)->mapping : step_block(step)->segment;
}

/* The addresses at run time: of the first instruction, of what follows the last, and of the last. */

/* PLACEMENTS are those of any page of the cache. */
static inline uint64_t step_address_by_summary(const struct placement *placements, step_t step)
{
    return step_summary(step)->start + placements[step_place(step) >> STEP_FLAG_BITS].bias;
}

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
    block_ref block = atomic_load_explicit(&step_links(step)[link], memory_order_acquire);
    return block ? step_make(block, step_place(step)) : 0;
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
