#include "decode/coresight/builder.h"

#include "decode/coresight/gaps.h"
#include "decode/coresight/locator.h"
#include "decode/coresight/waypoints.h"

#define AFTER_ALL_RECORDS (UINT64_C(1) << 63)

enum {
    LONGEST_RUN = RUN_MOST_STEPS, /* one thread renders all of a run, and its text waits in memory */
    TRACE_BEGIN = BRANCH_FLAG_BRANCH | BRANCH_FLAG_TRACE_BEGIN,
    TRACE_END = BRANCH_FLAG_BRANCH | BRANCH_FLAG_TRACE_END,
    SYSTEM_CALL = BRANCH_FLAG_BRANCH | BRANCH_FLAG_CALL | BRANCH_FLAG_SYSCALL,
    SYSTEM_RETURN = BRANCH_FLAG_BRANCH | BRANCH_FLAG_RETURN | BRANCH_FLAG_SYSCALL,
    EXCEPTION_RETURN = BRANCH_FLAG_BRANCH | BRANCH_FLAG_RETURN | BRANCH_FLAG_INTERRUPT,
};

bool builder_is_like_perf(const struct decoding *decoding)
{
    const struct itrace *itrace = &decoding->itrace;
    /* perf cannot select calls or returns here, so it has no habit in those. */
    return decoding->perf_habits && (itrace->branches || itrace->last_branches) && !itrace->calls &&
           !itrace->returns;
}

void builder_init(struct builder *builder, struct cs_trace *trace)
{
    const struct itrace *itrace = &trace->decoding->itrace;
    *builder = (struct builder){
        .trace = trace,
        .branch = {.flags = TRACE_BEGIN, .due = true},
        .like_perf = builder_is_like_perf(trace->decoding),
    };
    builder->shows_errors = itrace->errors && !itrace->instructions && !builder->like_perf;
    builder->branches_late =
        builder->like_perf && itrace->branches && itrace->instructions && !itrace->last_branches;
}

static struct flow_item item_at(const struct builder *builder, const struct element *element,
                                enum flow_kind kind, uint16_t flags)
{
    const struct cs_trace *trace = builder->trace;
    return (struct flow_item){
        .order = AFTER_ALL_RECORDS | (trace->decoding->stream_count > 1 ? element->time : 0),
        .time = trace->shows_trace_time ? element->time : trace->last_aux_time,
        .task = element->task,
        .cpu = element->cpu,
        .flags = flags,
        .kind = (uint8_t)kind,
    };
}

/* True if samples of the two elements show the same thread, CPU and time. */
static bool same_place(const struct builder *builder, const struct element *a, const struct element *b)
{
    return a->task == b->task && a->cpu == b->cpu &&
           (a->time == b->time || !builder->trace->shows_trace_time);
}

/* The step at ADDRESS in RANGE, cut to at most LIMIT instructions; or 0. */
static step_t find_step(struct builder *builder, const struct element *range, uint64_t address,
                        uint32_t limit)
{
    const struct cs_trace *trace = builder->trace;
    const struct mapping *mapping = machine_mapping(trace->setup->machine, range->task, address);
    const struct waypoint *waypoint =
        waypoint_find(builder->work.waypoints, mapping, address, range->isa, false);
    return waypoint ? step_prefix(trace->setup->blocks, waypoint->step, limit) : 0;
}

static NOINLINE void begin_run(struct builder *builder, size_t first)
{
    struct flow_item item = item_at(builder, &builder->range, FLOW_RUN, 0);
    item.run.first = (uint32_t)first;
    vec_push(&builder->work.batch->items, item);
}

/* Puts the steps from FIRST on in the last run if they continue it, or else in a new one. */
static ALWAYS_INLINE void extend_run(struct builder *builder, size_t first, uint64_t next_address)
{
    const struct element *range = &builder->range;
    struct flow_batch *batch = builder->work.batch;
    const struct flow_item *last = batch->items.count ? vec_last(&batch->items) : NULL;
    if (UNLIKELY(!last || last->kind != FLOW_RUN || last->run.next_address != range->start ||
                 last->task != range->task || last->cpu != range->cpu || builder->run_time != range->time ||
                 last->run.count >= LONGEST_RUN))
        begin_run(builder, first);
    struct flow_run *run = &vec_last(&batch->items)->run;
    run->count = (uint32_t)batch->steps.count - run->first;
    run->next_address = next_address;
    builder->run_time = range->time;
}

/* Adds the steps of the held range, and returns the last; 0 if there is none. */
static step_t add_steps(struct builder *builder)
{
    const struct element *range = &builder->range;
    step_t last = 0;
    uint64_t address = range->start;
    for (uint32_t left = range->count; left; left -= step_block(last)->count) {
        step_t step = range->step ? range->step : find_step(builder, range, address, left);
        if (UNLIKELY(!step))
            break;
        vec_push(&builder->work.batch->steps, step);
        address += step_block(step)->size;
        last = step;
    }
    return last;
}

static void add_late_branch(struct builder *builder)
{
    if (builder->has_late)
        flow_add_event(builder->work.batch, builder->late_item, &builder->late_event);
    builder->has_late = false;
}

/* Moves the held range into the flow. It went on at TO, which is 0 if that is not known, as NEXT. */
static void close_range(struct builder *builder, const struct element *next, uint64_t to, bool stops)
{
    const struct element *range = &builder->range;
    struct open_branch *branch = &builder->branch;
    size_t first = builder->work.batch->steps.count;
    step_t step = builder->released ? builder->released : add_steps(builder);
    const struct block *block = step_block_if_any(step);
    bool has_steps = !builder->released;
    builder->has_range = false;
    builder->released = 0;
    if (UNLIKELY(!block)) {
        branch->due = false;
        return;
    }
    uint16_t own_flags = (uint16_t)block_branch_flags(block);
    bool taken = range->taken || (builder->redirected && branch->flags == SYSTEM_CALL);
    if (!builder->like_perf && !builder->redirected)
        branch->flags = !taken ? 0 : own_flags ? own_flags : range->flags;
    branch->from = step_last_address(step);
    branch->block = block;

    bool plain = has_steps && taken && to && !stops && branch->flags == own_flags &&
                 !builder->branches_late && (!builder->like_perf || same_place(builder, range, next));
    if (has_steps) {
        *vec_last(&builder->work.batch->steps) |= plain ? STEP_TAKEN : taken ? STEP_TAKEN | STEP_QUIET : 0;
        extend_run(builder, first, taken || to == range->end ? to : 0);
    }
    branch->due &= !plain;
    /* Where the trace stops, perf empties its branch stack into one more sample. */
    const struct decoding *decoding = builder->trace->decoding;
    if (stops && decoding->periodic.period && decoding->itrace.last_branches)
        flow_add_event(builder->work.batch, item_at(builder, range, FLOW_INSTRUCTION, 0),
                       &(struct flow_event){.from = branch->from, .block = block});
}

bool builder_is_open(const struct builder *builder)
{
    return builder->has_range || builder->branch.flags != TRACE_BEGIN;
}

/* Ends whatever is open: the flow goes on at TO as NEXT, or with STOPS leaves what can be shown. */
static NOINLINE void leave(struct builder *builder, const struct element *next, uint64_t to, bool stops)
{
    struct open_branch *branch = &builder->branch;
    bool was_running = builder_is_open(builder);
    if (builder->has_range)
        close_range(builder, next, to, stops);
    add_late_branch(builder);
    if (stops ? was_running : branch->due) {
        struct flow_item item = item_at(builder, next, FLOW_BRANCH, branch->flags | (stops ? TRACE_END : 0));
        struct flow_event event = {.from = branch->from, .to = to, .block = branch->block};
        if (stops)
            item.task = builder->range.task;
        if (builder->branches_late && !stops) {
            builder->late_item = item;
            builder->late_event = event;
            builder->has_late = true;
        } else {
            flow_add_event(builder->work.batch, item, &event);
        }
    }
    *branch = (struct open_branch){.flags = stops ? TRACE_BEGIN : 0, .due = stops};
    builder->redirected = false;
}

/* True if the instruction of RANGE's set that ends at END is SVC. */
static bool follows_system_call(const struct builder *builder, const struct element *range, uint64_t end)
{
    uint8_t code[4];
    size_t size = isa_alignment(range->isa);
    const struct mapping *mapping = machine_mapping(builder->trace->setup->machine, range->task, end - size);
    struct insn insn;
    return mapping && mapping_read(mapping, end - size, code, size) == size &&
           insn_decode(range->isa, (struct bytes){code, size}, end - size, &insn) &&
           insn.kind == INSN_SYSCALL;
}

/* ETMv3 ends a range at each instruction that fails its condition, and all end one at a barrier. */
static bool can_join(const struct builder *builder, const struct element *next)
{
    const struct element *range = &builder->range;
    return builder->has_range && !builder->released && !range->flags && !builder->branch.due &&
           !builder->branches_late && range->end == next->start && range->isa == next->isa &&
           range->count + (uint64_t)next->count <= UINT16_MAX && same_place(builder, range, next);
}

/* The common case of leave(): the held range is one block, whose branch needs no event. */
static ALWAYS_INLINE bool leave_plainly(struct builder *builder, const struct element *next)
{
    const struct element *range = &builder->range;
    if (!builder->has_range || !range->step || !range->flags || builder->redirected || builder->released ||
        builder->branches_late)
        return false;
    if (builder->like_perf && range->taken &&
        (range->flags != block_branch_flags(step_block(range->step)) || !same_place(builder, range, next)))
        return false;
    size_t first = builder->work.batch->steps.count;
    vec_push(&builder->work.batch->steps, range->step | (range->taken ? STEP_TAKEN : 0));
    extend_run(builder, first, range->taken || next->start == range->end ? next->start : 0);
    return true;
}

static ALWAYS_INLINE void add_range(struct builder *builder, const struct element *next)
{
    struct element *range = &builder->range;
    if (LIKELY(leave_plainly(builder, next))) {
        *range = *next;
    } else if (can_join(builder, next)) {
        range->step = 0;
        range->end = next->end;
        range->count += next->count;
        range->flags = next->flags;
        range->taken = next->taken;
    } else {
        if (builder->branch.flags == EXCEPTION_RETURN && follows_system_call(builder, next, next->start))
            builder->branch.flags = SYSTEM_RETURN;
        leave(builder, next, next->start, false);
        *range = *next;
    }
    builder->has_range = true;
    builder->in_gap = false;
    builder->branch = (struct open_branch){.flags = range->flags, .due = range->taken};
}

static void redirect(struct builder *builder, uint16_t flags)
{
    builder->branch.flags = flags;
    builder->branch.due = builder->redirected = true;
}

static NOINLINE void add_exception(struct builder *builder, const struct element *exception)
{
    if (!builder->has_range)
        return;
    const struct element *range = &builder->range;
    bool is_system_call = exception->is_call && follows_system_call(builder, range, range->end);
    uint16_t flags = is_system_call ? SYSTEM_CALL : exception->flags;
    if (builder->like_perf) {
        flags = exception->unsorted ? 0 : flags;
    } else if (!is_system_call) {
        uint64_t resume = exception->start ? exception->start : range->taken ? 0 : range->end;
        leave(builder, exception, resume, false);
        builder->branch.from = resume;
    }
    redirect(builder, flags);
    if (builder->like_perf)
        return;
    builder->branch.time = exception->time;
    /* This ends a trace of user space, and the thread may go on elsewhere before this CPU says more. */
    if (builder->trace->decoding->source->traced_event->attr.exclude_kernel)
        leave(builder, exception, 0, true);
}

/* A trace is found to have stopped only when it starts again, which may be much later and on another CPU. */
static void add_stop(struct builder *builder, const struct element *stop)
{
    struct element last = builder->range;
    last.time = MAX(last.time, builder->branch.time);
    leave(builder, builder->like_perf ? stop : &last, 0, true);
}

static NOINLINE void add_gap(struct builder *builder, const struct element *gap)
{
    bool lacks_code = gap->cause <= CS_GAP_NO_PATH;
    if (builder->in_gap && (lacks_code || gap->cause == builder->gap_cause))
        return;
    builder->in_gap = true;
    builder->gap_cause = gap->cause;
    if (!builder->like_perf)
        leave(builder, gap, builder->branch.due && builder->has_range ? gap->start : 0, true);
    struct flow_event event = gap_event(gap, builder->trace->config.snapshot);
    event.quiet = !builder->shows_errors;
    event.contained = gap->cause < CS_GAP_NO_PATH;
    flow_add_event(builder->work.batch, item_at(builder, gap, FLOW_GAP, 0), &event);
}

void builder_add(struct builder *builder, const struct element *element)
{
    if (LIKELY(element->kind == ELEMENT_RANGE))
        add_range(builder, element);
    else if (element->kind == ELEMENT_EXCEPTION)
        add_exception(builder, element);
    else if (element->kind == ELEMENT_EXCEPTION_RETURN && builder->has_range)
        redirect(builder, EXCEPTION_RETURN);
    else if (element->kind == ELEMENT_STOP)
        add_stop(builder, element);
    else if (element->kind == ELEMENT_GAP)
        add_gap(builder, element);
}

void builder_release(struct builder *builder)
{
    const struct element *range = &builder->range;
    size_t first = builder->work.batch->steps.count;
    if (!builder->has_range || builder->released || !(builder->released = add_steps(builder)))
        return;
    *vec_last(&builder->work.batch->steps) |= range->taken ? STEP_TAKEN | STEP_QUIET : 0;
    extend_run(builder, first, range->taken ? 0 : range->end);
}

void builder_finish(struct builder *builder)
{
    if (!builder->like_perf) {
        leave(builder, &builder->range, 0, true);
        return;
    }
    /* perf makes no sample of the last branch. */
    if (builder->has_range)
        close_range(builder, &builder->range, 0, true);
    add_late_branch(builder);
}

void builder_describe(const struct builder *builder, struct text *out)
{
    const struct open_branch *branch = &builder->branch;
    element_describe(&builder->range, out);
    DESCRIBE(out, builder->has_range, builder->released, builder->redirected, branch->from,
             (uintptr_t)branch->block, branch->time, branch->flags, branch->due, builder->has_late,
             builder->in_gap, builder->in_gap ? builder->gap_cause : 0);
    const struct flow_item *item = &builder->late_item;
    const struct flow_event *event = &builder->late_event;
    if (builder->has_late)
        DESCRIBE(out, item->order, item->time, (uintptr_t)item->task, (uint32_t)item->cpu, item->flags,
                 event->from, event->to, (uintptr_t)event->block);
}
