#include "answers/endings.h"

#include "flow/run_sums.h"
#include "flow/thread_stacks.h"

struct ending_finder {
    const struct filter *filter;
    uint64_t count, sequence;
    struct thread_stacks stacks;
    struct hashmap by_thread;
    struct hashmap signals; /* of struct fatal_signal, by the thread that took it */
    struct arena arena;     /* holds those */
    thread_endings endings;
};

static struct thread_ending *ending_of(const struct ending_finder *finder, const struct flow_item *item)
{
    return hashmap_get(&finder->by_thread, thread_key(item->task ? item->task->tid : -1, item->cpu));
}

/* A frame's note says whose copy has it, so only the new ones are copied. */
static void copy_frames(struct thread_ending *ending, struct call_stack *stack)
{
    struct call_frame *frames = stack->frames.items;
    size_t same = MIN(stack->frames.count, ending->frames.count);
    while (same && frames[same - 1].note != (uintptr_t)ending)
        same--;
    for (ending->frames.count = same; same < stack->frames.count; same++) {
        frames[same].note = (uintptr_t)ending;
        vec_push(&ending->frames, frames[same]);
    }
}

/* As run_sum(), but of the steps that the filter lets through. */
static void sum_shown(const struct filter *filter, const struct run *run, uint32_t *sums)
{
    if (!filter_looks_at_address(filter)) {
        run_sum(run, sums);
        return;
    }
    sums[0] = 0;
    for (size_t i = 0; i < run->count; i++) {
        const step_t step = run->steps[i];
        bool passes = filter_passes_address(filter, step_mapping(step), step_address(step));
        sums[i + 1] = sums[i] + (passes ? step_block(step)->count : 0U);
    }
}

static bool is_shown(const uint32_t *sums, size_t index)
{
    return sum_instructions(sums[index + 1] - sums[index]);
}

/* Keeps as many of the first COUNT steps of RUN as may be among the last. */
static void keep_steps(const struct ending_finder *finder, struct thread_ending *ending,
                       const struct run *run, const uint32_t *sums, size_t count)
{
    if (ending->steps.count > 2 * finder->count + RUN_MOST_STEPS) {
        size_t first = ending->steps.count;
        for (uint64_t kept = 0; first && kept < finder->count;)
            kept += ending->steps.items[--first].step != 0;
        ending->steps.count -= first;
        memmove(ending->steps.items, ending->steps.items + first,
                ending->steps.count * sizeof(struct late_step));
    }
    if (ending->gap)
        vec_push(&ending->steps, (struct late_step){.gap = ending->gap});
    const uint32_t instructions = sum_instructions(sums[count]);
    size_t first = count - 1;
    while (first && instructions - sum_instructions(sums[first]) < finder->count)
        first--;
    vec_reserve(&ending->steps, count - first);
    struct late_step *next = ending->steps.items + ending->steps.count;
    for (size_t i = first; i < count; i++) {
        *next = (struct late_step){run->steps[i]};
        next += is_shown(sums, i);
    }
    ending->steps.count = (size_t)(next - ending->steps.items);
    ending->instructions += instructions;
}

/* Takes in the branches of the steps from FIRST up to END. */
static void follow_steps(struct ending_finder *finder, struct call_stack *stack, const struct run *run,
                         size_t first, size_t end)
{
    if (run->item->flags || first) {
        for (size_t i = first; i < end; i++)
            thread_stacks_step(&finder->stacks, stack, run, i);
        return;
    }
    uint8_t calls[RUN_MOST_STEPS];
    uint32_t depths[RUN_MOST_STEPS];
    struct run part = *run;
    part.calls = calls;
    part.call_count = run_find_branches(&(struct run){run->item, run->steps, end}, true, calls);
    thread_stacks_follow(&finder->stacks, stack, &part, depths);
}

/* A capture puts the instruction that faulted in the trace, but here it is shown as one that did not run. */
static bool is_at_fault(const struct ending_finder *finder, const struct flow_item *item)
{
    const struct thread_ending *ending = finder->signals.count ? ending_of(finder, item) : NULL;
    const struct fatal_signal *signal =
        ending ? hashmap_get(&finder->signals, (uint32_t)ending->task->tid) : NULL;
    return signal && signal->is_traced && ending->is_interrupted && ending->next_address == signal->ip;
}

static void take_run(struct ending_finder *finder, const struct run *run)
{
    const struct flow_item *item = run->item;
    struct call_stack *stack = thread_stacks_enter(&finder->stacks, run);
    struct thread_ending *ending = ending_of(finder, item);
    if (is_at_fault(finder, item) && run->count == 1 && step_block(run->steps[0])->count == 1)
        return;
    size_t count = filter_passes_item(finder->filter, item) ? run->count : 0;
    uint32_t sums[RUN_MOST_STEPS + 1];
    if (count)
        sum_shown(finder->filter, run, sums);
    while (count && !is_shown(sums, count - 1))
        count--;
    if (!count) {
        if (ending)
            ending->runs_on = true;
        follow_steps(finder, stack, run, 0, run->count);
        return;
    }
    if (!ending) {
        vec_push(&finder->endings, ending = xcalloc(1, sizeof(*ending)));
        hashmap_put(&finder->by_thread, thread_key(item->task->tid, item->cpu), ending);
    }
    keep_steps(finder, ending, run, sums, count);
    follow_steps(finder, stack, run, 0, count - 1);
    copy_frames(ending, stack);
    follow_steps(finder, stack, run, count - 1, run->count);
    ending->task = item->task;
    ending->cpu = item->cpu;
    ending->time = item->time;
    ending->sequence = finder->sequence++;
    ending->has_lost_frames |= ending->gap && ending->restarts != stack->restarts;
    ending->restarts = stack->restarts;
    ending->next_address = run_target(run, count - 1);
    ending->gap = NULL;
    ending->is_interrupted = false;
    ending->runs_on = count < run->count;
}

static void take_event(struct ending_finder *finder, const struct flow_item *item)
{
    thread_stacks_event(&finder->stacks, item);
    struct thread_ending *ending = ending_of(finder, item);
    if (!ending || flow_is_only_for_stacks(item->kind))
        return;
    const struct flow_event *event = item->event;
    if (item_loses_flow(item) && !ending->gap) {
        ending->gap = event->reason;
        if (!ending->next_address && event->reason->kind == GAP_NO_CODE)
            ending->next_address = event->from;
    } else if (item->kind == FLOW_BRANCH && !ending->runs_on && !ending->gap && !ending->is_interrupted) {
        ending->is_interrupted = event->from && (item->flags & BRANCH_FLAG_ASYNC);
        if (ending->is_interrupted)
            ending->next_address = event->from;
        else if (!ending->next_address && !(item->flags & BRANCH_FLAG_TRACE_BEGIN))
            ending->next_address = event->to;
    }
}

static void take_record(struct ending_finder *finder, const struct record *record)
{
    thread_stacks_record(&finder->stacks, record);
    struct capture_note note;
    struct fatal_signal signal;
    if (record_capture_note(record, &note) && note_fatal_signal(note, &signal))
        hashmap_put(&finder->signals, (uint32_t)note.tid,
                    arena_copy(&finder->arena, &signal, sizeof(signal)));
    if (record->type != PERF_RECORD_EXIT && record->type != PERF_RECORD_FORK)
        return;
    uint32_t tid = (uint32_t)record_task(record).tid;
    struct thread_ending *ending = hashmap_get(&finder->by_thread, tid);
    if (ending && record->type == PERF_RECORD_EXIT)
        ending->has_exited = true;
    else if (ending && ending->has_exited)
        hashmap_remove(&finder->by_thread, tid);
}

static int compare_endings(const void *a, const void *b)
{
    const struct thread_ending *left = *(struct thread_ending *const *)a,
                               *right = *(struct thread_ending *const *)b;
    return COMPARE(left->sequence, right->sequence);
}

thread_endings endings_find(struct trace_reader *reader, const struct filter *filter, uint64_t count)
{
    struct ending_finder finder = {filter, count};
    thread_stacks_init(&finder.stacks, reader->decoding, 0);
    while (trace_reader_next(reader)) {
        struct flow_item slice;
        if (reader->record)
            take_record(&finder, reader->record);
        else if (reader->item->kind != FLOW_RUN)
            take_event(&finder, reader->item);
        else
            for (struct run run = {0}; run_next_slice(&run, reader->batch, reader->item, &slice);)
                take_run(&finder, &run);
    }
    thread_stacks_free(&finder.stacks);
    map_for_each (slot, &finder.signals) {
        struct thread_ending *ending = hashmap_get(&finder.by_thread, slot->key);
        if (ending)
            ending->killed_by = *(const struct fatal_signal *)slot->value;
    }
    hashmap_free(&finder.signals);
    arena_free(&finder.arena);
    hashmap_free(&finder.by_thread);
    vec_sort(&finder.endings, compare_endings);
    return finder.endings;
}

void endings_free(thread_endings *endings)
{
    vec_for_each (ending, endings) {
        vec_free(&(*ending)->steps);
        vec_free(&(*ending)->frames);
        free(*ending);
    }
    vec_free(endings);
}
