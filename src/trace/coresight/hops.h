/*
 * Hops: blocks cut at the instructions for which ETMv4 and ETE emit an atom, their "P0 instructions", with
 * what is needed to go from one to the next.
 */
#pragma once

#include "code/block.h"

enum hop_end {
    HOP_GOES_ON, /* the block ends for another reason, and there is no atom */
    HOP_MARKER,  /* a barrier, say: it has an atom but does not branch */
    HOP_DIRECT,
    HOP_INDIRECT,
};

struct hop {
    uint64_t address, end;
    uint64_t target; /* of a direct branch */
    const struct mapping *mapping;
    const struct block *block;
    uint16_t flags; /* enum branch_flag, as in struct element */
    uint8_t count;  /* instructions */
    uint8_t kind;   /* enum hop_end */
    uint8_t isa, target_isa;
    bool waits_traced; /* it was made for a unit that has atoms for WFI and WFE */
    bool conditional;
    bool leaves_exception; /* ERET in A64 */
};

enum {
    HOP_CACHE_SIZE = 1 << 14,
};

/* Set `blocks` and zero the rest. */
struct hop_cache {
    struct block_cache *blocks;
    struct hop hops[HOP_CACHE_SIZE]; /* by a hash of their address */
};

const struct hop *hop_make(struct hop_cache *cache, struct hop *slot, const struct mapping *mapping,
                           uint64_t address, enum isa isa, bool waits_traced);

/* The hop from ADDRESS, valid until the next call; or NULL if there is no code. MAPPING may be NULL. */
static inline const struct hop *hop_find(struct hop_cache *cache, const struct mapping *mapping,
                                         uint64_t address, enum isa isa, bool waits_traced)
{
    struct hop *slot = &cache->hops[(address >> 2 ^ address >> 16) % HOP_CACHE_SIZE];
    if (LIKELY(slot->address == address && slot->mapping == mapping && slot->isa == isa &&
               slot->waits_traced == waits_traced))
        return slot;
    return hop_make(cache, slot, mapping, address, isa, waits_traced);
}
