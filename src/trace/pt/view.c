/* Which time, thread and address space the flow is shown with. */
#include "trace/pt/decoder.h"

enum {
    /* perf's guess at the cycles an instruction takes. */
    CYCLES_PER_INSTRUCTION = 2,
    NOT_A_PLAIN_BRANCH =
        BRANCH_FLAG_CONDITIONAL | BRANCH_FLAG_ASYNC | BRANCH_FLAG_INTERRUPT | BRANCH_FLAG_TX_ABORT,
};

static uint64_t estimate(const struct pt_decoder *decoder, uint64_t time, uint64_t mark)
{
    const struct pt_state *state = &decoder->state;
    uint64_t ticks = (state->instructions - mark) * CYCLES_PER_INSTRUCTION;
    uint32_t ratio = pt_clock_ratio(&state->clock), base_ratio = decoder->trace->config.base_ratio;
    return time + (ratio && base_ratio ? ticks * base_ratio / ratio : ticks);
}

uint64_t pt_estimated_ticks(const struct pt_decoder *decoder)
{
    return estimate(decoder, decoder->state.reached_time, decoder->state.reached_mark);
}

static bool reaches_switch(const struct pt_decoder *decoder, uint32_t flags, uint64_t target)
{
    return target == decoder->trace->plan.switch_address && !(flags & NOT_A_PLAIN_BRANCH);
}

/*
 * A time stamp can be long past when the kernel returns to a program, and earlier than the records that the
 * kernel has just written about it. There an estimate is better.
 */
uint64_t pt_moment_ticks(const struct pt_decoder *decoder, const struct pt_moment *moment)
{
    const struct pt_view *view = &decoder->state.view;
    const struct machine *machine = decoder->trace->setup->machine;
    if (moment->to && view->started) {
        bool from_outside = moment->block ? moment->block->mapping->kernel
                                          : !moment->from || machine_is_kernel_address(machine, moment->from);
        if (from_outside && !machine_is_kernel_address(machine, moment->to))
            return pt_estimated_ticks(decoder);
        if (view->phase == PT_PHASE_UNKNOWN && view->announced_tid == -1 &&
            reaches_switch(decoder, moment->flags | (moment->block ? block_branch_flags(moment->block) : 0),
                           moment->to))
            return pt_estimated_ticks(decoder);
    }
    return MAX(view->ticks, decoder->state.reached_time);
}

static void apply_switch(struct pt_view *view, const struct pt_switch *change)
{
    bool tracing = view->phase == PT_PHASE_UNKNOWN || view->phase == PT_PHASE_RUNNING;
    if (change->early && tracing) {
        view->announced_tid = change->tid;
        view->phase = PT_PHASE_ANNOUNCED;
        return;
    }
    if (!change->early && view->phase == PT_PHASE_ANNOUNCED)
        view->phase = PT_PHASE_RUNNING;
    view->announced_tid = -1;
    view->pid = change->pid;
    view->tid = change->tid;
}

static const struct pt_switch *next_switch(const struct pt_decoder *decoder)
{
    size_t next = decoder->state.view.next_switch;
    return decoder->cpu && next < decoder->cpu->switches.count ? &decoder->cpu->switches.items[next] : NULL;
}

void pt_view_refresh(struct pt_decoder *decoder)
{
    const struct pt_trace *trace = decoder->trace;
    struct pt_view *view = &decoder->state.view;
    const struct pt_switch *change;
    for (; (change = next_switch(decoder)) && change->order <= view->order; view->next_switch++)
        if (trace->config.timed || !trace->config.sampled)
            apply_switch(view, change);
    view->task_until = change ? change->order : UINT64_MAX;

    uint64_t ordinal = timeline_value(&trace->machine_changes, view->order, 0, &view->task_until);
    const struct task *old = view->task;
    uint64_t time = trace->config.timed ? tsc_to_time(&trace->config.scale, view->order) : UINT64_MAX,
             next_load = UINT64_MAX;
    view->task = machine_task_at(trace->setup->machine, view->tid == -1 ? -1 : view->pid, view->tid, ordinal,
                                 time, &next_load);
    if (trace->config.timed && next_load != UINT64_MAX)
        view->task_until = MIN(view->task_until, tsc_from_time(&trace->config.scale, next_load));
    decoder->run_open &= view->task == old;
    if (!old || old->user != view->task->user || old->kernel != view->task->kernel) {
        pt_jump(decoder, decoder->state.ip);
        decoder->stale_calls = decoder->calls.count;
    }
}

static void follow_ranges(struct pt_decoder *decoder)
{
    const struct trace_setup *setup = decoder->trace->setup;
    struct pt_view *view = &decoder->state.view;
    while (view->range < setup->range_count && view->time > setup->ranges[view->range].end) {
        view->range++;
        view->visible = view->sought = false;
    }
    if (!setup->range_count ||
        (view->range < setup->range_count && view->time >= setup->ranges[view->range].start))
        view->visible = view->sought = true;
}

void pt_view_advance(struct pt_decoder *decoder, uint64_t ticks)
{
    struct pt_view *view = &decoder->state.view;
    if (!ticks || (ticks == view->ticks && ticks <= view->order))
        return;
    view->started = true;
    view->ticks = ticks;
    view->time = tsc_to_time(&decoder->trace->config.scale, ticks);
    view->order = MAX(view->order, ticks);
    decoder->run_open = false;
    if (view->order >= view->task_until)
        pt_view_refresh(decoder);
    follow_ranges(decoder);
}

void pt_view_settle_switch(struct pt_decoder *decoder, enum pt_switch_phase phase)
{
    struct pt_view *view = &decoder->state.view;
    view->phase = (uint8_t)phase;
    if (view->announced_tid == -1)
        return;
    view->pid = -1;
    view->tid = view->announced_tid;
    view->announced_tid = -1;
    pt_view_refresh(decoder);
}

/* The trace has reached the switch before the time of its record: take the record now, and its time. */
static void take_switch_early(struct pt_decoder *decoder)
{
    struct pt_view *view = &decoder->state.view;
    const struct pt_switch *change = next_switch(decoder);
    if (!change)
        return;
    view->next_switch++;
    view->pid = change->pid;
    view->tid = change->tid;
    pt_view_advance(decoder, change->order);
    pt_view_refresh(decoder);
}

void pt_view_branch(struct pt_decoder *decoder, uint32_t flags, uint64_t target)
{
    struct pt_view *view = &decoder->state.view;
    if (reaches_switch(decoder, flags, target)) {
        if (view->phase == PT_PHASE_RUNNING)
            take_switch_early(decoder);
        else
            pt_view_settle_switch(decoder, PT_PHASE_RUNNING);
    } else if (!target) {
        view->phase = PT_PHASE_NOT_TRACING;
    } else if (view->phase == PT_PHASE_NOT_TRACING) {
        view->phase = PT_PHASE_UNKNOWN;
    } else if (view->phase == PT_PHASE_UNKNOWN && (flags & BRANCH_FLAG_CALL) &&
               target == decoder->trace->plan.switch_record_address) {
        view->phase = PT_PHASE_RUNNING;
    }
}
