#include "session/entries.h"

/* The compiler's part for rare cases has a symbol of its own, but is no other function. */
enum entry_knowledge entry_of(const struct symbol *function)
{
    return !function || strstr(function->raw_name, ".cold") ? ENTRY_OF_NOTHING
           : symbol_is_stub(function) || strstr(function->raw_name, "_dl_runtime_resolve")
               ? ENTRY_OF_STUB
               : ENTRY_OF_FUNCTION;
}

NOINLINE enum entry_knowledge entry_learn(known_entries *entries, step_t step)
{
    uint64_t offset;
    const struct symbol *function = mapping_function(step_mapping(step), step_address(step), &offset);
    const enum entry_knowledge entry = entry_of(function && !offset ? function : NULL);
    vec_reach(entries, step_block_id(step));
    entries->items[step_block_id(step)] = (uint8_t)(entry + 1);
    return entry;
}

void entries_sum_run(known_entries *entries, const struct run *run, uint32_t sums[static RUN_MOST_STEPS + 1])
{
    run_sum(run, sums);
    if (LIKELY(sum_learnt_steps(sums[run->count]) == run->count))
        return;
    for (size_t i = 0; i < run->count; i++)
        if (!sum_learnt_steps(sums[i + 1] - sums[i]))
            step_learn_weight(run->steps[i], entry_at(entries, run->steps[i]) != ENTRY_OF_NOTHING);
    run_sum(run, sums);
}
