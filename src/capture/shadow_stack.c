#include "capture/shadow_stack.h"

#include "perfdata/capture_note.h"

/* Going by the stack pointer, rather than by returns, follows longjmp and exceptions too. */
void shadow_stack_step(struct shadow_stack *stack, const struct executed_insn *step)
{
    /* A call to the next instruction only fetches its address. */
    if (step->insn.kind == INSN_CALL && step->next != step_end(step)) {
        vec_push(&stack->frames, (struct shadow_frame){step_end(step), step->sp});
        return;
    }
    while (step->insn.kind != INSN_OTHER && stack->frames.count &&
           (step->sp > vec_last(&stack->frames)->top || step->sp < vec_last(&stack->frames)->bottom))
        stack->frames.count--;
}

struct shadow_frame shadow_signal_frame(uint64_t ip, uint64_t sp, uint64_t handler_sp)
{
    /* An alternate stack may lie above the thread's own. */
    uint64_t bottom = handler_sp > sp ? sp + (handler_sp - sp) / 2 : 0;
    return (struct shadow_frame){ip | CALLER_WAS_INTERRUPTED, handler_sp, bottom};
}

struct shadow_stack shadow_stack_copy(const struct shadow_stack *stack)
{
    struct shadow_stack copy = {.is_owed = stack->is_owed};
    vec_for_each (frame, &stack->frames)
        vec_push(&copy.frames, *frame);
    return copy;
}
