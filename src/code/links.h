/*
 * The links from each block to its successors. A decoder's speed is that of following them, which is bound by
 * cache misses; so they lie apart from the blocks, four pairs to a cache line, and tell enough about the next
 * block that it need not be read.
 */
#pragma once

#include "base/alloc.h"
#include "code/block.h"

enum {
    LINK_NEXT,
    LINK_TAKEN,
};

/* From the top down: the address of a block's links, its count of instructions, its exit and a flag. Or 0. */
typedef uint64_t block_ref;

/* The blocks after a block and at its target, if always the same; set by whoever first goes there. */
typedef _Atomic(block_ref) block_links[2];

/* All that following calls needs of a block. It too lies apart, four to a cache line. */
struct block_summary {
    uint64_t start;
    _Atomic(uint32_t) weight; /* see flow/run_sums.h */
    uint16_t size;
    uint8_t kind;
    _Atomic(uint8_t) role; /* what call stacks have learnt of its branch: see flow/call_stack.h */
};

enum {
    REF_MOVES_STACK = 4,
    REF_EXIT_SHIFT = 3,
    REF_COUNT_SHIFT = 8,
    REF_LINKS_SHIFT = 16,
    PAGE_BLOCKS =
        (HUGE_PAGE / (sizeof(struct block) + sizeof(block_links) + sizeof(struct block_summary)) - 1) / 4 * 4,
    MOST_BLOCK_PAGES = 1 << 15, /* 64 GiB */
};

/* Aligned to HUGE_PAGE, so that each of a block and its links can be found from the other's address. */
struct block_page {
    block_links links[PAGE_BLOCKS];
    struct block_summary summaries[PAGE_BLOCKS];
    struct block blocks[PAGE_BLOCKS];
    uint32_t number;
    uint32_t id_bias; /* from the address of a block's links, in units of their size, to its ID */
    const struct placement *placements; /* those of the cache */
};

_Static_assert(sizeof(struct block_page) <= HUGE_PAGE, "a page fits its allocation");
_Static_assert(MOST_BLOCK_PAGES <= UINT32_MAX / PAGE_BLOCKS, "a block's ID has 32 bits");
_Static_assert(sizeof(struct block) % sizeof(block_links) == 0,
               "block_of_links() scales one offset to the other");
_Static_assert(sizeof(struct block_summary) == sizeof(block_links), "summary_of_links() adds a constant");
_Static_assert(BLOCK_MAX_INSTRUCTIONS <= UINT8_MAX && EXIT_OTHER < 8, "fits a ref");

static inline struct block_page *block_page(const void *member)
{
    return (struct block_page *)((uintptr_t)member & -(uintptr_t)HUGE_PAGE);
}

static inline _Atomic(block_ref) *links_of_block(const struct block *block)
{
    return block_page(block)->links[block - block_page(block)->blocks];
}

static inline const struct block *block_of_links(const _Atomic(block_ref) *links)
{
    uintptr_t spread = (uintptr_t)links % HUGE_PAGE * (sizeof(struct block) / sizeof(block_links) - 1);
    return (const struct block *)((uintptr_t)links + spread + offsetof(struct block_page, blocks));
}

static inline struct block_summary *summary_of_links(const _Atomic(block_ref) *links)
{
    return (struct block_summary *)((uintptr_t)links + offsetof(struct block_page, summaries));
}

static inline struct block_summary *block_summary(const struct block *block)
{
    return summary_of_links(links_of_block(block));
}

static inline block_ref block_to_ref(const struct block *block)
{
    return (uint64_t)(uintptr_t)links_of_block(block) << REF_LINKS_SHIFT |
           (unsigned)(block->count << REF_COUNT_SHIFT | block->exit << REF_EXIT_SHIFT |
                      block->moves_stack * REF_MOVES_STACK);
}

static inline enum block_exit ref_exit(block_ref ref)
{
    return (uint8_t)ref >> REF_EXIT_SHIFT;
}

static inline unsigned ref_count(block_ref ref)
{
    return (uint8_t)(ref >> REF_COUNT_SHIFT);
}

static inline _Atomic(block_ref) *ref_links(block_ref ref)
{
    return (_Atomic(block_ref) *)(uintptr_t)(ref >> REF_LINKS_SHIFT);
}

static inline const struct block *block_link(const struct block *block, size_t link)
{
    block_ref ref = atomic_load_explicit(&links_of_block(block)[link], memory_order_acquire);
    return ref ? block_of_links(ref_links(ref)) : NULL;
}

static inline void block_set_link(const struct block *block, size_t link, const struct block *successor)
{
    atomic_store_explicit(&links_of_block(block)[link], block_to_ref(successor), memory_order_release);
}
