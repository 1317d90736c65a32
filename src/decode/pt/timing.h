/*
 * How timing packets reach the flow. A packet moves the clock at once, but the flow has that time only from
 * the next branch that needs a packet, and shows it from the next sample on. Cycle counts go the same way.
 */
#pragma once

#include "decode/pt/decoder.h"

/* Takes in a packet of PT_TIMING_TYPES. */
void pt_absorb_timing(struct pt_decoder *decoder, const struct pt_packet *packet, bool in_psb);

/* Takes in the MTC, CYC and PAD packets that come next, as far as they start before END. */
void pt_pass_time(struct pt_decoder *decoder, const uint8_t *end);

/* Restarts the estimate of cycles, when tracing is turned on or the frequency changes. */
void pt_restart_cycles(struct pt_decoder *decoder);

/* Does an enum pt_tally_action, now or later. Its item is the batch's last. */
static ALWAYS_INLINE void pt_count(struct pt_decoder *decoder, enum pt_tally_action action, uint64_t when,
                                   uint8_t detail)
{
    struct pt_tally_entry entry = {when, (uint32_t)decoder->batch->items.count - 1, (uint8_t)action, detail,
                                   decoder->uncounted_cycles};
    decoder->uncounted_cycles = 0;
    if (decoder->is_ahead)
        vec_push(&decoder->tally_log, entry);
    else
        pt_tally_apply(&decoder->tally, &entry, &decoder->trace->config, decoder->batch);
}

/* Takes in a CYC packet that comes after so many INSTRUCTIONS. */
static ALWAYS_INLINE void pt_absorb_cyc(struct pt_decoder *decoder, uint64_t cycles, uint64_t instructions)
{
    struct pt_state *state = &decoder->state;
    if (pt_clock_count_cycles(&state->clock, &decoder->trace->config, cycles))
        state->clock_mark = instructions;
    state->after_cyc = true;
    if (!decoder->trace->plan.counts_cycles)
        return;
    state->cycles.exact = state->cycles.fresh = true;
    state->cycles.unreached = decoder->trace->plan.approximates_ipc;
    decoder->uncounted_cycles += state->tracing ? cycles : 0;
}

/* Under a threshold, a count of cycles is only right for the packet just after it (33.3.6.3). */
static ALWAYS_INLINE void pt_expect_packet(struct pt_decoder *decoder)
{
    if (decoder->trace->config.has_cycle_threshold && !decoder->state.after_cyc)
        decoder->state.cycles.fresh = false;
}

static ALWAYS_INLINE void pt_publish_cycles(struct pt_decoder *decoder)
{
    pt_count(decoder, PT_TALLY_PUBLISH, 0, 0);
    decoder->state.cycles.untold = decoder->trace->plan.runs_have_ipc;
}

/* The flow has caught up with the packets, so the time that they have told is now the flow's. */
static ALWAYS_INLINE void pt_catch_up(struct pt_decoder *decoder)
{
    struct pt_state *state = &decoder->state;
    state->reached_time = state->clock.now;
    state->reached_mark = state->clock_mark;
    if (state->cycles.unreached) {
        state->cycles.unreached = false;
        pt_publish_cycles(decoder);
    }
}

/* The flow has caught up at the end of the batch's STEP. Cycles that no sample has told of by now are stale.
 */
static ALWAYS_INLINE void pt_pass_exit(struct pt_decoder *decoder, const step_t *step)
{
    if (UNLIKELY(decoder->defers_samples))
        pt_log_exit(decoder, step, decoder->state.cycles.fresh);
    decoder->state.cycles.fresh = false;
}

/* True if samples tell of cycles even where no packet has just counted them. */
static inline bool pt_ipc_is_loose(const struct pt_decoder *decoder)
{
    return !decoder->state.cycles.exact || decoder->trace->plan.approximates_ipc;
}

/* Says whether a sample here can tell of cycles. AHEAD is as in struct pt_moment. */
static ALWAYS_INLINE bool pt_settle_cycles(struct pt_decoder *decoder, bool ahead)
{
    if (!decoder->trace->plan.counts_cycles)
        return false;
    if (!decoder->state.cycles.fresh || ahead)
        return pt_ipc_is_loose(decoder);
    decoder->state.cycles.fresh = false;
    if (!decoder->trace->plan.approximates_ipc)
        pt_publish_cycles(decoder);
    return true;
}

/* True if the next branch that needs a packet has another time or cycle count than what comes before it. */
static ALWAYS_INLINE bool pt_packet_brings_news(const struct pt_decoder *decoder)
{
    const struct pt_state *state = &decoder->state;
    return (decoder->trace->config.timed && state->clock.now > state->context.ticks) || state->cycles.fresh ||
           state->cycles.unreached;
}

/* True if STEP, which can tell of cycles, is the first sample to. FLAGS are those of its run. */
static ALWAYS_INLINE bool pt_step_tells_ipc(const struct pt_decoder *decoder, step_t step, uint32_t flags)
{
    const struct pt_plan *plan = &decoder->trace->plan;
    if (!decoder->state.cycles.untold || !decoder->state.context.visible)
        return false;
    return plan->every_instruction ||
           ((step & STEP_TAKEN) && (plan->branch_filter == UINT32_MAX ||
                                    (plan->branch_filter & (flags | block_branch_flags(step_block(step))))));
}
