/* Address spaces as persistent balanced trees: a change copies one path, and every old version stays whole.
 */
#pragma once

#include "base/arena.h"
#include "base/hashmap.h"
#include "machine/machine.h"

enum {
    PATCH_SPAN = 64, /* the stretch of code that gets a mapping of its own when some of it is changed */
    PATCH_SIZE = PATCH_SPAN + INSN_MAX_LENGTH,
};

/* Bytes that replace an image's, from `address` on, where `changed` is set. */
struct patch {
    uint64_t address;
    uint8_t bytes[PATCH_SIZE];
    bool changed[PATCH_SIZE];
};

/* What every struct mapping is the start of. */
struct full_mapping {
    struct mapping mapping;
    const struct patch *patch; /* or NULL */
    uint8_t isa;               /* enum isa of the recorded machine */
    bool tentative;            /* outside the recorded range of the kernel, which may yet reach here */
};

static inline const struct full_mapping *full_mapping(const struct mapping *mapping)
{
    return CONTAINER_OF(mapping, const struct full_mapping, mapping);
}

/* Owns the mappings and the nodes of all spaces. A zeroed one is empty. Not thread-safe. */
struct space_maker {
    struct arena arena;
    struct hashmap mappings; /* by a hash of their contents, or the next free number */
    uint32_t edition;        /* counts changes; nodes of the current one are not yet shared */
};

/* SPACE with a copy of MAPPING in place of whatever lay in its range. */
const struct space *space_map(struct space_maker *maker, const struct space *space,
                              const struct full_mapping *mapping);

const struct space *space_unmap(struct space_maker *maker, const struct space *space, uint64_t start,
                                uint64_t end);

/* The first mapping that ends after ADDRESS, or NULL. */
const struct mapping *space_next(const struct space *space, uint64_t address);

/* The part of MAPPING from START to END. */
struct full_mapping mapping_part(const struct mapping *mapping, uint64_t start, uint64_t end);

/* These copy what another maker has made. COPIES holds the copies so far by their originals, which they share
 * alike. */
const struct mapping *mapping_copy(struct space_maker *maker, const struct mapping *mapping,
                                   struct hashmap *copies);
const struct space *space_copy(struct space_maker *maker, const struct space *space, struct hashmap *copies);

void space_maker_free(struct space_maker *maker);
