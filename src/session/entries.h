/* What the flow enters when it comes to a block: a function, a stub, or neither. */
#pragma once

#include "flow/run_sums.h"

enum entry_knowledge {
    ENTRY_OF_NOTHING,
    ENTRY_OF_FUNCTION,
    ENTRY_OF_STUB, /* or of the resolver that binds one */
};

/* What a jump to the start of FUNCTION, which may be NULL, enters. */
enum entry_knowledge entry_of(const struct symbol *function);

/* By block: one more than its entry_knowledge, or 0. */
typedef VEC(uint8_t) known_entries;

enum entry_knowledge entry_learn(known_entries *entries, step_t step);

static inline enum entry_knowledge entry_at(known_entries *entries, step_t step)
{
    const uint32_t id = step_block_id(step);
    return LIKELY(id < entries->count && entries->items[id]) ? entries->items[id] - 1U
                                                             : entry_learn(entries, step);
}

/* As run_sum(), with the weights of all steps learnt. */
void entries_sum_run(known_entries *entries, const struct run *run, uint32_t sums[static RUN_MOST_STEPS + 1]);
