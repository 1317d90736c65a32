/*
 * The block cache: straight-line runs of instructions, decoded once and linked to their successors. Blocks
 * belong to a file and an offset, so all processes share them; code/step.h puts them at an address.
 */
#pragma once

#include "arch/idioms.h"
#include "machine/machine.h"

#include <stdatomic.h>

enum {
    BLOCK_MAX_INSTRUCTIONS = 48,
};

/* How the flow leaves a block, in the terms that a trace decoder needs. */
enum block_exit {
    EXIT_CONDITIONAL, /* a direct conditional jump */
    EXIT_FALL,        /* no branch */
    EXIT_JUMP,        /* direct; also a call to the next instruction, which no return matches */
    EXIT_CALL,        /* direct */
    EXIT_RETURN,      /* near */
    EXIT_INDIRECT_JUMP,
    EXIT_INDIRECT_CALL,
    EXIT_OTHER, /* far transfers, and conditional calls and returns */
};

/* Instructions up to and including the next branch; fewer at the size limit or the end of readable code. */
struct block {
    _Alignas(64) uint64_t start; /* in the segment */
    uint16_t size;               /* in bytes */
    uint8_t count;               /* instructions; at least one */
    uint8_t last_size;           /* of the last one, which spares a visit to `data` */
    uint8_t isa;                 /* enum isa */
    uint8_t kind;                /* enum insn_kind of the last instruction */
    uint8_t exit;                /* enum block_exit */
    bool conditional : 1, indirect : 1, far : 1;
    bool target_may_wrap : 1; /* it lies outside the segment, and addresses have fewer than 64 bits */
    bool moves_stack;         /* its branch may open or close a call */
    uint64_t target;          /* of the last instruction, if it is a direct branch; counted like `start` */
    /*
     * The mapped part of the file, as if it lay at its own offset. Code that only ever has one address, such
     * as the kernel's, has its real mapping here.
     */
    const struct mapping *segment;
    const uint8_t *data;                /* the length of each instruction, then the code */
    const struct block *whole;          /* the block that this one was cut from, or NULL */
    _Atomic(const struct block *) body; /* see block_split() */
};

static inline const uint8_t *block_lengths(const struct block *block)
{
    return block->data;
}

static inline const uint8_t *block_code(const struct block *block)
{
    return block->data + block->count;
}

static inline struct bytes block_last_instruction(const struct block *block)
{
    return (struct bytes){block_code(block) + block->size - block->last_size, block->last_size};
}

/* Shared by all threads. Blocks live as long as it does. */
struct block_cache;

struct block_cache *block_cache_create(void);
void block_cache_destroy(struct block_cache *cache);

/* The first COUNT instructions of BLOCK as a block of their own, for a flow that leaves BLOCK early. */
const struct block *block_prefix(struct block_cache *cache, const struct block *block, unsigned count);

/* Cuts BLOCK, of two instructions or more, into its last one and the body before that. */
const struct block *block_split(struct block_cache *cache, const struct block *block,
                                const struct block **last);

/* The code just before BLOCK's last instruction, as far as it can be read into BUFFER. */
struct bytes block_code_before_exit(const struct block *block, uint8_t buffer[static IDIOM_WINDOW]);

/* The enum branch_flag bits for a branch taken by BLOCK's last instruction. */
uint32_t block_branch_flags(const struct block *block);
