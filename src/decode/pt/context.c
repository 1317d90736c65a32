/* Which time, thread and address space the flow is shown with. */
#include "decode/pt/decoder.h"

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
    const struct pt_context *context = &decoder->state.context;
    const struct machine *machine = decoder->trace->setup->machine;
    if (moment->to && context->started) {
        bool from_outside = moment->step ? step_block(moment->step)->segment->kernel
                                         : !moment->from || machine_is_kernel_address(machine, moment->from);
        if (from_outside && !machine_is_kernel_address(machine, moment->to))
            return pt_estimated_ticks(decoder);
        if (context->phase == PT_PHASE_UNKNOWN && context->announced_tid == -1 &&
            reaches_switch(decoder,
                           moment->flags | (moment->step ? block_branch_flags(step_block(moment->step)) : 0),
                           moment->to))
            return pt_estimated_ticks(decoder);
    }
    return MAX(context->ticks, decoder->state.reached_time);
}

static void apply_switch(struct pt_context *context, const struct pt_switch *change)
{
    bool tracing = context->phase >= PT_PHASE_UNKNOWN && context->phase <= PT_PHASE_GUESSED;
    if (change->early && tracing) {
        context->announced_tid = change->tid;
        context->phase = PT_PHASE_ANNOUNCED;
        return;
    }
    if (!change->early && context->phase == PT_PHASE_ANNOUNCED)
        context->phase = PT_PHASE_RUNNING;
    context->announced_tid = -1;
    context->pid = change->pid;
    context->tid = change->tid;
}

static const struct pt_switch *next_switch(const struct pt_decoder *decoder)
{
    size_t next = decoder->state.context.next_switch;
    return decoder->cpu && next < decoder->cpu->switches.count ? &decoder->cpu->switches.items[next] : NULL;
}

void pt_context_refresh(struct pt_decoder *decoder)
{
    const struct pt_trace *trace = decoder->trace;
    struct pt_context *context = &decoder->state.context;
    const struct pt_switch *change;
    for (; (change = next_switch(decoder)) && change->order <= context->order; context->next_switch++)
        if (trace->config.timed || !trace->config.sampled)
            apply_switch(context, change);
    context->task_until = change ? change->order : UINT64_MAX;

    uint64_t ordinal =
        timeline_value(&trace->source->machine_changes, context->order, 0, &context->task_until);
    const struct task *old = context->task;
    uint64_t time = trace->config.timed ? tsc_to_time(&trace->config.scale, context->order) : UINT64_MAX,
             next_load = UINT64_MAX;
    context->task = machine_task_at(trace->setup->machine, context->tid == -1 ? -1 : context->pid,
                                    context->tid, ordinal, time, &next_load);
    if (trace->config.timed && next_load != UINT64_MAX)
        context->task_until = MIN(context->task_until, tsc_from_time(&trace->config.scale, next_load));
    decoder->run_open &= context->task == old;
    if (!old || old->user != context->task->user || old->kernel != context->task->kernel) {
        pt_jump(decoder, decoder->state.ip);
        decoder->stale_calls = decoder->calls.count;
    }
}

static void follow_ranges(struct pt_decoder *decoder)
{
    const struct decoding *decoding = decoder->trace->decoding;
    struct pt_context *context = &decoder->state.context;
    while (context->range < decoding->range_count && context->time > decoding->ranges[context->range].end) {
        context->range++;
        context->visible = context->sought = false;
    }
    if (!decoding->range_count ||
        (context->range < decoding->range_count && context->time >= decoding->ranges[context->range].start))
        context->visible = context->sought = true;
}

uint64_t pt_context_last_calm_time(const struct pt_decoder *decoder)
{
    const struct decoding *decoding = decoder->trace->decoding;
    const struct pt_context *context = &decoder->state.context;
    if (context->range >= decoding->range_count)
        return UINT64_MAX;
    const struct time_range *range = &decoding->ranges[context->range];
    return context->visible ? range->end : range->start - (range->start > 0);
}

void pt_context_advance(struct pt_decoder *decoder, uint64_t ticks)
{
    struct pt_context *context = &decoder->state.context;
    if (!ticks || (ticks == context->ticks && ticks <= context->order))
        return;
    context->started = true;
    context->ticks = ticks;
    context->time = tsc_to_time(&decoder->trace->config.scale, ticks);
    context->order = MAX(context->order, ticks);
    decoder->run_open = false;
    if (context->order >= context->task_until)
        pt_context_refresh(decoder);
    follow_ranges(decoder);
}

void pt_context_settle_switch(struct pt_decoder *decoder, enum pt_switch_phase phase)
{
    struct pt_context *context = &decoder->state.context;
    context->phase = (uint8_t)phase;
    if (context->announced_tid == -1)
        return;
    context->pid = -1;
    context->tid = context->announced_tid;
    context->announced_tid = -1;
    pt_context_refresh(decoder);
}

/* The trace has reached the switch before the time of its record: take the record now, and its time. */
static void take_switch_early(struct pt_decoder *decoder)
{
    struct pt_context *context = &decoder->state.context;
    const struct pt_switch *change = next_switch(decoder);
    if (!change)
        return;
    context->next_switch++;
    context->pid = change->pid;
    context->tid = change->tid;
    pt_context_advance(decoder, change->order);
    pt_context_refresh(decoder);
}

void pt_context_branch(struct pt_decoder *decoder, uint32_t flags, uint64_t target)
{
    struct pt_context *context = &decoder->state.context;
    if (reaches_switch(decoder, flags, target)) {
        if (context->phase == PT_PHASE_GUESSED)
            context->phase = PT_PHASE_RUNNING;
        if (context->phase == PT_PHASE_RUNNING)
            take_switch_early(decoder);
        else
            pt_context_settle_switch(decoder, PT_PHASE_RUNNING);
    } else if (!target) {
        context->phase = PT_PHASE_NOT_TRACING;
    } else if (context->phase == PT_PHASE_NOT_TRACING) {
        context->phase = PT_PHASE_UNKNOWN;
    } else if ((context->phase == PT_PHASE_UNKNOWN || context->phase == PT_PHASE_GUESSED) &&
               (flags & BRANCH_FLAG_CALL) && target == decoder->trace->plan.switch_record_address) {
        context->phase = PT_PHASE_RUNNING;
    }
}
