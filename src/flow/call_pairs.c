#include "flow/call_pairs.h"

enum {
    SHORTEST_PAIRED_RUN = 16,
    MOST_WORDS = (sizeof(struct call_pairs) +
                  (RUN_MOST_STEPS + 1) * (sizeof(struct loose_call) + sizeof(uint32_t) + sizeof(uint8_t))) /
                 sizeof(uint64_t),
};

/* The loose calls so far serve as the stack, and a return that matches the last takes it away. */
static void pair_run(const struct run *run, bool as_perf, struct call_pairs *pairs)
{
    uint8_t calls[RUN_MOST_STEPS];
    const size_t count = run_find_branches(run, true, calls);
    *pairs = (struct call_pairs){run_ends(run), .call_count = (uint16_t)count};
    memcpy(call_pairs_calls(pairs), calls, count);

    struct loose_call loose[RUN_MOST_STEPS + 1], *top = loose;
    *top = (struct loose_call){0};
    const struct run copy = *run;
    const struct placement *placements = step_page(run->steps[0])->placements;
    uint32_t *depths = call_pairs_depths(pairs), depth = 0;
    for (size_t i = 0; i < count; i++) {
        struct stack_move move = stack_move_at(&copy, placements, calls[i], as_perf);
        size_t closes = move.returns & (size_t)(top->move == 1) & (size_t)(top->address == move.target);
        int32_t change = (int32_t)move.calls - (int32_t)move.returns;
        top[1] = (struct loose_call){move.target ^ ((move.target ^ move.end) & -(uint64_t)move.calls),
                                     (uint32_t)i, change};
        top += 1 - 2 * (ptrdiff_t)closes;
        depths[i] = depth += (uint32_t)change;
    }
    pairs->loose_count = (uint16_t)(top - loose);
    memcpy(call_pairs_loose(pairs), loose + 1, pairs->loose_count * sizeof(*loose));
}

void call_pairs_find(struct flow_batch *batch, bool as_perf)
{
    vec_for_each (item, &batch->items) {
        if (item->kind != FLOW_RUN || item->run.count < SHORTEST_PAIRED_RUN || item->flags)
            continue;
        item->pairs = (uint32_t)batch->pairs.count + 1;
        struct flow_item slice;
        for (struct run run = {0}; run_next_slice(&run, batch, item, &slice);) {
            vec_reserve(&batch->pairs, MOST_WORDS);
            struct call_pairs *pairs = (struct call_pairs *)(batch->pairs.items + batch->pairs.count);
            pair_run(&run, as_perf, pairs);
            batch->pairs.count = (size_t)((uint64_t *)call_pairs_next(pairs) - batch->pairs.items);
        }
    }
}

size_t call_pairs_follow(struct call_pairs *pairs, size_t next, struct call_stack *stack)
{
    const struct loose_call *loose = call_pairs_loose(pairs);
    struct call_frame *frames = stack->frames.items;
    size_t depth = stack->frames.count;
    for (const size_t count = pairs->loose_count, room = stack->frames.capacity;
         next < count && depth && depth < room; next++) {
        int32_t move = loose[next].move;
        if (UNLIKELY((move != 1) &
                     ((move != -1) | (loose[next].address != frames[depth - 1].return_address))))
            break;
        frames[depth] = (struct call_frame){loose[next].address};
        depth += (size_t)(ptrdiff_t)move;
    }
    stack->frames.count = depth;
    return next;
}

void call_pairs_resolve(struct run *run, uint32_t depths[static RUN_MOST_STEPS])
{
    struct call_pairs *pairs = run->pairs;
    const uint32_t *relative = call_pairs_depths(pairs), base = pairs->base;
    run->calls = call_pairs_calls(pairs);
    run->call_count = pairs->call_count;
    run->depths = depths;
    for (size_t i = 0, count = pairs->call_count; i < count; i++)
        depths[i] = base + relative[i];
}
