#include "session/calls.h"

#include "base/search.h"
#include "flow/stack_transfer.h"

/* Stands beside a frame, whose note is its ID. */
struct open_call {
    struct traced_call call; /* `instructions` are the thread's before it */
    uint64_t caller;         /* the ID that calls within it have for a parent */
    uint64_t gaps;           /* the thread's before it */
    void *outer_note;
    size_t frame;    /* its index */
    bool is_own;     /* it is no retpoline's frame, and was not inherited by a fork or a transfer */
    bool is_entered; /* its first step has been seen */
};

struct thread_calls {
    VEC(struct open_call) open;
    VEC(struct open_call) jumpers; /* they share a frame with one of those, and last as long */
    size_t index;                  /* among the tracker's threads */
    int32_t tid;
    uint32_t restarts;
    uint64_t instructions;
    uint64_t gaps; /* that its stack has outlasted */
    /* Of the thread's latest item. */
    uint64_t time;
    const struct task *task;
    int32_t cpu;
    bool hidden;
};

struct call_tracker {
    struct thread_stacks stacks;
    void (*take)(void *context, const struct traced_call *call);
    void *context;
    VEC(struct thread_calls *) threads;
    struct hashmap earlier; /* the instructions of the threads that have had an ID before */
    known_entries entries;
    uint64_t last_id;
    struct call_watcher watcher;
    bool nests_jumps;
};

static ALWAYS_INLINE void end_call(struct call_tracker *tracker, const struct thread_calls *thread,
                                   struct open_call *open, bool complete)
{
    struct traced_call *call = &open->call;
    call->end = MAX(thread->time, call->start);
    call->instructions = thread->instructions - call->instructions;
    call->complete = complete && open->gaps == thread->gaps;
    if (open->is_own)
        tracker->take(tracker->context, call);
}

static ALWAYS_INLINE void end_calls(struct call_tracker *tracker, struct thread_calls *thread, size_t depth,
                                    bool complete)
{
    while (thread->open.count > depth) {
        end_call(tracker, thread, &thread->open.items[--thread->open.count], complete);
        while (thread->jumpers.count && vec_last(&thread->jumpers)->frame == thread->open.count)
            end_call(tracker, thread, &thread->jumpers.items[--thread->jumpers.count], complete);
    }
}

/* Each member is stored by itself, as clearing the whole first would take most of the time. */
static ALWAYS_INLINE void start_call(struct open_call *open, const struct thread_calls *thread, uint64_t id,
                                     uint64_t address)
{
    struct traced_call *call = &open->call;
    call->id = open->caller = id;
    call->start = thread->time;
    call->instructions = thread->instructions;
    call->address = address;
    call->step = 0;
    call->note = open->outer_note;
    call->task = thread->task;
    call->cpu = thread->cpu;
    call->hidden = thread->hidden;
    open->gaps = thread->gaps;
    open->is_entered = false;
}

static ALWAYS_INLINE void begin_call(struct call_tracker *tracker, struct thread_calls *thread,
                                     struct call_frame *frame, uint64_t address)
{
    static const struct open_call none = {.call.id = 1};
    vec_reserve(&thread->open, 1);
    struct open_call *open = &thread->open.items[thread->open.count];
    const struct open_call *outer = thread->open.count ? open - 1 : &none;
    bool is_thunk = frame->kind == FRAME_THUNK, is_in_call = outer->caller == outer->call.id;
    open->is_own = !frame->note && !is_thunk;
    if (!frame->note)
        frame->note = is_thunk ? UINT64_MAX : ++tracker->last_id;
    open->frame = thread->open.count++;
    open->outer_note = outer->call.note;
    open->call.parent = outer->caller;
    open->call.parent_step = is_in_call ? outer->call.step : outer->call.parent_step;
    open->call.depth = outer->call.depth + is_in_call;
    open->call.site = frame_caller_address(frame);
    start_call(open, thread, frame->note, address);
    if (is_thunk)
        open->caller = outer->caller;
}

/* Makes THREAD's calls those of STACK. The innermost of the new ones has gone to TARGET, which may be 0. */
static void follow_stack(struct call_tracker *tracker, struct thread_calls *thread, struct call_stack *stack,
                         uint64_t target, bool complete)
{
    struct call_frame *frames = stack->frames.items;
    size_t count = stack->frames.count, same = MIN(count, thread->open.count);
    if (UNLIKELY(thread->restarts != stack->restarts)) {
        thread->restarts = stack->restarts;
        same = 0;
        complete = false;
    }
    while (same && frames[same - 1].note != thread->open.items[same - 1].call.id)
        same--;
    /* A stack that has got too deep forgets its older half, and an inner call is then the outermost. */
    if (!same && count && frames[0].note)
        complete = false;
    end_calls(tracker, thread, same, complete);
    for (; same < count; same++)
        begin_call(tracker, thread, &frames[same], same + 1 == count ? target : 0);
}

static void drop_thread(struct call_tracker *tracker, struct thread_calls *thread)
{
    struct thread_calls *last = tracker->threads.items[--tracker->threads.count];
    tracker->threads.items[last->index = thread->index] = last;
    vec_free(&thread->open);
    vec_free(&thread->jumpers);
    free(thread);
}

static void forget_thread(struct thread_stacks *stacks, void *thread)
{
    struct call_tracker *tracker = CONTAINER_OF(stacks, struct call_tracker, stacks);
    const struct thread_calls *gone = thread;
    hashmap_put(&tracker->earlier, (uint32_t)gone->tid, (void *)(uintptr_t)gone->instructions);
    end_calls(tracker, thread, 0, false);
    drop_thread(tracker, thread);
}

struct call_tracker *call_tracker_create(const struct decoding *decoding,
                                         void (*take)(void *context, const struct traced_call *call),
                                         void *context)
{
    struct call_tracker *tracker = xmalloc(sizeof(*tracker));
    *tracker = (struct call_tracker){.take = take, .context = context};
    thread_stacks_init(&tracker->stacks, decoding, 0);
    tracker->stacks.forget = forget_thread;
    return tracker;
}

void call_tracker_watch(struct call_tracker *tracker, struct call_watcher watcher)
{
    tracker->watcher = watcher;
    tracker->nests_jumps = true;
}

void call_tracker_destroy(struct call_tracker *tracker)
{
    if (!tracker)
        return;
    while (tracker->threads.count)
        drop_thread(tracker, *vec_last(&tracker->threads));
    thread_stacks_free(&tracker->stacks);
    vec_free(&tracker->threads);
    vec_free(&tracker->entries);
    hashmap_free(&tracker->earlier);
    free(tracker);
}

static struct thread_calls *add_thread(struct call_tracker *tracker, int32_t tid)
{
    struct thread_calls *thread = xcalloc(1, sizeof(*thread));
    thread->index = tracker->threads.count;
    thread->tid = tid;
    thread->instructions = (uintptr_t)hashmap_get(&tracker->earlier, (uint32_t)tid);
    vec_push(&tracker->threads, thread);
    return thread;
}

/* The thread of STACK, which has taken in ITEM or its start. Calls that it has lost end when it last ran. */
static struct thread_calls *enter_thread(struct call_tracker *tracker, struct call_stack *stack,
                                         const struct flow_item *item)
{
    struct thread_calls *thread = stack->note;
    if (UNLIKELY(!thread))
        stack->note = thread = add_thread(tracker, item->task ? item->task->tid : -1);
    if (UNLIKELY(thread->restarts != stack->restarts)) {
        thread->restarts = stack->restarts;
        end_calls(tracker, thread, 0, false);
    }
    thread->time = item->time;
    thread->task = item->task;
    thread->cpu = item->cpu;
    thread->hidden = item->hidden;
    return thread;
}

/* The calls that give way end, and a new one for the function at ADDRESS becomes THREAD's innermost. */
static void nest_jump(struct call_tracker *tracker, struct thread_calls *thread, struct call_frame *frame,
                      uint64_t address)
{
    struct open_call *open = vec_last(&thread->open);
    vec_push(&thread->jumpers, *open);
    size_t count = thread->jumpers.count,
           kept = count - (open->call.step && entry_at(&tracker->entries, open->call.step) == ENTRY_OF_STUB);
    for (size_t i = count; i-- > 0 && thread->jumpers.items[i].frame == open->frame;)
        kept = thread->jumpers.items[i].call.address == address ? i : kept;
    struct traced_call *call = &open->call;
    if (kept < count) {
        *open = thread->jumpers.items[kept];
    } else {
        call->parent = call->id;
        call->parent_step = call->step;
        call->depth++;
        open->outer_note = call->note;
    }
    while (thread->jumpers.count > kept)
        end_call(tracker, thread, &thread->jumpers.items[--thread->jumpers.count], true);
    start_call(open, thread, frame->note = ++tracker->last_id, address);
    open->is_own = true;
}

static ALWAYS_INLINE void enter_call(struct call_tracker *tracker, struct open_call *open, step_t step)
{
    open->call.step = step;
    open->is_entered = true;
    if (tracker->watcher.enter && open->is_own)
        tracker->watcher.enter(tracker->context, &open->call);
}

static void enter_step(struct call_tracker *tracker, struct thread_calls *thread, struct call_stack *stack,
                       step_t step)
{
    struct open_call *open = vec_last(&thread->open);
    if (open->call.address && (open->is_entered || open->call.address != step_address(step))) {
        if (entry_at(&tracker->entries, step) == ENTRY_OF_NOTHING ||
            open->call.address == step_address(step) || open->caller != open->call.id)
            return;
        if (tracker->nests_jumps) {
            nest_jump(tracker, thread, vec_last(&stack->frames), step_address(step));
        } else {
            vec_last(&stack->frames)->note = 0;
            follow_stack(tracker, thread, stack, step_address(step), true);
        }
        open = vec_last(&thread->open);
    }
    open->call.address = step_address(step);
    enter_call(tracker, open, step);
}

/* Takes in the start of STEP. False if the innermost call has still not been entered. */
static bool begin_step(struct call_tracker *tracker, struct thread_calls *thread, struct call_stack *stack,
                       step_t step)
{
    if (!thread->open.count ||
        (vec_last(&thread->open)->is_entered && entry_at(&tracker->entries, step) == ENTRY_OF_NOTHING))
        return true;
    enter_step(tracker, thread, stack, step);
    return vec_last(&thread->open)->is_entered;
}

/* A run as far as it has been taken in. */
struct run_progress {
    const struct run *run;
    struct thread_calls *thread;
    struct call_stack *stack;
    uint64_t before; /* the thread's instructions before the run */
    size_t room;     /* for frames without growing the stack; 0 if that may get too deep */
    uint32_t sums[RUN_MOST_STEPS + 1];
};

static ALWAYS_INLINE void go_to_step(const struct run_progress *progress, size_t index)
{
    progress->thread->instructions = progress->before + sum_instructions(progress->sums[index]);
}

/* Takes in the starts of the steps from FIRST up to END, of which only the last may move the stack. */
static NOINLINE void begin_steps(struct call_tracker *tracker, const struct run_progress *progress,
                                 size_t first, size_t end)
{
    const uint32_t *sums = progress->sums;
    struct thread_calls *thread = progress->thread;
    bool is_entered = !thread->open.count || vec_last(&thread->open)->is_entered;
    for (size_t i = first; i < end && (!is_entered || sum_starts_function(sums[end] - sums[i])); i++) {
        if (is_entered && !sum_starts_function(sums[i + 1] - sums[i]))
            continue;
        go_to_step(progress, i);
        is_entered = begin_step(tracker, thread, progress->stack, progress->run->steps[i]);
    }
}

static NOINLINE void follow_branch(struct call_tracker *tracker, const struct run_progress *progress,
                                   size_t index)
{
    go_to_step(progress, index + 1);
    thread_stacks_step(&tracker->stacks, progress->stack, progress->run, index);
    follow_stack(tracker, progress->thread, progress->stack, run_target(progress->run, index), true);
}

/* Takes in the starts of the steps from BEGUN up to END, as begin_steps() does. Most need nothing. */
static ALWAYS_INLINE void pass_steps(struct call_tracker *tracker, const struct run_progress *progress,
                                     size_t begun, size_t end)
{
    const struct thread_calls *thread = progress->thread;
    if (UNLIKELY(!thread->open.count || !vec_last(&thread->open)->is_entered ||
                 sum_starts_function(progress->sums[end] - progress->sums[begun])))
        begin_steps(tracker, progress, begun, end);
}

/*
 * Takes in the steps from BEGUN up to INDEX, and its move. Most are plain calls, and returns to the innermost
 * caller. Returns how many steps have then begun.
 */
static ALWAYS_INLINE size_t follow_move(struct call_tracker *tracker, const struct run_progress *progress,
                                        size_t begun, size_t index)
{
    struct thread_calls *thread = progress->thread;
    struct call_stack *stack = progress->stack;
    const size_t next = index + 1, depth = thread->open.count;
    pass_steps(tracker, progress, begun, next);
    if (LIKELY(depth && depth < progress->room)) {
        const struct run *run = progress->run;
        const struct stack_move move = stack_move_at(run, step_page(run->steps[0])->placements, index, false);
        go_to_step(progress, next);
        struct call_frame *frame = &stack->frames.items[depth];
        if (move.calls && LIKELY(next < run->count)) {
            *frame = (struct call_frame){move.end};
            stack->frames.count = depth + 1;
            begin_call(tracker, thread, frame, move.target);
            enter_call(tracker, vec_last(&thread->open), run->steps[next]);
            return next + 1;
        }
        if (LIKELY(move.returns && move.target == frame[-1].return_address)) {
            end_calls(tracker, thread, stack->frames.count = depth - 1, true);
            return next;
        }
    }
    follow_branch(tracker, progress, index);
    return next;
}

static bool gives_brief_calls(struct call_tracker *tracker, const struct run_progress *progress,
                              const struct brief_call *calls, size_t count)
{
    const struct thread_calls *thread = progress->thread;
    const struct open_call *outer = thread->open.count ? vec_last(&thread->open) : NULL;
    if (!outer || !outer->is_entered || outer->caller != outer->call.id ||
        !tracker->watcher.takes_brief(tracker->context, progress->run->item, &outer->call, calls, count))
        return false;
    tracker->last_id += count;
    return true;
}

/* Visits only the steps that move the stack or start a function. */
static void skim_moves(struct call_tracker *tracker, const struct run_progress *progress)
{
    uint8_t moves[RUN_MOST_STEPS];
    size_t begun = 0;
    for (size_t i = 0, count = run_find_branches(progress->run, true, moves); i < count; i++)
        begun = follow_move(tracker, progress, begun, moves[i]);
    pass_steps(tracker, progress, begun, progress->run->count);
}

/* The same, but for those in the brief calls that the watcher takes. */
static void skim_loose_moves(struct call_tracker *tracker, const struct run_progress *progress)
{
    struct paired_run paired;
    brief_calls_find(progress->run, progress->sums, &tracker->entries, &paired);
    const uint8_t *move = paired.moves;
    size_t begun = 0;
    for (const struct loose_stop *stop = paired.stops + 1; stop < paired.stops + paired.stop_count; stop++) {
        const uint8_t *loose = &paired.moves[stop->move];
        if (move < loose) {
            pass_steps(tracker, progress, begun, *move + 1U);
            begun = *move + 1U;
            const size_t first = (size_t)stop[-1].brief + 1;
            if (gives_brief_calls(tracker, progress, &paired.briefs[first], stop->brief - first)) {
                move = loose;
                begun = loose[-1] + 1U;
            }
        }
        for (; move < loose + !stop->is_jump; move++)
            begun = follow_move(tracker, progress, begun, *move);
    }
    pass_steps(tracker, progress, begun, progress->run->count);
}

static void visit_steps(struct call_tracker *tracker, const struct run_progress *progress)
{
    const struct run *run = progress->run;
    struct thread_calls *thread = progress->thread;
    const step_t moves = run->item->flags ? STEP_TAKEN : STEP_TAKEN | STEP_MOVES_STACK;
    for (size_t i = 0; i < run->count; i++) {
        go_to_step(progress, i);
        begin_step(tracker, thread, progress->stack, run->steps[i]);
        if (tracker->watcher.step && thread->open.count)
            tracker->watcher.step(tracker->context, &vec_last(&thread->open)->call, run, i);
        if ((run->steps[i] & (moves | STEP_QUIET)) == moves)
            follow_branch(tracker, progress, i);
    }
}

static void follow_run(struct call_tracker *tracker, const struct run *run)
{
    struct run_progress progress;
    entries_sum_run(&tracker->entries, progress.run = run, progress.sums);
    progress.stack = thread_stacks_enter(&tracker->stacks, run);
    progress.thread = enter_thread(tracker, progress.stack, run->item);
    progress.before = progress.thread->instructions;
    follow_stack(tracker, progress.thread, progress.stack, 0, true);
    progress.room = call_stack_is_shallow(progress.stack) ? progress.stack->frames.capacity : 0;
    if (tracker->watcher.step || run->item->flags)
        visit_steps(tracker, &progress);
    else if (tracker->watcher.takes_brief && progress.room)
        skim_loose_moves(tracker, &progress);
    else
        skim_moves(tracker, &progress);
    go_to_step(&progress, run->count);
}

void call_tracker_item(struct call_tracker *tracker, const struct flow_batch *batch,
                       const struct flow_item *item)
{
    if (item->kind == FLOW_RUN) {
        struct flow_item slice;
        for (struct run run = {0}; run_next_slice(&run, batch, item, &slice);)
            follow_run(tracker, &run);
        return;
    }
    thread_stacks_event(&tracker->stacks, item);
    struct call_stack *stack =
        thread_stacks_get(&tracker->stacks, item->task ? item->task->tid : -1, item->cpu);
    if (item->kind == FLOW_GAP && item->event->contained && stack->note)
        ((struct thread_calls *)stack->note)->gaps++;
    if (item->kind == FLOW_BRANCH || item->kind == FLOW_UNSEEN_TRAP)
        follow_stack(tracker, enter_thread(tracker, stack, item), stack, item->event->to, true);
    else if (stack->note)
        follow_stack(tracker, stack->note, stack, 0, false);
}

void call_tracker_record(struct call_tracker *tracker, const struct record *record)
{
    thread_stacks_record(&tracker->stacks, record);
}

uint64_t call_tracker_count(const struct call_tracker *tracker)
{
    return tracker->last_id;
}

void call_tracker_transfer(struct call_tracker *tracker, struct transfer *transfer)
{
    thread_stacks_transfer(&tracker->stacks, transfer);
    transfer_value(transfer, tracker->last_id);
    for (size_t i = 0, count = transfer_count(transfer, tracker->threads.count); i < count; i++) {
        struct thread_calls *thread = transfer->out ? tracker->threads.items[i] : add_thread(tracker, 0);
        transfer_value(transfer, thread->tid);
        transfer_value(transfer, thread->cpu);
        transfer_value(transfer, thread->restarts);
        thread_stacks_get(&tracker->stacks, thread->tid, thread->cpu)->note = thread;
        transfer_length(transfer, &thread->open);
        vec_for_each (open, &thread->open) {
            transfer_value(transfer, open->call.id);
            transfer_value(transfer, open->call.address);
            transfer_value(transfer, open->call.depth);
            transfer_value(transfer, open->caller);
            transfer_value(transfer, open->is_entered);
        }
    }
}

struct error *no_call_error(const char *recording, const char *function, struct name_filter *names)
{
    char *guess = name_filter_suggest(names);
    struct error *error = error_advise(
        error_new(ERROR_USAGE, "%s: the trace has no call of '%s'", recording, function), "%s",
        guess ? guess : "'retread calls' lists the functions that were called; an inlined one has no calls");
    free(guess);
    return error;
}

static void end_as_told(struct call_tracker *tracker, struct open_call *open, const struct call_end *ends,
                        size_t count)
{
    struct traced_call *call = &open->call;
    size_t found = partition_point(i, count, ends[i].id < call->id);
    if (!open->is_own || found == count || ends[found].id != call->id)
        return;
    call->end = ends[found].end;
    call->instructions = ends[found].instructions;
    call->address = ends[found].address;
    call->complete = ends[found].complete;
    tracker->take(tracker->context, call);
    open->is_own = false;
}

void call_tracker_finish(struct call_tracker *tracker, const struct call_end *ends, size_t count)
{
    vec_for_each (thread, &tracker->threads) {
        for (size_t depth = (*thread)->open.count; depth-- > 0;)
            end_as_told(tracker, &(*thread)->open.items[depth], ends, count);
        end_calls(tracker, *thread, 0, false);
    }
}
