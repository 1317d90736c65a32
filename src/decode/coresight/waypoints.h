/*
 * Waypoints: blocks cut at the instructions for which ETMv4 and ETE emit an atom, their "P0 instructions",
 * with what is needed to go from one to the next.
 */
#pragma once

#include "code/step.h"

enum waypoint_end {
    WAYPOINT_GOES_ON, /* the block ends for another reason, and there is no atom */
    WAYPOINT_MARKER,  /* a barrier, say: it has an atom but does not branch */
    WAYPOINT_DIRECT,
    WAYPOINT_INDIRECT,
};

struct waypoint {
    uint64_t address, end;
    uint64_t target; /* of a direct branch */
    const struct mapping *mapping;
    step_t step;
    uint16_t flags; /* enum branch_flag, as in struct element */
    uint8_t count;  /* instructions */
    uint8_t kind;   /* enum waypoint_end */
    uint8_t isa, target_isa;
    bool waits_traced; /* it was made for a unit that has atoms for WFI and WFE */
    bool conditional;
    bool leaves_exception; /* ERET in A64 */
};

enum {
    WAYPOINT_CACHE_SIZE = 1 << 14,
};

/* Set `blocks` and zero the rest. */
struct waypoint_cache {
    struct block_cache *blocks;
    struct waypoint waypoints[WAYPOINT_CACHE_SIZE]; /* by a hash of their address */
};

const struct waypoint *waypoint_make(struct waypoint_cache *cache, struct waypoint *slot,
                                     const struct mapping *mapping, uint64_t address, enum isa isa,
                                     bool waits_traced);

/* The waypoint from ADDRESS, valid until the next call; or NULL if there is no code. MAPPING may be NULL. */
static inline const struct waypoint *waypoint_find(struct waypoint_cache *cache,
                                                   const struct mapping *mapping, uint64_t address,
                                                   enum isa isa, bool waits_traced)
{
    struct waypoint *slot = &cache->waypoints[(address >> 2 ^ address >> 16) % WAYPOINT_CACHE_SIZE];
    if (LIKELY(slot->address == address && slot->mapping == mapping && slot->isa == isa &&
               slot->waits_traced == waits_traced))
        return slot;
    return waypoint_make(cache, slot, mapping, address, isa, waits_traced);
}
