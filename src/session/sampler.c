#include "session/sampler.h"

#include "flow/thread_stacks.h"
#include "session/graph.h"
#include "session/skip.h"

enum {
    /* How many branches the kernel may take between a sample's moment and its time stamp. */
    SAMPLE_SKID_BRANCHES = 1024,
};

struct sampler {
    struct sampler_setup setup;
    const struct machine *machine;
    const struct itrace *itrace;
    bool every_instruction;
    bool keeps_stacks;
    uint32_t branch_filter;
    struct skip skip;
    struct thread_stacks stacks;
    struct graph graph;
    VEC(uint64_t) callchain;
    VEC(struct branch_entry) branches;
    uint8_t calls[RUN_MOST_STEPS];
    uint32_t depths[RUN_MOST_STEPS];
};

bool sampler_needs_order(const struct decoding *decoding)
{
    return decoding->itrace.skip || decoding->keeps_stacks;
}

struct sampler *sampler_create(const struct sampler_setup *setup)
{
    const struct itrace *itrace = &setup->decoding->itrace;
    struct sampler *sampler = xmalloc(sizeof(*sampler));
    *sampler = (struct sampler){
        .setup = *setup,
        .machine = setup->decoding->source->setup->machine,
        .itrace = itrace,
        .every_instruction = itrace_every_instruction(itrace) && !setup->decoding->samples_are_events,
        .keeps_stacks = setup->decoding->keeps_stacks,
        .branch_filter = itrace_branch_filter(itrace),
        .skip = {itrace->skip},
    };
    size_t ring_size = itrace->last_branch_size + (itrace->add_last_branches ? SAMPLE_SKID_BRANCHES : 0U);
    thread_stacks_init(&sampler->stacks, setup->decoding,
                       itrace->last_branches || itrace->add_last_branches ? ring_size : 0);
    if (setup->filter && setup->filter->graph_functions && sampler->keeps_stacks &&
        sampler_applies_graph(setup->decoding))
        sampler->graph = (struct graph){setup->filter, sampler->machine};
    return sampler;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    thread_stacks_free(&sampler->stacks);
    graph_free(&sampler->graph);
    skip_free(&sampler->skip);
    vec_free(&sampler->callchain);
    vec_free(&sampler->branches);
    free(sampler);
}

static bool in_kernel(const struct sampler *sampler, uint64_t address)
{
    return machine_is_kernel_address(sampler->machine, address);
}

/* Sets SAMPLE's call chain to FIRST, if it is not NULL, and the return addresses of DEPTH frames. */
static void set_callchain(struct sampler *sampler, struct sample *sample, const uint64_t *first,
                          const struct call_stack *stack, size_t depth)
{
    size_t limit = sampler->itrace->callchain_size + 1;
    uint64_t context = 0;
    sampler->callchain.count = 0;
    for (; first || depth; first = NULL) {
        uint64_t address = first ? *first : stack->frames.items[--depth].return_address;
        uint64_t wanted =
            in_kernel(sampler, address) ? (uint64_t)PERF_CONTEXT_KERNEL : (uint64_t)PERF_CONTEXT_USER;
        if (sampler->callchain.count + (wanted != context) >= limit)
            break;
        if (wanted != context)
            vec_push(&sampler->callchain, wanted);
        context = wanted;
        vec_push(&sampler->callchain, address);
    }
    sample->callchain = sampler->callchain.items;
    sample->callchain_count = sampler->callchain.count;
}

/* Sets SAMPLE's branch stack to the branches from AGE back. */
static void set_branches(struct sampler *sampler, struct sample *sample, const struct call_stack *stack,
                         size_t age)
{
    sampler->branches.count = 0;
    vec_reserve(&sampler->branches, sampler->itrace->last_branch_size);
    for (const struct branch_entry *entry; sampler->branches.count < sampler->itrace->last_branch_size &&
                                           (entry = call_stack_past_branch(stack, age++));)
        vec_push(&sampler->branches,
                 (struct branch_entry){entry->from, entry->to,
                                       entry->flags | sampler->setup.decoding->source->branch_entry_flags});
    sample->branches = sampler->branches.items;
    sample->branch_count = sampler->branches.count;
}

/* How many of the latest branches came after a sample at IP, on the way to recording it. */
static size_t branches_after(const struct sampler *sampler, const struct call_stack *stack, uint64_t ip)
{
    bool kernel_sample = in_kernel(sampler, ip);
    size_t age = 0;
    for (const struct branch_entry *entry, *later = NULL; (entry = call_stack_past_branch(stack, age));
         later = entry, age++) {
        if (entry->to && !in_kernel(sampler, entry->to))
            break;
        if (kernel_sample &&
            (!in_kernel(sampler, entry->from) || (later && entry->to <= ip && ip <= later->from)))
            break;
    }
    return age;
}

void sampler_record(struct sampler *sampler, const struct record *record)
{
    thread_stacks_record(&sampler->stacks, record);
}

bool sampler_amend(struct sampler *sampler, struct sample *sample)
{
    if (!sampler->keeps_stacks)
        return true;
    const struct call_stack *stack = thread_stacks_get(&sampler->stacks, sample->tid, sample->cpu);
    size_t depth = stack->frames.count;
    sample->call_depth = (uint32_t)depth;
    if (sampler->itrace->add_callchain && !sample->callchain) {
        /* The kernel's frames above the sample's address are those of the interrupt that took it. */
        while (depth && in_kernel(sampler, stack->frames.items[depth - 1].return_address) &&
               stack->frames.items[depth - 1].return_address != sample->ip)
            depth--;
        set_callchain(sampler, sample, depth ? NULL : &sample->ip, stack, depth);
    }
    if (sampler->itrace->add_last_branches && !sample->branches)
        set_branches(sampler, sample, stack, branches_after(sampler, stack, sample->ip));
    return graph_shows(&sampler->graph, stack);
}

static bool skip(struct sampler *sampler, const struct sample *sample, const struct flow_item *item)
{
    struct sample frequency;
    if (skip_release(&sampler->skip, sample, &frequency))
        sampler->setup.emit(sampler->setup.context, &frequency, item->task);
    return skip_drops(&sampler->skip, sample);
}

static void emit(struct sampler *sampler, struct sample *sample, const struct flow_item *item,
                 const struct call_stack *stack)
{
    if (UNLIKELY(skip_is_active(&sampler->skip)) && skip(sampler, sample, item))
        return;
    if (stack) {
        uint64_t wanted = sample->event->attr.sample_type;
        if (sampler->itrace->callchain && (wanted & PERF_SAMPLE_CALLCHAIN))
            set_callchain(sampler, sample, &sample->ip, stack, stack->frames.count);
        if (sampler->itrace->last_branches && (wanted & PERF_SAMPLE_BRANCH_STACK) && !sample->branch_count)
            set_branches(sampler, sample, stack, 0);
    }
    sampler->setup.emit(sampler->setup.context, sample, item->task);
}

static void set_instruction(struct sample *sample, const struct block *block)
{
    sample->instruction = block_last_instruction(block);
    sample->isa = block->isa;
}

struct sample flow_branch_sample(const struct machine *machine, const struct event *event,
                                 const struct flow_item *item, step_t step, uint64_t target)
{
    const struct block *block = step_block(step);
    struct sample sample = flow_sample(machine, event, item, step_last_address(step), target);
    sample.flags |= block_branch_flags(block);
    set_instruction(&sample, block);
    return sample;
}

static void emit_instructions(struct sampler *sampler, const struct run *run, size_t index,
                              const struct call_stack *stack)
{
    const struct block *block = step_block(run->steps[index]);
    struct sample sample = flow_sample(sampler->machine, sampler->setup.events->instructions, run->item,
                                       step_address(run->steps[index]), 0);
    sample.call_depth = stack ? (uint32_t)stack->frames.count : 0;
    sample.isa = block->isa;
    sample.instruction.data = block_code(block);
    for (unsigned i = 0; i < block->count; i++) {
        sample_set_ipc(&sample, index || i ? (struct flow_ipc){0} : run->item->run.ipc);
        sample.instruction.size = block_lengths(block)[i];
        if (i + 1 == block->count) {
            sample.flags |= block_branch_flags(block);
            sample.addr = run->steps[index] & STEP_TAKEN ? run_target(run, index) : 0;
        }
        emit(sampler, &sample, run->item, stack);
        sample.ip += sample.instruction.size;
        sample.instruction.data += sample.instruction.size;
    }
}

/*
 * Opens the graph if a branch with these FLAGS has led to the start of a chosen function, at which STEP is,
 * or 0. A tail call or the start of a handler is then shown as the call that its return belongs to. Returns
 * the flags to show, or 0.
 */
static uint32_t enter_graph(struct sampler *sampler, struct call_stack *stack, const struct task *task,
                            uint32_t flags, uint64_t target, step_t step)
{
    if (!graph_starts_at(&sampler->graph, task, target, step))
        return 0;
    graph_open(stack);
    return (flags & ~(uint32_t)(BRANCH_FLAG_RETURN | BRANCH_FLAG_CONDITIONAL)) | BRANCH_FLAG_BRANCH |
           BRANCH_FLAG_CALL;
}

/* In a graph calls and returns pair up, so those within a retpoline are shown as the jump that they make. */
static uint32_t flags_in_graph(const struct sampler *sampler, const struct call_stack *stack,
                               const struct block *block, uint32_t flags)
{
    bool is_jump = sampler->graph.filter && stack && stack->in_thunk && block && block->moves_stack;
    return is_jump ? flags & ~(uint32_t)(BRANCH_FLAG_CALL | BRANCH_FLAG_RETURN) : flags;
}

static void take_branch_step(struct sampler *sampler, const struct run *run, size_t index,
                             struct call_stack *stack)
{
    const struct event *branches = sampler->setup.events->branches;
    bool shown = graph_shows(&sampler->graph, stack);
    size_t depth = stack ? thread_stacks_step(&sampler->stacks, stack, run, index) : 0;
    const struct block *block = step_block(run->steps[index]);
    uint32_t flags = flags_in_graph(sampler, stack, block, block_branch_flags(block) | run->item->flags);
    if (!shown)
        shown = (flags = enter_graph(sampler, stack, run->item->task, flags, run_target(run, index),
                                     index + 1 < run->count ? run->steps[index + 1] : 0));
    if (!shown || !branches || run->item->hidden || !branch_passes(sampler->branch_filter, flags))
        return;
    struct sample sample =
        flow_branch_sample(sampler->machine, branches, run->item, run->steps[index], run_target(run, index));
    sample.flags = flags;
    sample.call_depth = (uint32_t)depth;
    if (!index && !sampler->every_instruction)
        sample_set_ipc(&sample, run->item->run.ipc);
    emit(sampler, &sample, run->item, stack);
}

bool sampler_only_follows(const struct sampler *sampler)
{
    return !sampler->every_instruction && !sampler->setup.events->branches && !sampler->graph.filter;
}

void sampler_run(struct sampler *sampler, const struct run *run)
{
    if ((run->item->hidden && !sampler->graph.filter) || sampler_only_follows(sampler)) {
        struct run copy = *run;
        sampler_follow(sampler, &copy);
        return;
    }
    struct call_stack *stack = sampler->keeps_stacks ? thread_stacks_enter(&sampler->stacks, run) : NULL;
    for (size_t i = 0; i < run->count; i++) {
        if (graph_opens_at(&sampler->graph, stack, run->steps[i]))
            graph_open(stack);
        if (sampler->every_instruction && !run->item->hidden && graph_shows(&sampler->graph, stack))
            emit_instructions(sampler, run, i, stack);
        if (step_is_branch(run->steps[i]))
            take_branch_step(sampler, run, i, stack);
    }
}

void sampler_follow(struct sampler *sampler, struct run *run)
{
    if (!sampler->keeps_stacks)
        return;
    if (run->pairs) {
        thread_stacks_follow_pairs(&sampler->stacks, thread_stacks_enter(&sampler->stacks, run), run);
        return;
    }
    run->calls = sampler->calls;
    run->call_count = run_find_branches(run, true, sampler->calls);
    run->depths = sampler->depths;
    thread_stacks_follow(&sampler->stacks, thread_stacks_enter(&sampler->stacks, run), run, sampler->depths);
}

void sampler_cut(struct sampler *sampler, const struct run *run,
                 void (*take)(void *context, const struct run *part), void *context)
{
    struct graph *graph = &sampler->graph;
    struct flow_item item = *run->item;
    struct run part = {&item, .stack = thread_stacks_enter(&sampler->stacks, run)};
    for (size_t first = 0, last; first < run->count; first = last + 1) {
        if (graph_opens_at(graph, part.stack, run->steps[first]))
            graph_open(part.stack);
        part.outside_graph = !graph_shows(graph, part.stack);
        for (last = first; last + 1 < run->count && !(run->steps[last] & STEP_MOVES_STACK); last++)
            if (part.outside_graph && graph_holds(graph, run->steps[last + 1]))
                break;
        part.steps = run->steps + first;
        part.count = last + 1 - first;
        item.run.next_address = run_target(run, last);
        take(context, &part);
        thread_stacks_step(&sampler->stacks, part.stack, run, last);
    }
}

static const struct event *event_of(const struct sampler *sampler, enum flow_kind kind, uint32_t flags)
{
    const struct synthetic_events *events = sampler->setup.events;
    switch (kind) {
    case FLOW_BRANCH:
        return branch_passes(sampler->branch_filter, flags) ? events->branches : NULL;
    case FLOW_INSTRUCTION:
        return events->instructions;
    case FLOW_CYCLES:
        return events->cycles;
    case FLOW_TRANSACTION:
        return events->transactions;
    default:
        return NULL;
    }
}

void sampler_event(struct sampler *sampler, const struct flow_item *item)
{
    const struct flow_event *event = item->event;
    struct call_stack *stack = NULL;
    uint32_t flags = item->flags;
    size_t depth = 0;
    bool shown = true;
    if (sampler->keeps_stacks) {
        stack = thread_stacks_get(&sampler->stacks, item->task ? item->task->tid : -1, item->cpu);
        shown = graph_shows(&sampler->graph, stack);
        depth = thread_stacks_event(&sampler->stacks, item);
        if (item->kind == FLOW_BRANCH)
            flags = flags_in_graph(sampler, stack, event->block, flags);
    }
    if (!shown && item->kind == FLOW_BRANCH)
        shown = (flags = enter_graph(sampler, stack, item->task, flags, event->to, 0));
    if (!shown || item->hidden || item->kind == FLOW_GAP || flow_is_only_for_stacks(item->kind))
        return;

    struct sample sample;
    if (item->kind == FLOW_SYNTH) {
        sample = *event->sample;
    } else {
        sample =
            flow_sample(sampler->machine, event_of(sampler, item->kind, flags), item, event->from, event->to);
        sample.flags = flags;
        sample.period = MAX(event->period, 1);
        sample_set_ipc(&sample, event->ipc);
    }
    sample.call_depth = (uint32_t)depth;
    if (event->block)
        set_instruction(&sample, event->block);
    if (sample.event)
        emit(sampler, &sample, item, stack);
}

bool sampler_shows_error(const struct sampler *sampler, const struct flow_item *item)
{
    return sampler->itrace->errors && !item->hidden && (!item->event->quiet || sampler->itrace->every_error);
}
