/* What pt_execute() does, for the fast path, while a time or a count of cycles is on its way. */
#pragma once

#include "decode/pt/timing.h"

enum {
    /* Each step has an instruction, so this also bounds the steps and the calls. */
    PT_INSTRUCTIONS_AT_ONCE = 4096,
};

/* What the fast path needs only at those steps. */
struct pt_pace {
    struct pt_decoder *decoder;
    step_t *uncommitted;  /* the first step that is in no run yet */
    uint64_t budget_ends; /* the count of instructions at which the budget is used up */
    uint64_t last_time;   /* up to which nothing comes into view or goes out of it */
    bool retimes;         /* the last item takes the time at which the fast path ends */
};

static ALWAYS_INLINE bool pt_flow_is_behind(const struct pt_decoder *decoder)
{
    const struct pt_state *state = &decoder->state;
    return state->reached_time != state->clock.now || state->reached_mark != state->clock_mark ||
           (state->reached_time > state->context.ticks && decoder->trace->config.timed) ||
           (decoder->trace->plan.counts_cycles &&
            (state->cycles.fresh || state->cycles.unreached ||
             (state->cycles.untold && pt_ipc_is_loose(decoder) && state->context.visible)));
}

/* True if nothing but the time changes when the flow reaches TICKS. */
static ALWAYS_INLINE bool pt_is_calm_at(const struct pt_pace *pace, uint64_t ticks)
{
    const struct pt_state *state = &pace->decoder->state;
    const struct pt_config *config = &pace->decoder->trace->config;
    return !config->timed ||
           (MAX(ticks, state->context.order) < state->context.task_until && state->context.started &&
            (pace->last_time == UINT64_MAX || tsc_to_time(&config->scale, ticks) <= pace->last_time));
}

/* Puts the steps before END in a run, after which comes NEXT. */
static ALWAYS_INLINE void pt_pace_commit(struct pt_pace *pace, step_t *end, step_t next)
{
    if (end != pace->uncommitted && pt_wants_steps(pace->decoder))
        pt_commit_steps(pace->decoder, (size_t)(end - pace->uncommitted), step_address(next));
    pace->uncommitted = end;
}

/* Shows with STEP, which is to go at OUT, the time that the flow has reached. */
static ALWAYS_INLINE void pt_pace_show_time(struct pt_pace *pace, step_t *out, step_t step)
{
    struct pt_decoder *decoder = pace->decoder;
    struct pt_state *state = &decoder->state;
    if (state->reached_time <= state->context.ticks || !decoder->trace->config.timed)
        return;
    if (pace->retimes) {
        state->context.ticks = state->reached_time;
        return;
    }
    pt_pace_commit(pace, out, step);
    pt_advance_calmly(decoder);
    pace->retimes = decoder->trace->plan.coarse_times;
}

/* The same for the cycles too. INSTRUCTIONS count up to its sample. */
static ALWAYS_INLINE void pt_pace_sample(struct pt_pace *pace, step_t *out, step_t step, bool ahead,
                                         uint64_t instructions)
{
    struct pt_decoder *decoder = pace->decoder;
    pt_pace_show_time(pace, out, step);
    if (pt_settle_cycles(decoder, ahead) && pt_step_tells_ipc(decoder, step, pt_state_flags(decoder))) {
        pt_pace_commit(pace, out, step);
        pt_begin_run_with_ipc(decoder, instructions);
    }
}

/*
 * Puts STEP at OUT, and returns where the next one goes. It has COUNT instructions and comes after BEFORE
 * others. NEEDS_PACKET says that its branch is the one that the latest packet tells of.
 */
static ALWAYS_INLINE step_t *pt_pace_step(struct pt_pace *pace, step_t *out, step_t step, unsigned count,
                                          uint64_t before, bool needs_packet)
{
    struct pt_decoder *decoder = pace->decoder;
    const struct pt_plan *plan = &decoder->trace->plan;
    if (needs_packet && plan->splits_blocks && count > 1 && pt_packet_brings_news(decoder)) {
        const struct block *last, *body = block_split(decoder->trace->setup->blocks, step_block(step), &last);
        *out = step_beside(step, body);
        pt_pace_sample(pace, out, *out, true, before + 1);
        out++;
        step = step_beside(step, last) + (step & STEP_TAKEN);
        before += count - 1;
    }
    if (needs_packet)
        pt_catch_up(decoder);
    if (plan->every_instruction || (step & STEP_TAKEN))
        pt_pace_sample(pace, out, step, !needs_packet, before + (plan->every_instruction ? 1 : count));
    if (needs_packet)
        pt_pass_exit(decoder, out);
    *out = step;
    return out + 1;
}
