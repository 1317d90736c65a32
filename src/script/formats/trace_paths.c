#include "script/formats/trace_paths.h"

#include "flow/call_stack.h"

enum {
    /* Deeper callers are left out: the folded stacks of a recursion grow with the square of its depth. */
    MAX_DEPTH = 1000
};

/* What is worked out once for each block. */
struct block_facts {
    const struct label *function;
    bool shown;       /* by the filters on addresses */
    bool opens_graph; /* --graph-function names it */
    bool is_inside;   /* a function, and not at its start */
};

struct level {
    struct call_node *node;
    bool in_graph;
};

/* Names for a struct call_stack. */
struct thread_path {
    const struct task *task;
    VEC(struct level) callers; /* the root, then the function that made each open call */
    struct level current;      /* the function that ran last, under the last caller; or no node */
    bool jumped; /* its last block ended in an indirect jump, or a return that matched no call */
};

struct path_follower {
    const struct plan *plan;
    struct call_tree *tree;
    const struct path_listener *listener;
    struct call_stacks stacks;
    struct hashmap threads;        /* by the address of their stack */
    VEC(struct block_facts) facts; /* by the ID of the block */
};

static const struct block_facts *facts_of(struct path_follower *follower, const struct block *block)
{
    while (follower->facts.count <= block_id(block))
        vec_push(&follower->facts, (struct block_facts){0});
    struct block_facts *facts = &follower->facts.items[block_id(block)];
    if (UNLIKELY(!facts->function)) {
        const struct filter *filter = follower->plan->filter;
        struct place place = place_in(block->segment, block->start);
        facts->function =
            call_tree_function(follower->tree, place.symbol ? symbol_name(place.symbol) : NULL, &place);
        facts->shown = filter_passes_address(filter, block->segment, block->start);
        facts->is_inside = place.symbol && place.offset;
        facts->opens_graph = strmap_get(&filter->graph_functions, facts->function->text);
    }
    return facts;
}

/* A new name moves the open calls under a new root. */
static void change_task(struct path_follower *follower, struct thread_path *thread, const struct task *task)
{
    thread->task = task;
    if (!thread->callers.count)
        vec_push(&thread->callers,
                 (struct level){.in_graph = !follower->plan->filter->graph_functions.count});
    struct call_node *parent = NULL;
    vec_for_each (level, &thread->callers) {
        const struct label *label = parent ? level->node->label : call_tree_label(follower->tree, task->comm);
        parent = level->node = call_tree_child(follower->tree, parent, label);
    }
    if (thread->current.node)
        thread->current.node = call_tree_child(follower->tree, parent, thread->current.node->label);
}

/* Brings the callers in line with STACK, which has grown by at most one call. */
static void follow_stack(struct thread_path *thread, const struct call_stack *stack)
{
    size_t depth = MIN(stack->frames.count, MAX_DEPTH) + 1;
    if (depth == thread->callers.count)
        return;
    if (depth < thread->callers.count) {
        thread->current = thread->callers.items[depth];
        thread->callers.count = depth;
        return;
    }
    struct level caller = thread->current.node ? thread->current : *vec_last(&thread->callers);
    vec_push(&thread->callers, caller);
    thread->current.node = NULL;
}

/* An exception or longjmp lands inside a caller, and the calls that it has open will never return. */
static void unwind_to(struct thread_path *thread, struct call_stack *stack, const struct label *function)
{
    if (stack->frames.count > MAX_DEPTH)
        return;
    for (size_t depth = thread->callers.count - 1; depth > 0; depth--) {
        if (thread->callers.items[depth].node->label == function) {
            stack->frames.count = depth - 1;
            follow_stack(thread, stack);
            return;
        }
    }
}

static void enter_function(struct path_follower *follower, struct thread_path *thread,
                           struct call_stack *stack, const struct block_facts *facts)
{
    if (thread->jumped && facts->is_inside)
        unwind_to(thread, stack, facts->function);
    const struct level *caller = vec_last(&thread->callers);
    thread->current = (struct level){call_tree_child(follower->tree, caller->node, facts->function),
                                     caller->in_graph || facts->opens_graph};
}

static struct thread_path *thread_of(struct path_follower *follower, struct call_stack *stack,
                                     const struct task *task)
{
    struct thread_path *thread = hashmap_get(&follower->threads, (uintptr_t)stack);
    if (!thread)
        hashmap_put(&follower->threads, (uintptr_t)stack, thread = xcalloc(1, sizeof(*thread)));
    if (thread->task != task)
        change_task(follower, thread, task);
    follow_stack(thread, stack);
    return thread;
}

static bool passes(const struct filter *filter, const struct task *task, int32_t cpu, uint64_t time)
{
    return filter_passes_time(filter, time) && filter_passes_cpu(filter, cpu) &&
           (!task || filter_passes_task(filter, task));
}

static void follow_run(void *state, const struct run *run, struct text *out)
{
    struct path_follower *follower = state;
    const struct path_listener *listener = follower->listener;
    const struct flow_item *item = run->item;
    struct call_stack *stack = call_stacks_enter(&follower->stacks, item);
    struct thread_path *thread = thread_of(follower, stack, item->task);
    bool shown = passes(follower->plan->filter, item->task, item->cpu, item->time);
    struct call_node *path = NULL;
    uint64_t count = 0;
    for (size_t i = 0; i < run->count; i++) {
        const struct block *block = step_block(run->steps[i]);
        const struct block_facts *facts = facts_of(follower, block);
        const struct level *current = &thread->current;
        if (!current->node || current->node->label != facts->function)
            enter_function(follower, thread, stack, facts);
        struct call_node *now = shown && facts->shown && current->in_graph ? current->node : NULL;
        if (now != path && count) {
            listener->executed(listener->context, item, path, count, out);
            count = 0;
        }
        path = now;
        count += block->count;
        thread->jumped = block->indirect;
        if (block->kind > INSN_JUMP) {
            size_t depth = stack->frames.count;
            call_stack_step(stack, run, i);
            follow_stack(thread, stack);
            thread->jumped = block->kind == INSN_RETURN && stack->frames.count == depth;
        }
    }
    listener->executed(listener->context, item, path, count, out);
    if (listener->paused && step_is_branch(run->steps[run->count - 1]) && !item->run.next_address)
        listener->paused(listener->context, item->task, item->cpu, item->time, out);
}

static void follow_branch(void *state, UNUSED const struct record *record, const struct sample *sample,
                          const struct task *task, struct text *out)
{
    struct path_follower *follower = state;
    const struct path_listener *listener = follower->listener;
    struct call_stack *stack = call_stacks_get(&follower->stacks, task->tid, sample->cpu);
    struct thread_path *thread = thread_of(follower, stack, task);
    call_stack_branch(stack, sample->flags, sample->ip, sample->addr, sample->instruction.size);
    follow_stack(thread, stack);
    if (listener->paused && sample->flags & BRANCH_FLAG_TRACE_END)
        listener->paused(listener->context, task, sample->cpu, sample->time, out);
}

static void follow_error(void *state, const struct flow_item *item, struct text *out)
{
    const struct path_follower *follower = state;
    if (follower->listener->gap && passes(follower->plan->filter, item->task, item->cpu, item->time))
        follower->listener->gap(follower->listener->context, item, out);
}

static bool is_exec(UNUSED void *context, const struct record *record)
{
    return record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC;
}

/* The calls that led to a new program will never return. */
static void follow_exec(void *state, UNUSED const struct record *record, const struct sample *identity,
                        const struct task *task, UNUSED struct text *out)
{
    struct path_follower *follower = state;
    call_stacks_get(&follower->stacks, task->tid, identity->cpu)->frames.count = 0;
}

static void *share_context(void *context)
{
    return context;
}

struct error *trace_paths_run(const struct plan *plan, struct pipeline *pipeline, struct call_tree *tree,
                              const struct path_listener *listener, struct output *output)
{
    if (plan->switch_on || plan->switch_off)
        return error_advise(
            error_new(ERROR_USAGE, "--switch-on and --switch-off cannot be used with this format of a trace"),
            "use --time");
    struct path_follower follower = {plan, tree, listener};
    struct consumer consumer = {
        .context = &follower,
        .ordered = true,
        .worker_create = share_context,
        .admit = is_exec,
        .record = follow_exec,
        .sample = follow_branch,
        .run = follow_run,
        .error = follow_error,
    };
    struct error *error = pipeline_run(pipeline, &consumer, output);
    for (size_t i = 0; i < follower.threads.capacity; i++) {
        struct thread_path *thread = follower.threads.slots[i].value;
        if (thread)
            vec_free(&thread->callers);
        free(thread);
    }
    hashmap_free(&follower.threads);
    call_stacks_free(&follower.stacks);
    vec_free(&follower.facts);
    return error;
}
