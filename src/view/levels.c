#include "view/levels.h"

#include "resolve/place.h"
#include "session/entries.h"

/* The facts of a block. They are never 0, as it has an instruction. */
enum {
    FACT_COUNT = 63,
    FACT_ENTERS = 64,  /* it starts a function */
    FACT_LEAVES = 128, /* it ends in a jump that may lead out of its function, which is no stub */
    FIRST_STAMP = 256, /* the bits from here up name the set that has taken it in last */
    LOWEST_BASE = INT32_MIN / 2,
};

_Static_assert((int)BLOCK_MAX_INSTRUCTIONS <= (int)FACT_COUNT, "the count fits the facts");

void level_follower_free(struct level_follower *follower)
{
    thread_stacks_free(&follower->stacks);
    vec_free(&follower->facts);
    vec_free(&follower->origins);
}

static bool may_leave(step_t step)
{
    const struct block *block = step_block(step);
    if (block->kind != INSN_JUMP)
        return false;
    struct place from = function_place(step_mapping(step), step_last_address(step));
    return !from.symbol || (entry_of(from.symbol) != ENTRY_OF_STUB &&
                            (block->indirect || step_target(step) != from.address - from.offset));
}

static uint32_t learn_block(struct level_follower *follower, step_t step)
{
    struct place place = function_place(step_mapping(step), step_address(step));
    bool enters = !place.offset && entry_of(place.symbol) != ENTRY_OF_NOTHING;
    vec_reach(&follower->origins, step_block_id(step));
    follower->origins.items[step_block_id(step)] = (uint32_t)place.offset;
    if (follower->novices)
        vec_push(follower->novices, (struct seen_block){step, enters && !symbol_is_stub(place.symbol)});
    return step_block(step)->count | (enters ? FACT_ENTERS : 0U) | (may_leave(step) ? FACT_LEAVES : 0U);
}

/* Returns its facts. */
static NOINLINE uint32_t add_block(struct level_follower *follower, step_t step, struct block_set *ran)
{
    const uint32_t id = step_block_id(step);
    vec_reach(&follower->facts, id);
    uint32_t *facts = &follower->facts.items[id];
    block_bits_add(&ran->bits, id);
    return *facts = (*facts ? *facts % FIRST_STAMP : learn_block(follower, step)) | ran->stamp;
}

static NOINLINE void stamp_set(struct level_follower *follower, struct block_set *ran)
{
    /* Stamps are used again only after 16 million sets, and no set is filled for that long. */
    ran->stamp = follower->last_stamp += FIRST_STAMP;
    if (ran->stamp)
        return;
    vec_for_each (facts, &follower->facts)
        *facts %= FIRST_STAMP;
    ran->stamp = follower->last_stamp = FIRST_STAMP;
}

/* Lists the steps that a jump from another function has led to, and returns their number. */
static ALWAYS_INLINE size_t survey_steps(struct level_follower *follower, struct level_state *state,
                                         const struct run *run, struct block_set *ran, uint16_t *offsets,
                                         uint8_t *entries)
{
    if (UNLIKELY(!ran->stamp))
        stamp_set(follower, ran);
    const step_t *steps = run->steps;
    const uint32_t *known = follower->facts.items, stamp = ran->stamp;
    size_t known_count = follower->facts.count, count = 0;
    uint32_t offset = 0, facts = state->jump ? FACT_LEAVES : 0;
    for (size_t i = 0, end = run->count; i < end; i++) {
        const uint32_t id = step_block_id(steps[i]), before = facts;
        if (UNLIKELY(id >= known_count || ((facts = known[id]) ^ stamp) >= FIRST_STAMP)) {
            facts = add_block(follower, steps[i], ran);
            known = follower->facts.items;
            known_count = follower->facts.count;
        }
        run_fetch_ahead(steps + i);
        offsets[i] = (uint16_t)offset;
        offset += facts & FACT_COUNT;
        if (UNLIKELY(before / 2 & facts & FACT_ENTERS))
            entries[count++] = (uint8_t)i;
    }
    offsets[run->count] = (uint16_t)offset;
    state->jump = facts & FACT_LEAVES ? steps[run->count - 1] : 0;
    return count;
}

/* Ends the calls that jumps have begun in frames beyond DEPTH. Returns the depth of the innermost other. */
static uint32_t drop_jumpers(struct level_state *state, uint32_t depth)
{
    while (state->jumpers.count && vec_last(&state->jumpers)->saver > depth)
        state->jumpers.count--;
    return state->jumpers.count ? vec_last(&state->jumpers)->saver : 0;
}

/* Where functions jump to each other in a circle, the flow is back in the call that it was in before. */
static void take_jump(const struct level_follower *follower, struct level_state *state, uint32_t depth,
                      step_t from, step_t to)
{
    const uint32_t origin = (uint32_t)step_address(from) - follower->origins.items[step_block_id(from)],
                   target = (uint32_t)step_address(to);
    if (origin == target)
        return;
    for (size_t i = state->jumpers.count; i > 0 && state->jumpers.items[i - 1].saver == depth; i--) {
        const uint64_t ends = state->jumpers.items[i - 1].note;
        if ((uint32_t)ends == target || ends >> 32 == target) {
            state->jumpers.count = i - ((uint32_t)ends != target);
            return;
        }
    }
    vec_push(&state->jumpers, (struct call_frame){step_end(from), (uint64_t)origin << 32 | target, depth});
}

static void take_unmatched_return(struct level_state *state)
{
    state->jumpers.count = 0;
    state->base -= state->base > LOWEST_BASE;
}

static int32_t level_at(const struct level_state *state, uint32_t depth)
{
    return state->base + (int32_t)(depth + state->jumpers.count);
}

enum {
    UNMATCHED = -1, /* for the depth after a return that had no call */
};

/* Stores the depth of STACK after each of RUN's calls. */
static void follow_calls(struct level_follower *follower, struct call_stack *stack, const struct run *run,
                         uint32_t *depths)
{
    for (size_t next = 0;
         (next = call_stack_follow_ordinary(stack, run, next, false, depths)) < run->call_count; next++) {
        bool is_unmatched =
            !stack->frames.count && step_block(run->steps[run->calls[next]])->kind == INSN_RETURN;
        thread_stacks_step(&follower->stacks, stack, run, run->calls[next]);
        depths[next] = is_unmatched ? (uint32_t)UNMATCHED : (uint32_t)stack->frames.count;
    }
}

void levels_follow(struct level_follower *follower, struct level_state *state, struct call_stack *stack,
                   const struct run *given, struct block_set *ran, struct run_levels *levels)
{
    uint32_t depth = (uint32_t)stack->frames.count, depths[RUN_MOST_STEPS];
    const step_t jump = state->jump = state->depth == depth ? state->jump : 0;
    /* A replay may begin with a jump whose block it has not met. */
    if (jump && (step_block_id(jump) >= follower->facts.count || !follower->facts.items[step_block_id(jump)]))
        add_block(follower, jump, ran);
    uint8_t calls[RUN_MOST_STEPS], entries[RUN_MOST_STEPS];
    struct run run = *given;
    const size_t entry_count = survey_steps(follower, state, &run, ran, levels->offsets, entries);
    run.calls = calls;
    run.call_count = run_find_branches(&run, !run.item->flags, calls);
    follow_calls(follower, stack, &run, depths);

    uint32_t guarded = drop_jumpers(state, depth);
    struct level_change *last = levels->changes;
    *last = (struct level_change){0, level_at(state, depth)};
    for (size_t call = 0, entry = 0;; entry++) {
        const size_t end = entry < entry_count ? entries[entry] : run.count;
        for (int32_t lift = level_at(state, 0); call < run.call_count && calls[call] < end; call++) {
            depth = depths[call];
            if (UNLIKELY((int32_t)depth < (int32_t)guarded)) {
                if ((int32_t)depth == UNMATCHED) {
                    take_unmatched_return(state);
                    depth = 0;
                }
                guarded = drop_jumpers(state, depth);
                lift = level_at(state, 0);
            }
            *++last = (struct level_change){levels->offsets[calls[call] + 1], lift + (int32_t)depth};
        }
        if (entry == entry_count)
            break;
        take_jump(follower, state, guarded = depth, end ? run.steps[end - 1] : jump, run.steps[end]);
        last += last->offset != levels->offsets[end];
        *last = (struct level_change){levels->offsets[end], level_at(state, depth)};
    }
    state->depth = depth;
    levels->count = (size_t)(last - levels->changes) + (last->offset != levels->offsets[run.count]);
}

void levels_event(struct level_follower *follower, struct level_state *state, const struct call_stack *stack,
                  const struct flow_item *item)
{
    const struct block *block = item->kind == FLOW_BRANCH ? item->event->block : NULL;
    if (block && block->kind == INSN_RETURN && (item->flags & BRANCH_FLAG_RETURN) && !stack->frames.count)
        take_unmatched_return(state);
    thread_stacks_event(&follower->stacks, item);
}
