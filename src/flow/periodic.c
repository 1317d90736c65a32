#include "flow/periodic.h"

static uint64_t *count_for(struct periodic_counts *counts, enum period_scope scope,
                           const struct flow_item *item)
{
    uint32_t key = (uint32_t)(scope == PERIOD_OF_CPU      ? item->cpu
                              : scope == PERIOD_OF_THREAD ? item->task->tid
                                                          : 0);
    uint64_t *count = hashmap_get(&counts->since_sample, key);
    if (UNLIKELY(!count))
        hashmap_put(&counts->since_sample, key, count = arena_zalloc(&counts->arena, sizeof(*count)));
    return count;
}

static void sample_run(struct periodic_counts *counts, const struct periodic_plan *plan,
                       struct block_cache *blocks, size_t index)
{
    const struct flow_batch *batch = counts->splice.batch;
    struct flow_item item = batch->items.items[index];
    uint64_t *since_sample = count_for(counts, plan->scope, &item), due = plan->period - *since_sample;
    item.kind = FLOW_INSTRUCTION;
    item.pairs = 0;
    for (size_t i = item.run.first, end = i + item.run.count; i < end; i++) {
        unsigned count = step_block(batch->steps.items[i])->count, done = 0;
        for (; UNLIKELY(due <= count - done); due = plan->period) {
            step_t sampled = step_prefix(blocks, batch->steps.items[i], done += (unsigned)due);
            const struct block *block = step_block(sampled);
            item.flags = plan->shows_branch_flags ? (uint16_t)block_branch_flags(block) : 0;
            splice_move(&counts->splice, index + 1, i);
            splice_add(
                &counts->splice, item,
                &(struct flow_event){step_last_address(sampled), .period = plan->period, .block = block});
        }
        due -= count - done;
    }
    *since_sample = plan->period - due;
}

void periodic_add_samples(struct periodic_counts *counts, const struct periodic_plan *plan,
                          struct block_cache *blocks, struct flow_batch *batch)
{
    if (!plan->period)
        return;
    splice_begin(&counts->splice, batch);
    for (size_t i = 0; i < batch->items.count; i++) {
        const struct flow_item *item = &batch->items.items[i];
        if (item->kind == FLOW_RUN) {
            sample_run(counts, plan, blocks, i);
        } else if (item->kind == FLOW_INSTRUCTION) {
            uint64_t *since_sample = count_for(counts, plan->scope, item);
            flow_event_at(batch, i)->period = *since_sample;
            *since_sample = 0;
        }
    }
    splice_end(&counts->splice);
}

void periodic_counts_free(struct periodic_counts *counts)
{
    hashmap_free(&counts->since_sample);
    arena_free(&counts->arena);
    splice_free(&counts->splice);
}
