/* Where addresses have led lately. Each thread has such a cache, for all the streams that it decodes. */
#pragma once

#include "code/step.h"

enum {
    PT_LOOKUP_SIZE = 1 << 12,
    PT_LOOKUP_MAPPINGS = 1 << 8,
};

/* A step in the two parts that the fast path keeps. Zeroed, it is none. */
struct pt_target {
    block_ref block;
    step_t place;
};

struct pt_lookup {
    struct pt_lookup_entry {
        uint64_t address;
        const struct space *space;
        block_ref block;
        uint32_t isa;
        uint32_t place;
    } entries[PT_LOOKUP_SIZE];

    /* A new process has only new addresses. These two find its blocks by their place in a file. */
    struct pt_placed_mapping {
        const struct mapping *mapping, *segment;
        uint64_t bias;
        step_t place;
    } mappings[PT_LOOKUP_MAPPINGS];
    block_ref blocks[PT_LOOKUP_SIZE];
};

static inline size_t pt_lookup_index(uint64_t address)
{
    return (address ^ address >> 12) % PT_LOOKUP_SIZE;
}

static inline struct pt_target pt_lookup_find(const struct pt_lookup *lookup, const struct space *space,
                                              uint32_t isa, uint64_t address)
{
    const struct pt_lookup_entry *entry = &lookup->entries[pt_lookup_index(address)];
    bool found = entry->address == address && entry->space == space && entry->isa == isa;
    return (struct pt_target){found ? entry->block : 0, entry->place};
}

static inline void pt_lookup_keep(struct pt_lookup *lookup, const struct space *space, uint32_t isa,
                                  uint64_t address, struct pt_target target)
{
    lookup->entries[pt_lookup_index(address)] =
        (struct pt_lookup_entry){address, space, target.block, isa, (uint32_t)target.place};
}

/* Like step_find(), but mostly without the lock of CACHE. */
struct pt_target pt_lookup_in(struct pt_lookup *lookup, struct block_cache *cache,
                              const struct mapping *mapping, uint64_t address, enum isa isa);
