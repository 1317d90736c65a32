#include "export/trace_paths.h"

#include "flow/call_stack.h"

enum {
    /* Deeper callers are left out: the folded stacks of a recursion grow with the square of its depth. */
    MAX_DEPTH = 1000
};

/* What is worked out once for each block. */
struct block_facts {
    uint32_t function;     /* its label */
    uint32_t caller, path; /* the node under which it last ran, and its own there */
    bool shown;            /* by the filters on addresses */
};

struct path_follower {
    const struct plan *plan;
    struct call_tree *tree;
    const struct path_listener *listener;
    bool filters_addresses;        /* --symbols has a number */
    VEC(struct block_facts) facts; /* by the ID of the block */

    /* Of the latest steps. */
    const struct task *task;
    uint32_t root, path;
    uint64_t end;
};

static uint32_t function_at(const struct path_follower *follower, const struct mapping *mapping,
                            uint64_t address)
{
    return call_tree_function(follower->tree, plan_function(follower->plan, place_in(mapping, address)));
}

static struct block_facts *facts_of(struct path_follower *follower, step_t step)
{
    uint32_t id = step_block_id(step);
    vec_reach(&follower->facts, id);
    struct block_facts *facts = &follower->facts.items[id];
    /* Processes share a block, but each may run it at another address. */
    if (UNLIKELY(!facts->function || follower->filters_addresses)) {
        if (!facts->function)
            facts->function = function_at(follower, step_mapping(step), step_address(step));
        facts->shown = filter_passes_address(follower->plan->filter, step_mapping(step), step_address(step));
    }
    return facts;
}

/* The node of the function that FRAME returns to, under CALLER. Mostly that has just made the call. */
static uint32_t node_of_frame(const struct path_follower *follower, const struct call_frame *frame,
                              uint32_t caller)
{
    if (frame->kind == FRAME_THUNK)
        return caller;
    if (frame->kind == FRAME_CALL && frame->return_address == follower->end &&
        call_tree_parent(follower->tree, follower->path) == caller)
        return follower->path;
    uint64_t address = frame_caller_address(frame);
    const struct mapping *mapping = machine_mapping(follower->plan->machine, follower->task, address);
    return call_tree_child(follower->tree, caller, function_at(follower, mapping, address));
}

/* The node of the innermost caller. A frame's note is its node, with the root above it: threads change names.
 */
static uint32_t find_caller(struct path_follower *follower, const struct run *run)
{
    if (run->item->task != follower->task) {
        follower->task = run->item->task;
        follower->root =
            call_tree_child(follower->tree, 0, call_tree_label(follower->tree, follower->task->comm));
        follower->end = 0;
    }
    struct call_frame *frames = run->stack->frames.items;
    size_t depth = MIN(run->stack->frames.count, MAX_DEPTH), known = depth;
    while (known && frames[known - 1].note >> 32 != follower->root)
        known--;
    uint32_t caller = known ? (uint32_t)frames[known - 1].note : follower->root;
    for (; known < depth; known++) {
        caller = node_of_frame(follower, &frames[known], caller);
        frames[known].note = (uint64_t)follower->root << 32 | caller;
    }
    return caller;
}

static void follow_run(void *state, const struct run *run, struct text *out)
{
    struct path_follower *follower = state;
    const struct path_listener *listener = follower->listener;
    const struct flow_item *item = run->item;
    bool shown = !run->outside_graph && filter_passes_item(follower->plan->filter, item);
    uint32_t caller = find_caller(follower, run), function = 0, counted = 0;
    uint64_t count = 0;
    for (size_t i = 0; i < run->count; i++) {
        struct block_facts *facts = facts_of(follower, run->steps[i]);
        if (facts->function != function) {
            if (facts->caller != caller)
                facts->path = call_tree_child(follower->tree, facts->caller = caller, facts->function);
            function = facts->function;
            follower->path = facts->path;
        }
        uint32_t path = shown && facts->shown ? follower->path : 0;
        if (path != counted && count) {
            listener->executed(listener->context, item, counted, count, out);
            count = 0;
        }
        counted = path;
        count += step_block(run->steps[i])->count;
    }
    follower->end = step_end(run->steps[run->count - 1]);
    listener->executed(listener->context, item, counted, count, out);
    if (listener->paused && step_is_branch(run->steps[run->count - 1]) && !item->run.next_address)
        listener->paused(listener->context, item->task, item->cpu, item->time, out);
}

static void follow_branch(void *state, UNUSED const struct record *record, const struct sample *sample,
                          const struct task *task, struct text *out)
{
    const struct path_listener *listener = ((const struct path_follower *)state)->listener;
    if (listener->paused && sample->flags & BRANCH_FLAG_TRACE_END)
        listener->paused(listener->context, task, sample->cpu, sample->time, out);
}

static void follow_error(void *state, const struct flow_item *item, struct text *out)
{
    const struct path_follower *follower = state;
    if (follower->listener->gap && filter_passes_item(follower->plan->filter, item))
        follower->listener->gap(follower->listener->context, item, out);
}

static bool admit_nothing(UNUSED void *context, UNUSED const struct record *record)
{
    return false;
}

struct error *trace_paths_run(const struct export_job *job, struct call_tree *tree,
                              const struct path_listener *listener)
{
    if (job->plan->gates.switch_on || job->plan->gates.switch_off)
        return error_advise(
            error_new(ERROR_USAGE, "--switch-on and --switch-off cannot be used with this format of a trace"),
            "use --time");
    struct path_follower follower = {job->plan, tree, listener, job->plan->filter->addresses.count};
    struct consumer consumer = {
        .context = &follower,
        .ordered = true,
        .admit = admit_nothing,
        .sample = follow_branch,
        .run = follow_run,
        .cuts_runs = true,
        .error = follow_error,
    };
    struct error *error = pipeline_run(job->pipeline, &consumer, job->output);
    vec_free(&follower.facts);
    return error;
}
