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

/* From the top down: the address of a block's links, its count of instructions, and its exit. Or 0. */
typedef uint64_t block_ref;

/* The blocks after a block and at its target, if in the same segment; set by whoever first goes there. */
typedef _Atomic(block_ref) block_links[2];

enum {
    REF_EXIT_BITS = 3,
    REF_COUNT_BITS = 6,
    PAGE_BLOCKS = (HUGE_PAGE / (sizeof(struct block) + sizeof(block_links)) - 1) / 4 * 4,
    MOST_BLOCK_PAGES = UINT32_MAX / PAGE_BLOCKS,
};

/* Aligned to HUGE_PAGE, so that each of a block and its links can be found from the other's address. */
struct block_page {
    block_links links[PAGE_BLOCKS];
    struct block blocks[PAGE_BLOCKS];
    uint32_t number;
    const struct placement *placements; /* those of the cache */
};

_Static_assert(sizeof(struct block_page) <= HUGE_PAGE, "a page fits its allocation");
_Static_assert(sizeof(struct block) % sizeof(block_links) == 0, "ref_block() scales one offset to the other");
_Static_assert(BLOCK_MAX_INSTRUCTIONS < 1 << REF_COUNT_BITS && EXIT_OTHER < 1 << REF_EXIT_BITS, "fits a ref");

static inline struct block_page *block_page(const void *member)
{
    return (struct block_page *)((uintptr_t)member & -(uintptr_t)HUGE_PAGE);
}

/* Counts from zero, so that users can keep their own data in an array. */
static inline uint32_t block_id(const struct block *block)
{
    return block_page(block)->number * PAGE_BLOCKS + (uint32_t)(block - block_page(block)->blocks);
}

static inline _Atomic(block_ref) *links_of_block(const struct block *block)
{
    return block_page(block)->links[block - block_page(block)->blocks];
}

static inline block_ref block_to_ref(const struct block *block)
{
    uint64_t word = (uintptr_t)links_of_block(block) / sizeof(block_ref);
    return (word << REF_COUNT_BITS | block->count) << REF_EXIT_BITS | block->exit;
}

static inline enum block_exit ref_exit(block_ref ref)
{
    return ref % (1 << REF_EXIT_BITS);
}

static inline unsigned ref_count(block_ref ref)
{
    return (ref >> REF_EXIT_BITS) % (1 << REF_COUNT_BITS);
}

static inline _Atomic(block_ref) *ref_links(block_ref ref)
{
    return (_Atomic(block_ref) *)((ref >> (REF_COUNT_BITS + REF_EXIT_BITS)) * sizeof(block_ref));
}

/* REF must not be 0. */
static inline const struct block *ref_block(block_ref ref)
{
    uintptr_t links = (uintptr_t)ref_links(ref);
    uintptr_t spread = links % HUGE_PAGE * (sizeof(struct block) / sizeof(block_links) - 1);
    return (const struct block *)(links + spread + offsetof(struct block_page, blocks));
}

static inline block_ref ref_link(block_ref ref, size_t link)
{
    return atomic_load_explicit(&ref_links(ref)[link], memory_order_acquire);
}

static inline const struct block *block_link(const struct block *block, size_t link)
{
    block_ref ref = atomic_load_explicit(&links_of_block(block)[link], memory_order_acquire);
    return ref ? ref_block(ref) : NULL;
}

static inline void block_set_link(const struct block *block, size_t link, const struct block *successor)
{
    atomic_store_explicit(&links_of_block(block)[link], block_to_ref(successor), memory_order_release);
}
