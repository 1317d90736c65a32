#include "flow/stack_transfer.h"

#include "flow/thread_stack.h"

static void transfer_stack(const struct thread_stacks *stacks, struct call_stack *stack,
                           struct transfer *transfer)
{
    transfer_length(transfer, &stack->frames);
    vec_for_each (frame, &stack->frames) {
        transfer_value(transfer, frame->return_address);
        transfer_value(transfer, frame->note);
        transfer_value(transfer, frame->saver);
        transfer_value(transfer, frame->kind);
        if (!stacks->forget)
            frame->note = 0;
    }
    transfer_value(transfer, stack->restarts);
    transfer_value(transfer, stack->expected);
    transfer_value(transfer, stack->latest);
    transfer_value(transfer, stack->to_thunk);
    transfer_value(transfer, stack->in_thunk);
    transfer_value(transfer, stack->pause);
    transfer_value(transfer, stack->saver);
}

/* THREAD is NULL when reading. */
static void *transfer_thread(const struct thread_stacks *stacks, struct thread_stack *thread,
                             struct transfer *transfer)
{
    thread = thread ? thread : xcalloc(1, sizeof(*thread));
    transfer_stack(stacks, &thread->stack, transfer);
    transfer_value(transfer, thread->epoch);
    transfer_value(transfer, thread->cpu);
    transfer_value(transfer, thread->has_run);
    transfer_value(transfer, thread->has_exited);
    transfer_vec(transfer, &thread->children);
    transfer_value(transfer, thread->next_child);
    bool is_forking = thread->at_fork;
    transfer_value(transfer, is_forking);
    if (is_forking) {
        thread->at_fork = thread->at_fork ? thread->at_fork : xcalloc(1, sizeof(*thread->at_fork));
        transfer_stack(stacks, thread->at_fork, transfer);
    }
    return thread;
}

/* The values of MAP are threads, or else numbers. */
static void transfer_map(struct thread_stacks *stacks, struct hashmap *map, struct transfer *transfer)
{
    VEC(struct hashmap_slot) entries = {0};
    map_for_each (slot, map)
        vec_push(&entries, *slot);
    transfer_length(transfer, &entries);
    vec_for_each (entry, &entries) {
        transfer_value(transfer, entry->key);
        if (map == &stacks->by_thread)
            entry->value = transfer_thread(stacks, entry->value, transfer);
        else
            transfer_value(transfer, entry->value);
        hashmap_put(map, entry->key, entry->value);
    }
    vec_free(&entries);
}

void thread_stacks_transfer(struct thread_stacks *stacks, struct transfer *transfer)
{
    transfer_value(transfer, stacks->unordered);
    transfer_value(transfer, stacks->exits);
    transfer_value(transfer, stacks->exit_count);
    transfer_map(stacks, &stacks->cpus, transfer);
    transfer_map(stacks, &stacks->by_thread, transfer);
}
