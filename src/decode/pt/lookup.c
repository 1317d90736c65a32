#include "decode/pt/lookup.h"

#include "base/hashmap.h"

static block_ref *block_slot(struct pt_lookup *lookup, const struct pt_placed_mapping *placed,
                             uint64_t address)
{
    return &lookup->blocks[hash_u64(address - placed->bias + (uintptr_t)placed->segment) % PT_LOOKUP_SIZE];
}

struct pt_target pt_lookup_in(struct pt_lookup *lookup, struct block_cache *cache,
                              const struct mapping *mapping, uint64_t address, enum isa isa)
{
    struct pt_placed_mapping *placed = &lookup->mappings[hash_u64((uintptr_t)mapping) % PT_LOOKUP_MAPPINGS];
    block_ref known = placed->mapping == mapping ? *block_slot(lookup, placed, address) : 0;
    if (known) {
        const struct block *block = block_of_links(ref_links(known));
        if (block->start == address - placed->bias && block->segment == placed->segment && block->isa == isa)
            return (struct pt_target){known, placed->place};
    }
    step_t step = step_find(cache, mapping, address, isa);
    if (!step)
        return (struct pt_target){0};
    *placed = (struct pt_placed_mapping){mapping, step_block(step)->segment, step_placement(step)->bias,
                                         step_place(step)};
    return (struct pt_target){*block_slot(lookup, placed, address) = block_to_ref(step_block(step)),
                              placed->place};
}
