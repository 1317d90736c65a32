#include "flow/call_stack.h"

#include <string.h>

enum {
    /* Deeper than an 8 MB stack can get; beyond it the older half is forgotten. */
    DEEPEST = 1 << 20,
    /* Bits of struct branch_entry's flags. */
    ENTRY_IN_TX = 1 << 2,
    ENTRY_ABORT = 1 << 3,
};

struct call_stack *call_stacks_get(struct call_stacks *stacks, int32_t tid, int32_t cpu)
{
    uint64_t key = tid ? (uint32_t)tid : ~(uint64_t)(uint32_t)MAX(cpu, 0);
    struct call_stack *stack = hashmap_get(&stacks->by_thread, key);
    if (!stack) {
        stack = xcalloc(1, sizeof(*stack));
        stack->ring_size = stacks->ring_size;
        if (stack->ring_size)
            stack->ring = xcalloc(stack->ring_size, sizeof(*stack->ring));
        hashmap_put(&stacks->by_thread, key, stack);
    }
    return stack;
}

struct call_stack *call_stacks_enter(struct call_stacks *stacks, const struct flow_item *item)
{
    struct call_stack *stack = call_stacks_get(stacks, item->task->tid, item->cpu);
    /* Branches of threads that are not known would mix in one stack. */
    if (stack->epoch != item->epoch || item->task->tid == -1) {
        stack->epoch = item->epoch;
        stack->frames.count = stack->branch_count = 0;
    }
    return stack;
}

void call_stacks_free(struct call_stacks *stacks)
{
    map_for_each (slot, &stacks->by_thread) {
        struct call_stack *stack = slot->value;
        vec_free(&stack->frames);
        free(stack->ring);
        free(stack);
    }
    hashmap_free(&stacks->by_thread);
}

static void push(struct call_stack *stack, struct call_frame frame)
{
    if (UNLIKELY(stack->frames.count == DEEPEST)) {
        stack->frames.count = DEEPEST / 2;
        memcpy(stack->frames.items, stack->frames.items + DEEPEST / 2, DEEPEST / 2 * sizeof(frame));
    }
    vec_push(&stack->frames, frame);
}

/* longjmp and exceptions skip frames. A return that matches none belongs to a call that was not seen. */
static void return_to(struct call_stack *stack, uint64_t address)
{
    for (size_t depth = stack->frames.count; depth > 0; depth--) {
        if (stack->frames.items[depth - 1].return_address == address) {
            stack->frames.count = depth - 1;
            return;
        }
    }
}

void call_stack_branch(struct call_stack *stack, uint32_t flags, uint64_t from, uint64_t to, size_t length)
{
    if (stack->ring) {
        uint64_t bits = (flags & BRANCH_FLAG_IN_TX ? ENTRY_IN_TX : 0U) |
                        (flags & BRANCH_FLAG_TX_ABORT ? ENTRY_ABORT : 0U);
        stack->ring[stack->branch_count++ % stack->ring_size] = (struct branch_entry){from, to, bits};
    }
    if (flags & BRANCH_FLAG_CALL) {
        if (to && to != from + length)
            push(stack, (struct call_frame){from + length, to, flags & BRANCH_FLAG_TRACE_END});
    } else if (flags & BRANCH_FLAG_TRACE_BEGIN) {
        return_to(stack, to);
        while (stack->frames.count && vec_last(&stack->frames)->ended_trace)
            stack->frames.count--;
    } else if ((flags & BRANCH_FLAG_RETURN) && from) {
        return_to(stack, to);
    }
}

void call_stack_step(struct call_stack *stack, const struct run *run, size_t index)
{
    if (!step_is_branch(run->steps[index]))
        return;
    const struct block *block = step_block(run->steps[index]);
    call_stack_branch(stack, block_branch_flags(block) | run->item->flags,
                      step_last_address(run->steps[index]), run_target(run, index),
                      block_last_instruction(block).size);
}

/*
 * Takes in as many of RUN's calls, from NEXT on, as are ordinary calls and returns to the innermost caller.
 * Which of the two comes next cannot be predicted, so both take the same path.
 */
static size_t follow_ordinary(struct call_stack *stack, const struct run *run, size_t next, uint32_t *depths)
{
    size_t depth = stack->frames.count;
    if (run->item->flags || depth + RUN_MOST_STEPS > DEEPEST)
        return next;
    vec_reserve(&stack->frames, RUN_MOST_STEPS);
    struct call_frame *frames = stack->frames.items;
    for (; next < run->call_count && depth; next++) {
        size_t index = run->calls[next];
        const struct block *block = step_block(run->steps[index]);
        uint64_t target = run_target(run, index);
        frames[depth] = (struct call_frame){step_end(run->steps[index]), target};
        size_t calls = block->kind == INSN_CALL, returns = block->kind == INSN_RETURN;
        calls &= (size_t)(target != 0) & (target != step_end(run->steps[index]));
        returns &= (size_t)(target == frames[depth - 1].return_address);
        if (UNLIKELY(calls == returns))
            break;
        depth += calls - returns;
        depths[index] = (uint32_t)depth;
    }
    stack->frames.count = depth;
    return next;
}

void call_stack_follow(struct call_stack *stack, const struct run *run, uint32_t *depths)
{
    for (size_t next = 0; (next = follow_ordinary(stack, run, next, depths)) < run->call_count; next++) {
        call_stack_step(stack, run, run->calls[next]);
        depths[run->calls[next]] = (uint32_t)stack->frames.count;
    }
}

void call_stack_event(struct call_stack *stack, const struct flow_item *item)
{
    const struct flow_event *event = item->event;
    call_stack_branch(stack, item->flags, event->from, event->to,
                      event->block ? block_last_instruction(event->block).size : 0);
}

const struct branch_entry *call_stack_past_branch(const struct call_stack *stack, size_t age)
{
    if (age >= stack->branch_count || age >= stack->ring_size)
        return NULL;
    return &stack->ring[(stack->branch_count - 1 - age) % stack->ring_size];
}
