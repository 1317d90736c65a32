#include "profile/path_follower.h"

#include "flow/call_stack.h"

enum {
    /* Deeper callers are left out: the folded stacks of a recursion grow with the square of its depth. */
    MAX_DEPTH = 1000
};

/* What is worked out once for each block. */
struct block_facts {
    const struct symbol *symbol;
    uint32_t function;     /* its label */
    uint32_t caller, path; /* the node under which it last ran, and its own there */
    bool shown;            /* by the filters on addresses */
    bool starts_function;
    bool leaves_function; /* without a branch, so that its last instruction has another symbol */
};

struct path_follower {
    struct path_options options;
    bool filters_addresses;        /* --symbols has a number */
    VEC(struct block_facts) facts; /* by the ID of the block */

    /* Of the latest steps. */
    const struct task *task;
    uint32_t root, path;
    uint64_t end;
};

struct path_follower *path_follower_create(const struct path_options *options)
{
    struct path_follower *follower = xmalloc(sizeof(*follower));
    *follower = (struct path_follower){*options, options->filter->addresses.count};
    return follower;
}

void path_follower_destroy(struct path_follower *follower)
{
    vec_free(&follower->facts);
    free(follower);
}

static struct place function_at(const struct path_follower *follower, const struct mapping *mapping,
                                uint64_t address)
{
    return follower->options.named_only ? place_in(mapping, address)
                                        : place_in_function((struct place){address, mapping});
}

static NOINLINE void learn_block(const struct path_follower *follower, struct block_facts *facts, step_t step)
{
    const struct path_options *options = &follower->options;
    if (!facts->function) {
        struct place place = function_at(follower, step_mapping(step), step_address(step));
        facts->function = options->label(options->context, follower->task, place);
        facts->symbol = place.symbol;
        facts->starts_function = place.symbol && !place.offset;
        facts->leaves_function =
            function_at(follower, step_mapping(step), step_last_address(step)).symbol != place.symbol;
    }
    facts->shown = filter_passes_address(options->filter, step_mapping(step), step_address(step));
}

static ALWAYS_INLINE struct block_facts *facts_of(struct path_follower *follower, step_t step)
{
    uint32_t id = step_block_id(step);
    vec_reach(&follower->facts, id);
    struct block_facts *facts = &follower->facts.items[id];
    /* Processes share a block, but each may run it at another address. */
    if (UNLIKELY(!facts->function || follower->filters_addresses))
        learn_block(follower, facts, step);
    return facts;
}

/* The node of the function that FRAME returns to, under CALLER. Mostly that has just made the call. */
static uint32_t node_of_frame(const struct path_follower *follower, const struct call_frame *frame,
                              uint32_t caller)
{
    const struct path_options *options = &follower->options;
    if (frame->kind == FRAME_THUNK)
        return caller;
    if (frame->kind == FRAME_CALL && frame->return_address == follower->end &&
        call_tree_parent(options->tree, follower->path) == caller)
        return follower->path;
    uint64_t address = frame_caller_address(frame);
    if (options->descend)
        return options->descend(options->context, caller, follower->task, address);
    const struct mapping *mapping = machine_mapping(options->machine, follower->task, address);
    return call_tree_child(
        options->tree, caller,
        options->label(options->context, follower->task, function_at(follower, mapping, address)));
}

/* The node of the innermost caller. A frame's note is its node, with the root above it: threads change names.
 */
static uint32_t find_caller(struct path_follower *follower, const struct run *run)
{
    if (run->item->task != follower->task)
        follower->end = 0;
    follower->task = run->item->task;
    follower->root = follower->options.root(follower->options.context, run->item);
    if (!run->stack || follower->options.ignores_callers)
        return follower->root;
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

static size_t depth_of(const struct run *run)
{
    return run->stack ? run->stack->frames.count : 0;
}

static void follow_instructions(struct path_follower *follower, const struct run *run, step_t step,
                                uint32_t caller, bool shown, struct text *out)
{
    const struct path_options *options = &follower->options;
    const struct block_facts facts = *facts_of(follower, step);
    uint64_t address = step_address(step);
    for (unsigned i = 0; i < step_block(step)->count; address += block_lengths(step_block(step))[i++]) {
        struct path_stretch stretch = {0, 1, facts.symbol, depth_of(run), !i && facts.starts_function};
        bool passes = facts.shown;
        struct place place = {0};
        if (facts.leaves_function) {
            place = function_at(follower, step_mapping(step), address);
            stretch.function = place.symbol;
            stretch.is_at_start = place.symbol && !place.offset;
            passes = filter_passes_address(options->filter, place.mapping, address);
        }
        if (shown && passes)
            stretch.path = options->descend
                               ? options->descend(options->context, caller, follower->task, address)
                               : call_tree_child(options->tree, caller,
                                                 options->label(options->context, follower->task, place));
        options->executed(options->context, run->item, stretch, out);
    }
}

void path_follower_run(struct path_follower *follower, const struct run *run, struct text *out)
{
    const struct path_options *options = &follower->options;
    bool shown = !run->outside_graph &&
                 (!options->filter->selective || filter_passes_item(options->filter, run->item));
    uint32_t caller = find_caller(follower, run), function = 0;
    struct path_stretch stretch = {0};
    for (size_t i = 0; i < run->count; i++) {
        struct block_facts *facts = facts_of(follower, run->steps[i]);
        if (UNLIKELY(options->by_instruction || facts->leaves_function ||
                     (!facts->symbol && options->descend))) {
            if (stretch.count)
                options->executed(options->context, run->item, stretch, out);
            stretch.count = 0;
            follow_instructions(follower, run, run->steps[i], caller, shown, out);
            continue;
        }
        if (facts->function != function) {
            if (facts->caller != caller)
                facts->path = call_tree_child(options->tree, facts->caller = caller, facts->function);
            function = facts->function;
            follower->path = facts->path;
        }
        uint32_t path = shown && facts->shown ? follower->path : 0;
        if (path != stretch.path || facts->symbol != stretch.function || !stretch.count) {
            if (stretch.count)
                options->executed(options->context, run->item, stretch, out);
            stretch = (struct path_stretch){path, 0, facts->symbol, depth_of(run), facts->starts_function};
        }
        stretch.count += step_block(run->steps[i])->count;
    }
    follower->end = stretch.count ? step_end(run->steps[run->count - 1]) : 0;
    if (stretch.count)
        options->executed(options->context, run->item, stretch, out);
}
