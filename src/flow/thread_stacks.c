#include "flow/thread_stacks.h"

#include "flow/call_pairs.h"
#include "flow/stack_repair.h"
#include "flow/thread_stack.h"
#include "perfdata/capture_note.h"

/* Whether the trace shows what a CPU is running. A CPU without an entry has shown nothing yet. */
enum cpu_sight {
    CPU_SEEN = 1,
    CPU_DARK, /* since a gap */
};

void thread_stacks_init(struct thread_stacks *stacks, const struct decoding *decoding, size_t ring_size)
{
    *stacks = (struct thread_stacks){
        .source = decoding->source,
        .machine = decoding->source->setup->machine,
        .as_perf = !decoding->true_stacks,
        .ring_size = ring_size,
    };
    const struct recording *recording = decoding->source->setup->recording;
    for (size_t i = 0; i < recording_event_count(recording) && decoding->true_stacks; i++)
        stacks->may_pause |= recording_event(recording, i)->pauses_trace;
    size_t timeless = 0;
    vec_for_each (stream, &decoding->source->streams)
        timeless += stream->timeless_before && stream->tid == -1;
    stacks->unordered = decoding->true_stacks && timeless > 1;
}

static void forget_fork(struct thread_stack *thread)
{
    if (thread->at_fork)
        call_stack_free(thread->at_fork);
    free(thread->at_fork);
    thread->at_fork = NULL;
}

static void free_thread(struct thread_stack *thread)
{
    forget_fork(thread);
    vec_free(&thread->children);
    call_stack_free(&thread->stack);
    free(thread);
}

void thread_stacks_free(struct thread_stacks *stacks)
{
    map_for_each (slot, &stacks->by_thread)
        free_thread(slot->value);
    hashmap_free(&stacks->by_thread);
    hashmap_free(&stacks->cpus);
}

static struct thread_stack *thread_of(struct thread_stacks *stacks, int32_t tid, int32_t cpu)
{
    uint64_t key = (uint32_t)tid;
    if (!tid || (tid == -1 && !stacks->as_perf))
        key |= ((uint64_t)(uint32_t)MAX(cpu, 0) + 1) << 32;
    struct thread_stack *thread = hashmap_get(&stacks->by_thread, key);
    if (UNLIKELY(!thread)) {
        thread = xcalloc(1, sizeof(*thread));
        thread->stack.ring_size = stacks->ring_size;
        if (stacks->ring_size)
            thread->stack.ring = xcalloc(stacks->ring_size, sizeof(*thread->stack.ring));
        hashmap_put(&stacks->by_thread, key, thread);
    }
    return thread;
}

struct call_stack *thread_stacks_get(struct thread_stacks *stacks, int32_t tid, int32_t cpu)
{
    return &thread_of(stacks, tid, cpu)->stack;
}

static enum cpu_sight sight_of(const struct thread_stacks *stacks, int32_t cpu)
{
    return (enum cpu_sight)(uintptr_t)hashmap_get(&stacks->cpus, (uint32_t)cpu);
}

static void set_sight(struct thread_stacks *stacks, int32_t cpu, enum cpu_sight sight)
{
    if (cpu != -1)
        hashmap_put(&stacks->cpus, (uint32_t)cpu, (void *)(uintptr_t)sight);
    stacks->recent[(uint32_t)cpu % RECENT_CPUS].task = NULL;
}

static void watch_for_move(struct thread_stacks *stacks, struct thread_stack *thread, int32_t cpu)
{
    stacks->unordered = !thread->has_run || thread->cpu == cpu;
    thread->cpu = cpu;
    if (!stacks->unordered)
        warnings_add(
            stacks->source->setup->warnings, WARNING_TIME,
            "record with timestamps or with --per-thread, and read without --itrace=Z",
            "the call stacks of threads that changed CPUs can be wrong, as the CPUs' trace is not in order");
}

/* The stack of ITEM's thread, emptied first if the thread may have run unseen since it was last used. */
static struct call_stack *enter(struct thread_stacks *stacks, const struct flow_item *item)
{
    struct recent_thread *recent = &stacks->recent[(uint32_t)item->cpu % RECENT_CPUS];
    bool is_recent = recent->task == item->task && recent->cpu == item->cpu;
    struct thread_stack *thread =
        LIKELY(is_recent) ? recent->thread : thread_of(stacks, item->task->tid, item->cpu);
    struct call_stack *stack = &thread->stack;
    if (stacks->as_perf && (thread->epoch != item->epoch || item->task->tid == -1))
        call_stack_restart(stack);
    if (thread->epoch != item->epoch)
        stack->branch_count = 0;
    if (UNLIKELY(stacks->unordered))
        watch_for_move(stacks, thread, item->cpu);
    thread->epoch = item->epoch;
    thread->has_run = true;
    if (UNLIKELY(!is_recent)) {
        if (sight_of(stacks, item->cpu) == CPU_DARK)
            call_stack_restart(stack);
        set_sight(stacks, item->cpu, CPU_SEEN);
        *recent = (struct recent_thread){item->task, thread, item->cpu};
    }
    return stack;
}

struct call_stack *thread_stacks_enter(struct thread_stacks *stacks, const struct run *run)
{
    struct call_stack *stack = enter(stacks, run->item);
    const struct run_ends ends = run->pairs ? run->pairs->ends : run_ends(run);
    uint64_t start = ends.start;
    if (UNLIKELY(start != stack->expected || stack->pause) && !stacks->as_perf) {
        if (stacks->may_pause)
            stack_forget_if_moved(stack, start);
        stack_resume(stack, stacks->machine, run->item->task, start);
    }
    stack->expected = run->item->run.next_address;
    stack->before_run = stack->latest[0];
    stack->latest[1] = run->count > 1 ? ends.latest[1] : stack->before_run;
    stack->latest[0] = ends.latest[0];
    return stack;
}

static void inherit(struct thread_stacks *stacks, int32_t tid, const struct call_stack *stack)
{
    struct thread_stack *child = tid > 0 ? thread_of(stacks, tid, -1) : NULL;
    if (child && !child->has_run)
        call_stack_copy(&child->stack, stack);
}

static void take_fork_call(struct thread_stacks *stacks, struct thread_stack *parent)
{
    if (parent->next_child < parent->children.count) {
        inherit(stacks, parent->children.items[parent->next_child++], &parent->stack);
        return;
    }
    if (!parent->at_fork)
        parent->at_fork = xcalloc(1, sizeof(*parent->at_fork));
    call_stack_copy(parent->at_fork, &parent->stack);
}

static size_t take_branch(struct thread_stacks *stacks, struct call_stack *stack,
                          const struct taken_branch *branch)
{
    size_t depth;
    if (stacks->as_perf) {
        call_stack_take_as_perf(stack, branch);
        depth = stack->frames.count;
    } else {
        depth = stack_take_branch(stack, stacks->machine, branch);
        if (!stack->pause)
            stack->expected = branch->to;
        if (UNLIKELY(branch_forks(branch)))
            take_fork_call(stacks, CONTAINER_OF(stack, struct thread_stack, stack));
    }
    return depth;
}

size_t thread_stacks_step(struct thread_stacks *stacks, struct call_stack *stack, const struct run *run,
                          size_t index)
{
    step_t step = run->steps[index];
    const struct block *block = step_block(step);
    if (!step_is_branch(step) || (!block->moves_stack && !stack->ring && !run->item->flags))
        return stack->frames.count;
    struct taken_branch branch = {step_last_address(step),
                                  run_target(run, index),
                                  block_branch_flags(block) | run->item->flags,
                                  block,
                                  run->item->task,
                                  index ? step_address(run->steps[index - 1]) : stack->before_run};
    uint64_t expected = stack->expected; /* after the whole run */
    size_t depth = take_branch(stacks, stack, &branch);
    if (!stack->pause)
        stack->expected = expected;
    if (stack->ring)
        call_stack_remember(stack, &branch);
    return depth;
}

void thread_stacks_follow(struct thread_stacks *stacks, struct call_stack *stack, const struct run *run,
                          uint32_t *depths)
{
    if (stack->ring || run->item->flags) {
        for (size_t i = 0, next = 0; i < run->count; i++) {
            size_t depth = thread_stacks_step(stacks, stack, run, i);
            if (next < run->call_count && run->calls[next] == i)
                depths[next++] = (uint32_t)depth;
        }
        return;
    }
    for (size_t next = 0;
         (next = call_stack_follow_ordinary(stack, run, next, stacks->as_perf, depths)) < run->call_count;
         next++)
        depths[next] = (uint32_t)thread_stacks_step(stacks, stack, run, run->calls[next]);
}

void thread_stacks_follow_pairs(struct thread_stacks *stacks, struct call_stack *stack, const struct run *run)
{
    struct call_pairs *pairs = run->pairs;
    const uint8_t *calls = call_pairs_calls(pairs);
    uint32_t *depths = call_pairs_depths(pairs);
    if (UNLIKELY(stack->ring || stack->scope || !call_stack_is_shallow(stack))) {
        struct run whole = *run;
        whole.calls = calls;
        whole.call_count = pairs->call_count;
        thread_stacks_follow(stacks, stack, &whole, depths);
        return;
    }
    const uint32_t base = pairs->base = (uint32_t)stack->frames.count;
    for (size_t next = 0; (next = call_pairs_follow(pairs, next, stack)) < pairs->loose_count; next++) {
        size_t call = call_pairs_loose(pairs)[next].call;
        uint32_t shown = (uint32_t)thread_stacks_step(stacks, stack, run, calls[call]);
        uint32_t error = (uint32_t)stack->frames.count - base - depths[call];
        depths[call] = shown - base;
        while (error && ++call < pairs->call_count)
            depths[call] += error;
    }
}

static void take_gap(struct thread_stacks *stacks, struct call_stack *stack, const struct flow_item *item)
{
    const struct flow_event *gap = item->kind == FLOW_GAP ? item->event : NULL;
    if (gap && gap->reason->kind == GAP_BROKEN_PTWRITE)
        return;
    bool in_kernel =
        gap && gap_keeps_packets(gap->reason) && machine_is_kernel_address(stacks->machine, gap->from);
    if (!in_kernel && !(gap && gap->contained)) {
        call_stack_restart(stack);
        set_sight(stacks, item->cpu, CPU_DARK);
        return;
    }
    /* If the thread is known to have gone to the kernel, the place at which it left the program still holds.
     */
    bool trapped = (stack->pause == PAUSE_SYSCALL || stack->pause == PAUSE_INTERRUPT) &&
                   !machine_is_kernel_address(stacks->machine, stack->expected);
    if ((in_kernel && trapped) || stack->pause == PAUSE_DIVERTED)
        return;
    /* The trace will show when the flow is back in readable code, or at least in the program. */
    if (!gap->contained)
        stack_drop_kernel_calls(stack, stacks->machine);
    stack->expected = gap->from;
    stack->pause = PAUSE_OUTSIDE;
}

size_t thread_stacks_event(struct thread_stacks *stacks, const struct flow_item *item)
{
    if (item->kind != FLOW_BRANCH && item->kind != FLOW_UNSEEN_TRAP) {
        struct call_stack *stack = thread_stacks_get(stacks, item->task ? item->task->tid : -1, item->cpu);
        if ((item->kind == FLOW_GAP || item->kind == FLOW_BREAK) && !stacks->as_perf)
            take_gap(stacks, stack, item);
        return stack->frames.count;
    }
    const struct flow_event *event = item->event;
    struct call_stack *stack = enter(stacks, item);
    if (item->kind == FLOW_UNSEEN_TRAP && !event->to) {
        /* After exec nothing is expected. */
        stack->pause = stack->expected ? PAUSE_DIVERTED : PAUSE_NONE;
        return stack->frames.count;
    }
    if (stacks->may_pause)
        stack_forget_if_moved(stack, event->from ? event->from : event->to);
    struct taken_branch branch = {event->from,  event->to,  item->flags,
                                  event->block, item->task, stack->latest[1]};
    size_t depth = take_branch(stacks, stack, &branch);
    if (stack->ring && item->kind == FLOW_BRANCH)
        call_stack_remember(stack, &branch);
    return depth;
}

static void remove_thread(struct thread_stacks *stacks, int32_t tid)
{
    struct thread_stack *thread = thread_of(stacks, tid, -1);
    if (thread->stack.note)
        stacks->forget(stacks, thread->stack.note);
    free_thread(thread);
    hashmap_remove(&stacks->by_thread, (uint32_t)tid);
    memset(stacks->recent, 0, sizeof(stacks->recent));
}

/* The stack of a thread that has run, or NULL. */
static struct thread_stack *find_thread(const struct thread_stacks *stacks, int32_t tid)
{
    struct thread_stack *thread = tid > 0 ? hashmap_get(&stacks->by_thread, (uint32_t)tid) : NULL;
    return thread && thread->has_run ? thread : NULL;
}

static void take_exit(struct thread_stacks *stacks, int32_t tid)
{
    struct thread_stack *thread = find_thread(stacks, tid);
    if (!thread)
        return;
    int32_t *slot = &stacks->exits[stacks->exit_count++ % EXITS_REMEMBERED];
    const struct thread_stack *oldest = find_thread(stacks, *slot);
    if (oldest && oldest != thread && oldest->has_exited)
        remove_thread(stacks, *slot);
    *slot = tid;
    thread->has_exited = true;
}

static void take_fork(struct thread_stacks *stacks, struct task_record fork)
{
    struct thread_stack *former = find_thread(stacks, fork.tid);
    if (former)
        former->has_exited = false;
    if (stacks->as_perf || fork.parent_tid <= 0 || fork.parent_tid == fork.tid)
        return;
    if (former)
        remove_thread(stacks, fork.tid);
    /* A new thread starts on a stack of its own. */
    int32_t heir = fork.pid == fork.parent_pid ? -1 : fork.tid;
    struct thread_stack *parent = thread_of(stacks, fork.parent_tid, -1);
    bool is_current = parent->has_run &&
                      ((stacks->source->sample_type & PERF_SAMPLE_TIME) || stacks->source->ops->translate);
    if (parent->at_fork || is_current)
        inherit(stacks, heir, parent->at_fork ? parent->at_fork : &parent->stack);
    else
        vec_push(&parent->children, heir);
    forget_fork(parent);
}

/* A thread that leaves a CPU whose flow is not being seen has run there unseen. */
static void take_switch(struct thread_stacks *stacks, const struct record *record)
{
    struct sample who;
    if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT) || !sample_parse_identity(record, &who) ||
        who.cpu == -1)
        return;
    enum cpu_sight sight = sight_of(stacks, who.cpu);
    struct thread_stack *thread = find_thread(stacks, who.tid);
    if (thread && (sight == CPU_DARK || (!sight && stacks->source->windowed)))
        call_stack_restart(&thread->stack);
}

/* Where the kernel is traced, or the new program's entry point, stack_resume() finds out by itself. */
static void take_exec(struct thread_stacks *stacks, int32_t tid)
{
    struct thread_stack *thread = find_thread(stacks, tid);
    if (thread && !machine_is_kernel_address(stacks->machine, thread->stack.expected))
        call_stack_restart(&thread->stack);
}

/* A capture that starts in the middle of a run says which calls are open. */
static void take_note(struct thread_stacks *stacks, struct capture_note note)
{
    if ((note.kind != NOTE_CALLERS && note.kind != NOTE_MORE_CALLERS) || note.tid <= 0)
        return;
    struct thread_stack *thread = thread_of(stacks, note.tid, -1);
    if (note.kind == NOTE_CALLERS) {
        call_stack_restart(&thread->stack);
        forget_fork(thread);
        thread->next_child = thread->children.count;
    }
    while (reader_left(&note.words)) {
        uint64_t caller = read_u64(&note.words);
        call_stack_push(&thread->stack, caller & ~CALLER_WAS_INTERRUPTED,
                        caller & CALLER_WAS_INTERRUPTED ? FRAME_SIGNAL : FRAME_CALL);
    }
}

void thread_stacks_record(struct thread_stacks *stacks, const struct record *record)
{
    struct capture_note note;
    /* perf sets this flag on the records that it makes for threads that were already running. */
    if (record->type == PERF_RECORD_FORK && !(record->misc & PERF_RECORD_MISC_FORK_EXEC))
        take_fork(stacks, record_task(record));
    else if (record->type == PERF_RECORD_EXIT)
        take_exit(stacks, record_task(record).tid);
    else if (stacks->as_perf)
        return;
    else if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE)
        take_switch(stacks, record);
    else if (record->type == PERF_RECORD_COMM && record_comm(record).exec)
        take_exec(stacks, record_comm(record).tid);
    else if (record_capture_note(record, &note))
        take_note(stacks, note);
}
