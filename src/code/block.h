/* The block cache: straight-line runs of instructions, decoded once and linked to their successors. */
#pragma once

#include "arch/insn.h"
#include "machine/machine.h"

#include <stdatomic.h>

enum {
    BLOCK_MAX_INSTRUCTIONS = 48,
};

/* Instructions up to and including the next branch; fewer at the size limit or the end of readable code. */
struct block {
    /* Successors within the same mapping, filled in by whoever first follows them. */
    _Atomic(const struct block *) next, taken;
    uint64_t address;
    uint64_t target; /* of the last instruction, if it is a direct branch */
    uint32_t id;     /* counts from zero, so that users can keep their own data in an array */
    uint16_t size;   /* in bytes */
    uint8_t count;   /* instructions; at least one */
    uint8_t isa;     /* enum isa */
    uint8_t kind;    /* enum insn_kind of the last instruction */
    bool conditional, indirect, far;
    const struct mapping *mapping;
    uint8_t data[]; /* the length of each instruction, then the code */
};

static inline const uint8_t *block_lengths(const struct block *block)
{
    return block->data;
}

static inline const uint8_t *block_code(const struct block *block)
{
    return block->data + block->count;
}

static inline uint64_t block_end(const struct block *block)
{
    return block->address + block->size;
}

static inline uint64_t block_last_address(const struct block *block)
{
    return block_end(block) - block->data[block->count - 1];
}

/* Shared by all threads. Blocks live as long as it does. */
struct block_cache;

struct block_cache *block_cache_create(void);
void block_cache_destroy(struct block_cache *cache);

/* The block that starts at ADDRESS in MAPPING, or NULL if no instruction can be read and decoded there. */
const struct block *block_find(struct block_cache *cache, const struct mapping *mapping, uint64_t address,
                               enum isa isa);

/* The first COUNT instructions of BLOCK as a block of their own, for a flow that leaves BLOCK early. */
const struct block *block_prefix(struct block_cache *cache, const struct block *block, unsigned count);

/* The enum branch_flag bits for a branch taken by BLOCK's last instruction. */
uint32_t block_branch_flags(const struct block *block);
