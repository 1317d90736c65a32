#include "session/calls.h"

#include "base/search.h"
#include "flow/stack_transfer.h"

enum {
    FIRST_ENTRY = 64, /* above any count of a block */
};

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
    VEC(uint8_t) facts; /* by block: its count of instructions, and its entry_knowledge times FIRST_ENTRY */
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
    vec_free(&tracker->facts);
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

/* The compiler's part for rare cases has a symbol of its own, but is no other function. */
enum entry_knowledge entry_of(const struct symbol *function)
{
    return !function || strstr(function->raw_name, ".cold") ? ENTRY_OF_NOTHING
           : symbol_is_stub(function) || strstr(function->raw_name, "_dl_runtime_resolve")
               ? ENTRY_OF_STUB
               : ENTRY_OF_FUNCTION;
}

static NOINLINE unsigned learn_block(struct call_tracker *tracker, step_t step)
{
    uint64_t offset;
    const struct symbol *function = mapping_function(step_mapping(step), step_address(step), &offset);
    vec_reach(&tracker->facts, step_block_id(step));
    return tracker->facts.items[step_block_id(step)] =
               (uint8_t)(entry_of(function && !offset ? function : NULL) * FIRST_ENTRY +
                         step_block(step)->count);
}

static ALWAYS_INLINE unsigned facts_of(struct call_tracker *tracker, step_t step)
{
    uint32_t id = step_block_id(step);
    return LIKELY(id < tracker->facts.count && tracker->facts.items[id]) ? tracker->facts.items[id]
                                                                         : learn_block(tracker, step);
}

static ALWAYS_INLINE enum entry_knowledge entry_at(struct call_tracker *tracker, step_t step)
{
    return facts_of(tracker, step) / FIRST_ENTRY;
}

/* The calls that give way end, and a new one for the function at ADDRESS becomes THREAD's innermost. */
static void nest_jump(struct call_tracker *tracker, struct thread_calls *thread, struct call_frame *frame,
                      uint64_t address)
{
    struct open_call *open = vec_last(&thread->open);
    vec_push(&thread->jumpers, *open);
    size_t count = thread->jumpers.count,
           kept = count - (open->call.step && entry_at(tracker, open->call.step) == ENTRY_OF_STUB);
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

static ALWAYS_INLINE void enter_step(struct call_tracker *tracker, struct thread_calls *thread,
                                     struct call_stack *stack, step_t step)
{
    struct open_call *open = vec_last(&thread->open);
    if (open->call.address && (open->is_entered || open->call.address != step_address(step))) {
        if (entry_at(tracker, step) == ENTRY_OF_NOTHING || open->call.address == step_address(step) ||
            open->caller != open->call.id)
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
    open->call.step = step;
    open->is_entered = true;
    if (tracker->watcher.enter && open->is_own)
        tracker->watcher.enter(tracker->context, &open->call);
}

/* Takes in a branch that may move the stack. Most are plain calls, and returns to the innermost caller. */
static ALWAYS_INLINE void follow_branch(struct call_tracker *tracker, struct thread_calls *thread,
                                        struct call_stack *stack, const struct run *run, size_t index)
{
    size_t depth = stack->frames.count;
    if (!run->item->flags && depth && call_stack_is_shallow(stack) && depth < stack->frames.capacity) {
        struct stack_move move = stack_move_at(run, step_page(run->steps[0])->placements, index, false);
        struct call_frame *frames = stack->frames.items;
        if (move.calls) {
            frames[stack->frames.count++] = (struct call_frame){move.end};
            begin_call(tracker, thread, &frames[depth], move.target);
            return;
        }
        if (move.returns && move.target == frames[depth - 1].return_address) {
            end_calls(tracker, thread, --stack->frames.count, true);
            return;
        }
    }
    thread_stacks_step(&tracker->stacks, stack, run, index);
    follow_stack(tracker, thread, stack, run_target(run, index), true);
}

/* Takes in the start of STEP. False if the innermost call has still not been entered. */
static ALWAYS_INLINE bool begin_step(struct call_tracker *tracker, struct thread_calls *thread,
                                     struct call_stack *stack, step_t step)
{
    if (!thread->open.count ||
        (vec_last(&thread->open)->is_entered && entry_at(tracker, step) == ENTRY_OF_NOTHING))
        return true;
    enter_step(tracker, thread, stack, step);
    return vec_last(&thread->open)->is_entered;
}

/*
 * Visits only the steps that move the stack or lead to a function, as finding them first costs no
 * mispredictions. Returns how many steps it has taken in.
 */
static size_t skim_run(struct call_tracker *tracker, struct thread_calls *thread, struct call_stack *stack,
                       const struct run *run)
{
    const step_t moves = STEP_TAKEN | STEP_MOVES_STACK, *steps = run->steps;
    struct {
        uint16_t done, instructions;
    } stops[RUN_MOST_STEPS + 1];
    size_t count = 0, offset = 0;
    for (size_t i = 0, end = run->count, follows_move = true; i < end; i++) {
        const unsigned facts = facts_of(tracker, steps[i]);
        stops[count].done = (uint16_t)i;
        stops[count].instructions = (uint16_t)offset;
        count += follows_move | (facts >= FIRST_ENTRY);
        offset += facts % FIRST_ENTRY;
        follows_move = (steps[i] & (moves | STEP_QUIET)) == moves;
    }
    stops[count].done = (uint16_t)run->count;
    stops[count].instructions = (uint16_t)offset;
    const uint64_t before = thread->instructions;
    for (size_t i = 0;; i++) {
        const size_t done = stops[i].done;
        thread->instructions = before + stops[i].instructions;
        if (done && (steps[done - 1] & (moves | STEP_QUIET)) == moves)
            follow_branch(tracker, thread, stack, run, done - 1);
        if (i == count || !begin_step(tracker, thread, stack, steps[done]))
            return done;
    }
}

static void follow_run(struct call_tracker *tracker, const struct run *run)
{
    struct call_stack *stack = thread_stacks_enter(&tracker->stacks, run);
    struct thread_calls *thread = enter_thread(tracker, stack, run->item);
    follow_stack(tracker, thread, stack, 0, true);
    const step_t moves = run->item->flags ? STEP_TAKEN : STEP_TAKEN | STEP_MOVES_STACK;
    size_t i = tracker->watcher.step || run->item->flags ? 0 : skim_run(tracker, thread, stack, run);
    for (; i < run->count; i++) {
        step_t step = run->steps[i];
        begin_step(tracker, thread, stack, step);
        if (tracker->watcher.step && thread->open.count)
            tracker->watcher.step(tracker->context, &vec_last(&thread->open)->call, run, i);
        thread->instructions += step_block(step)->count;
        if ((step & (moves | STEP_QUIET)) == moves)
            follow_branch(tracker, thread, stack, run, i);
    }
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
