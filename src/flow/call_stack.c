#include "flow/call_stack.h"

enum {
    /* Deeper than an 8 MB stack can get; beyond it the older half is forgotten. */
    DEEPEST = 1 << 20,
    /* Bits of struct branch_entry's flags. */
    ENTRY_IN_TX = 1 << 2,
    ENTRY_ABORT = 1 << 3,
};

void call_stack_free(struct call_stack *stack)
{
    vec_free(&stack->frames);
    free(stack->ring);
}

void call_stack_restart(struct call_stack *stack)
{
    stack->frames.count = stack->branch_count = 0;
    stack->expected = stack->scope = stack->saver = 0;
    stack->pause = PAUSE_NONE;
    stack->restarts++;
}

void call_stack_copy(struct call_stack *to, const struct call_stack *from)
{
    call_stack_restart(to);
    vec_for_each (frame, &from->frames)
        vec_push(&to->frames, *frame);
    to->expected = from->expected;
    to->pause = from->pause;
    to->saver = from->saver;
    to->scope = from->scope;
}

void call_stack_push(struct call_stack *stack, uint64_t return_address, enum frame_kind kind)
{
    if (UNLIKELY(stack->frames.count == DEEPEST)) {
        stack->frames.count = DEEPEST / 2;
        memcpy(stack->frames.items, stack->frames.items + DEEPEST / 2,
               DEEPEST / 2 * sizeof(struct call_frame));
        if (stack->scope)
            stack->scope -= MIN(stack->scope - 1, DEEPEST / 2);
    }
    vec_push(&stack->frames, (struct call_frame){return_address, .kind = (uint8_t)kind});
}

bool call_stack_is_shallow(const struct call_stack *stack)
{
    return stack->frames.count + RUN_MOST_STEPS < DEEPEST;
}

bool call_stack_return_to(struct call_stack *stack, uint64_t address)
{
    for (size_t depth = stack->frames.count; depth > 0; depth--) {
        if (stack->frames.items[depth - 1].return_address == address) {
            call_stack_cut(stack, depth - 1);
            return true;
        }
    }
    return false;
}

void call_stack_remember(struct call_stack *stack, const struct taken_branch *branch)
{
    uint64_t bits = (branch->flags & BRANCH_FLAG_IN_TX ? ENTRY_IN_TX : 0U) |
                    (branch->flags & BRANCH_FLAG_TX_ABORT ? ENTRY_ABORT : 0U);
    stack->ring[stack->branch_count++ % stack->ring_size] =
        (struct branch_entry){branch->from, branch->to, bits};
}

const struct branch_entry *call_stack_past_branch(const struct call_stack *stack, size_t age)
{
    if (age >= stack->branch_count || age >= stack->ring_size)
        return NULL;
    return &stack->ring[(stack->branch_count - 1 - age) % stack->ring_size];
}

void call_stack_take_as_perf(struct call_stack *stack, const struct taken_branch *branch)
{
    uint32_t flags = branch->flags;
    if (flags & BRANCH_FLAG_CALL) {
        uint64_t end = branch->from + (branch->block ? block_last_instruction(branch->block).size : 0);
        if (branch->to && branch->to != end)
            call_stack_push(stack, end, flags & BRANCH_FLAG_TRACE_END ? FRAME_ENDED_TRACE : FRAME_CALL);
    } else if (flags & BRANCH_FLAG_TRACE_BEGIN) {
        call_stack_return_to(stack, branch->to);
        while (stack->frames.count && vec_last(&stack->frames)->kind == FRAME_ENDED_TRACE)
            stack->frames.count--;
    } else if ((flags & BRANCH_FLAG_RETURN) && branch->from) {
        call_stack_return_to(stack, branch->to);
    }
}

size_t call_stack_follow_ordinary(struct call_stack *stack, const struct run *run, size_t next, bool as_perf,
                                  uint32_t *depths)
{
    if (run->item->flags || stack->scope)
        return next;
    size_t depth = stack->frames.count, room = MIN(stack->frames.capacity, DEEPEST);
    struct call_frame *frames = stack->frames.items;
    /* It is copied because the compiler must assume that any store changes it. */
    const struct run copy = *run;
    const struct placement *placements = step_page(run->steps[0])->placements;
    for (; next < copy.call_count && depth && depth < room; next++) {
        struct stack_move move = stack_move_at(&copy, placements, copy.calls[next], as_perf);
        frames[depth] = (struct call_frame){move.end};
        size_t returns = move.returns & (size_t)(move.target == frames[depth - 1].return_address);
        if (UNLIKELY(move.calls == returns))
            break;
        depth += move.calls - returns;
        depths[next] = (uint32_t)depth;
    }
    stack->frames.count = depth;
    return next;
}
