/* Turns the moments of the flow into runs and events. */
#include "decode/pt/timing.h"

enum {
    /* Runs are units of work for rendering threads, so they must not grow without end. */
    LONGEST_RUN = 512,
    BEFORE_SAMPLES = PT_ON_SAMPLE - 1,
    /* Flags of one instruction, rather than of the state that it runs in. */
    SINGULAR_FLAGS = BRANCH_FLAG_TRACE_END | BRANCH_FLAG_INTR_TOGGLE,
};

/* Field by field, as a copy of a whole item that has just been put together would stall. */
static ALWAYS_INLINE void set_context(struct flow_item *item, const struct pt_decoder *decoder,
                                      enum flow_kind kind, uint32_t flags)
{
    const struct pt_context *context = &decoder->state.context;
    item->order = context->order;
    item->time = context->time;
    item->task = context->task;
    item->cpu = decoder->queue->cpu;
    item->epoch = decoder->state.epoch;
    item->flags = (uint16_t)flags;
    item->kind = (uint8_t)kind;
    item->pairs = 0;
    item->hidden = decoder->trace->plan.hides && !context->visible;
}

struct flow_item pt_item(const struct pt_decoder *decoder, enum flow_kind kind, uint32_t flags)
{
    struct flow_item item = {0};
    set_context(&item, decoder, kind, flags);
    return item;
}

/* The flag for interrupts being off, as they were before any change that FLAGS tells of. */
static uint32_t interrupt_flag(const struct pt_decoder *decoder, uint32_t flags)
{
    bool was_on = decoder->state.mode.interruptible != !!(flags & BRANCH_FLAG_INTR_TOGGLE);
    return decoder->trace->config.has_interrupt_flag && !was_on ? BRANCH_FLAG_INTR_DISABLE : 0;
}

static uint32_t run_flags(const struct pt_decoder *decoder, uint32_t flags)
{
    return flags | interrupt_flag(decoder, flags) | (decoder->state.in_transaction ? BRANCH_FLAG_IN_TX : 0U);
}

uint32_t pt_state_flags(const struct pt_decoder *decoder)
{
    return run_flags(decoder, 0);
}

static ALWAYS_INLINE void open_run(struct pt_decoder *decoder, uint32_t flags)
{
    struct flow_batch *batch = decoder->batch;
    vec_reserve(&batch->items, 1);
    struct flow_item *item = &batch->items.items[batch->items.count++];
    set_context(item, decoder, FLOW_RUN, run_flags(decoder, flags));
    item->run = (struct flow_run){.first = (uint32_t)batch->steps.count};
    decoder->run_open = true;
}

void pt_commit_steps(struct pt_decoder *decoder, size_t count, uint64_t next_address)
{
    if (!decoder->run_open)
        open_run(decoder, 0);
    struct flow_run *run = &vec_last(&decoder->batch->items)->run;
    decoder->batch->steps.count += count;
    run->count += (uint32_t)count;
    run->next_address = next_address;
    decoder->run_open = run->count < LONGEST_RUN;
}

/* Gives the batch's last item the instructions and cycles since the last of KIND. */
static void tell_ipc(struct pt_decoder *decoder, enum pt_ipc_kind kind, uint64_t instructions)
{
    pt_count(decoder, PT_TALLY_IPC, instructions, (uint8_t)kind);
    if ((kind == PT_IPC_OF_INSTRUCTIONS) == decoder->trace->plan.every_instruction)
        decoder->state.cycles.untold = false;
}

void pt_begin_run_with_ipc(struct pt_decoder *decoder, uint64_t instructions)
{
    if (!decoder->run_open || vec_last(&decoder->batch->items)->run.count)
        open_run(decoder, 0);
    tell_ipc(decoder, decoder->trace->plan.every_instruction ? PT_IPC_OF_INSTRUCTIONS : PT_IPC_OF_BRANCHES,
             instructions);
}

static void add_step(struct pt_decoder *decoder, const struct pt_moment *moment, bool has_ipc)
{
    if (!pt_wants_steps(decoder))
        return;
    bool taken = moment->happenings & PT_ON_BRANCH, singular = moment->flags & SINGULAR_FLAGS;
    step_t step = moment->step | (taken ? STEP_TAKEN : 0);
    if (singular)
        open_run(decoder, moment->flags);
    if (has_ipc && pt_step_tells_ipc(decoder, step, run_flags(decoder, moment->flags))) {
        unsigned after_sample = decoder->trace->plan.every_instruction ? step_block(step)->count - 1U : 0;
        pt_begin_run_with_ipc(decoder, decoder->state.instructions - after_sample);
    }
    vec_reserve(&decoder->batch->steps, 1);
    decoder->batch->steps.items[decoder->batch->steps.count] = step;
    pt_commit_steps(decoder, 1, taken ? moment->to : step_end(moment->step));
    decoder->run_open &= !singular;
}

static void add_event(struct pt_decoder *decoder, enum flow_kind kind, uint32_t flags,
                      const struct flow_event *event)
{
    flow_add_event(decoder->batch, pt_item(decoder, kind, flags), event);
    decoder->run_open = false;
}

static void add_samples(struct pt_decoder *decoder, const struct pt_moment *moment, uint32_t flags,
                        bool has_ipc)
{
    struct flow_event event = {
        .from = moment->from, .to = moment->to, .block = step_block_if_any(moment->step)};
    if (moment->happenings & BEFORE_SAMPLES)
        pt_add_synth(decoder, moment, flags, BEFORE_SAMPLES);
    if (moment->happenings & PT_ON_SAMPLE)
        pt_add_periodic_samples(decoder, event, flags, has_ipc);
    if (decoder->defers_samples && moment->step)
        pt_log_moment(decoder, flags);
    if (moment->step && !moment->partial)
        add_step(decoder, moment, has_ipc);
    if (moment->happenings & PT_ON_TRANSACTION)
        add_event(decoder, FLOW_TRANSACTION, flags, &event);
    if (moment->happenings & PT_ON_PTWRITE)
        pt_add_synth(decoder, moment, flags, PT_ON_PTWRITE);
    if ((moment->happenings & PT_ON_BRANCH) && !moment->step) {
        /* perf shows the start of the trace with the instruction that ended it before. */
        if (!moment->from && decoder->state.last_flags)
            event.block = decoder->ending;
        add_event(decoder, FLOW_BRANCH, flags, &event);
        if (has_ipc && branch_passes(decoder->trace->plan.branch_filter, flags))
            tell_ipc(decoder, PT_IPC_OF_BRANCHES, decoder->state.instructions);
    }
}

static void add_hidden_flow(struct pt_decoder *decoder, struct pt_moment moment, uint32_t flags)
{
    moment.happenings &= PT_ON_BRANCH;
    add_samples(decoder, &moment, flags, false);
}

static uint32_t moment_flags(const struct pt_decoder *decoder, const struct pt_moment *moment)
{
    if (moment->step)
        return run_flags(decoder, moment->flags) | block_branch_flags(step_block(moment->step));
    return moment->flags | interrupt_flag(decoder, moment->flags);
}

/* Even a moment that shows nothing decides which stream is first when two have the same time. */
static ALWAYS_INLINE void mark_order(struct pt_decoder *decoder, uint64_t before)
{
    if (before != decoder->state.context.order && decoder->trace->decoding->stream_count > 1)
        open_run(decoder, 0);
}

static ALWAYS_INLINE void settle_time(struct pt_decoder *decoder, uint64_t ticks)
{
    struct pt_context *context = &decoder->state.context;
    context->ticks = ticks;
    context->time = tsc_to_time(&decoder->trace->config.scale, ticks);
    context->order = MAX(context->order, ticks);
}

void pt_advance_calmly(struct pt_decoder *decoder)
{
    uint64_t order = decoder->state.context.order;
    settle_time(decoder, decoder->state.reached_time);
    decoder->run_open = false;
    if (decoder->trace->plan.coarse_times)
        open_run(decoder, 0);
    else
        mark_order(decoder, order);
}

void pt_retime(struct pt_decoder *decoder)
{
    settle_time(decoder, decoder->state.context.ticks);
    vec_last(&decoder->batch->items)->time = decoder->state.context.time;
    vec_last(&decoder->batch->items)->order = decoder->state.context.order;
}

void pt_emit(struct pt_decoder *decoder, struct pt_moment moment)
{
    struct pt_state *state = &decoder->state;
    if (!moment.ahead)
        pt_catch_up(decoder);
    if ((moment.happenings & PT_ON_PSB) && state->clock.last_tsc)
        state->reached_time = state->clock.last_tsc;
    bool has_ipc = pt_settle_cycles(decoder, moment.ahead);

    /* Both the time and the thread at the switch depend on the phase. */
    if (UNLIKELY(state->context.phase == PT_PHASE_GUESSED))
        decoder->guess_mattered |= moment.to == decoder->trace->plan.switch_address;
    uint64_t order = state->context.order;
    if (decoder->trace->config.timed)
        pt_context_advance(decoder, pt_moment_ticks(decoder, &moment));
    mark_order(decoder, order);
    if (state->reported_ratio != pt_clock_ratio(&state->clock) || !state->frequency_shown)
        moment.happenings |= PT_ON_CBR;
    state->frequency_shown = state->context.visible;
    state->reported_ratio = pt_clock_ratio(&state->clock);

    uint32_t flags = moment_flags(decoder, &moment);
    if (state->context.visible)
        add_samples(decoder, &moment, flags, has_ipc);
    else if (decoder->trace->plan.hides)
        add_hidden_flow(decoder, moment, flags);
    if (moment.happenings & PT_ON_EVENT)
        decoder->payloads.event_data_count = 0;
    if (moment.happenings & PT_ON_PEBS)
        memset(decoder->payloads.pebs_present, 0, sizeof(decoder->payloads.pebs_present));
    if ((moment.happenings & PT_ON_BRANCH) && state->context.phase != PT_PHASE_OFF) {
        order = state->context.order;
        pt_context_branch(decoder, flags, moment.to);
        mark_order(decoder, order);
    }
}

/* True if the last instruction of MOMENT's block is shown with another time or state than those before it. */
static bool exit_differs(const struct pt_decoder *decoder, const struct pt_moment *moment)
{
    const struct block *block = step_block(moment->step);
    if ((moment->flags & SINGULAR_FLAGS) || (!moment->ahead && pt_packet_brings_news(decoder)) ||
        (moment->to && moment->to == decoder->trace->plan.switch_address))
        return true;
    return decoder->trace->config.timed && !moment->ahead &&
           (block->exit == EXIT_OTHER ||
            (block->segment->kernel && block->indirect &&
             !machine_is_kernel_address(decoder->trace->setup->machine, moment->to)));
}

void pt_execute(struct pt_decoder *decoder, struct pt_moment moment)
{
    struct pt_state *state = &decoder->state;
    const struct pt_plan *plan = &decoder->trace->plan;
    if (plan->every_instruction && step_block(moment.step)->count > 1 && exit_differs(decoder, &moment)) {
        const struct block *last;
        step_t body = step_beside(moment.step,
                                  block_split(decoder->trace->setup->blocks, step_block(moment.step), &last));
        moment.step = step_beside(body, last);
        /* The interrupt flag has already been changed, but the body ran before that. */
        bool toggles = moment.flags & BRANCH_FLAG_INTR_TOGGLE;
        state->mode.interruptible ^= toggles;
        state->instructions += step_block(body)->count;
        pt_emit(decoder, (struct pt_moment){.from = step_last_address(body), .step = body, .ahead = true});
        state->mode.interruptible ^= toggles;
    }
    if (!plan->period)
        state->instructions += step_block(moment.step)->count;
    else if (pt_count_periodically(decoder, moment.step))
        moment.happenings |= PT_ON_SAMPLE;
    state->last_flags = (uint16_t)block_branch_flags(step_block(moment.step));

    if (moment.happenings || plan->every_instruction) {
        pt_emit(decoder, moment);
        return;
    }
    /* No sample is made here, so a new time shows only from the next one on. */
    if (!moment.ahead) {
        pt_catch_up(decoder);
        vec_reserve(&decoder->batch->steps, 1);
        pt_pass_exit(decoder, decoder->batch->steps.items + decoder->batch->steps.count);
    }
    add_step(decoder, &moment, false);
}

/*
 * The processor may compress a return against a call that was made in a gap. The trace always shows when the
 * flow leaves the kernel, so a gap in there spares the calls of the program.
 */
static void forget_calls(struct pt_decoder *decoder, const struct gap_reason *reason)
{
    if (!gap_keeps_packets(reason) ||
        !machine_is_kernel_address(decoder->trace->setup->machine, decoder->state.ip))
        decoder->calls.count = 0;
    while (decoder->calls.count && step_block(*vec_last(&decoder->calls))->segment->kernel)
        decoder->calls.count--;
    decoder->stale_calls = decoder->calls.count;
    decoder->state.calls_lost = true;
}

static void add_gap(struct pt_decoder *decoder, enum pt_gap gap, bool quiet)
{
    const struct pt_trace *trace = decoder->trace;
    struct flow_event event = {
        .from = decoder->state.ip,
        .reason = &pt_gaps[gap],
        .quiet = quiet || (gap == PT_GAP_OVERFLOW && trace->decoding->itrace.hide_overflows),
        .contained = pt_gaps[gap].kind == GAP_NO_CODE && !trace->config.compresses_returns,
    };
    add_event(decoder, FLOW_GAP, 0, &event);
    if (!trace->decoding->perf_habits && gap != PT_GAP_PTWRITE)
        forget_calls(decoder, event.reason);
}

void pt_add_quiet_gap(struct pt_decoder *decoder, enum pt_gap gap)
{
    add_gap(decoder, gap, true);
}

void pt_add_break(struct pt_decoder *decoder)
{
    if (decoder->trace->decoding->true_stacks)
        vec_push(&decoder->batch->items, pt_item(decoder, FLOW_BREAK, 0));
}

void pt_fail(struct pt_decoder *decoder, enum pt_gap gap, enum pt_sync resume)
{
    struct pt_state *state = &decoder->state;
    const struct pt_config *config = &decoder->trace->config;
    pt_catch_up(decoder);
    if (decoder->trace->plan.counts_cycles)
        pt_publish_cycles(decoder);
    if (state->context.phase != PT_PHASE_OFF &&
        machine_is_kernel_address(decoder->trace->setup->machine, state->ip))
        pt_context_settle_switch(decoder,
                                 decoder->trace->decoding->perf_habits ? PT_PHASE_OFF : PT_PHASE_UNKNOWN);
    if (config->timed && state->context.started) {
        state->context.ticks = pt_estimated_ticks(decoder);
        state->context.time = tsc_to_time(&config->scale, state->context.ticks);
    }
    add_gap(decoder, gap, !state->context.started);
    /* Without branch tracing there is no flow to lose. */
    state->sync = (uint8_t)(resume == PT_SEEKING_IP && !config->traces_branches ? PT_SYNCED : resume);
    state->tnt = PT_TNT_EMPTY;
    state->unbound = 0;
    state->overflowed = false;
    state->mode.guest = state->next_mode.guest;
    decoder->payloads.event_data_count = 0;
    pt_jump(decoder, state->ip);
}
